"""Replay of parallel worlds, which stores each state once and samples n-step transitions."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from scenemem.agents.senses import Percept


class Step(NamedTuple):
    """What happened in each world."""

    state: Percept
    action: Int[Tensor, " world"]
    reward: Float[Tensor, " world"]
    terminated: Bool[Tensor, " world"]
    final: Bool[Tensor, " world"]
    """`state` ends an episode: the action was ignored, and the world was reset."""


class Transitions(NamedTuple):
    state: Percept
    action: Int[Tensor, " batch"]
    reward: Float[Tensor, " batch"]
    """The discounted sum up to `later`."""
    discount: Float[Tensor, " batch"]
    """The factor on `later`'s value: 0 after a termination, but not at a time limit."""
    later: Percept

    def to(self, device: torch.device) -> "Transitions":
        return Transitions._make(part.to(device) for part in self)


class Replay:
    """A ring of rows, one step of all worlds in each. It holds steps `oldest` to `added`.

    An episode's final state is kept to bootstrap from, and never starts a transition.
    """

    def __init__(self, capacity: int, example: Percept, discount: float) -> None:
        self.worlds, self.discount = len(example.image), discount
        self.rows, self.oldest, self.added = capacity // self.worlds, 0, 0
        flags = torch.zeros(self.worlds, dtype=torch.bool)
        row = example._asdict() | {
            "action": flags.long(),
            "reward": flags.float(),
            "terminated": flags,
            "final": flags,
        }
        self.columns = {name: part.new_empty(self.rows, *part.shape) for name, part in row.items()}

    def __len__(self) -> int:
        return self.added - self.oldest

    def add(self, step: Step) -> None:
        parts = step.state._asdict() | step._asdict()
        for name, column in self.columns.items():
            column[self.added % self.rows] = parts[name]
        self.added += 1
        self.oldest = max(self.oldest, self.added - self.rows)

    def cut(self) -> None:
        """End every episode at its latest state, because the next step is from other worlds."""
        self.columns["final"][(self.added - 1) % self.rows] = True

    def sample(self, count: int, horizon: int, generator: torch.Generator) -> Transitions:
        start = torch.randint(self.oldest, self.added - horizon, (count,), generator=generator)
        world = torch.randint(self.worlds, (count,), generator=generator)
        usable = ~self.columns["final"][start % self.rows, world]
        start, world = start[usable], world[usable]

        ahead = torch.arange(horizon)
        path = (start[:, None] + ahead) % self.rows, world[:, None]
        within = self.columns["final"][path].cumsum(1) == 0
        length = within.sum(1)
        reward = (self.columns["reward"][path] * within * self.discount**ahead).sum(1)
        discount = self.discount**length * ~(self.columns["terminated"][path] & within).any(1)
        action = self.columns["action"][start % self.rows, world]
        return Transitions(
            self._take(start, world), action, reward, discount, self._take(start + length, world)
        )

    def _take(self, step: Int[Tensor, " batch"], world: Int[Tensor, " batch"]) -> Percept:
        index = step % self.rows * self.worlds + world
        parts = (self.columns[name].flatten(0, 1) for name in Percept._fields)
        return Percept(*(part.index_select(0, index) for part in parts))
