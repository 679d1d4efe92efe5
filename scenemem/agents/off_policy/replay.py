"""Replay of parallel worlds, which stores each state once and samples n-step transitions."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from scenemem.agents.senses import Percept


class Step(NamedTuple):
    """What happened in each world, or at each time in some stretches of play."""

    state: Percept
    action: Int[Tensor, "*batch"]
    reward: Float[Tensor, "..."]
    """One number for each action, or a vector of rewards."""
    terminated: Bool[Tensor, "*batch"]
    final: Bool[Tensor, "*batch"]
    """`state` ends an episode: the action was ignored, and the world was reset."""

    def to(self, device: torch.device) -> "Step":
        return Step._make(part.to(device) for part in self)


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

    def __init__(
        self, capacity: int, example: Percept, discount: float, reward_shape: tuple[int, ...] = ()
    ) -> None:
        self.worlds, self.discount = len(example.image), discount
        self.rows, self.oldest, self.added = capacity // self.worlds, 0, 0
        flags = torch.zeros(self.worlds, dtype=torch.bool)
        row = example._asdict() | {
            "action": flags.long(),
            "reward": torch.zeros(self.worlds, *reward_shape),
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
        start, world = self._starts(count, horizon, generator)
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

    def stretches(self, count: int, length: int, generator: torch.Generator) -> Step:
        """`(count, length + 1)` steps in a row, the last to bootstrap from. They cross resets."""
        start, world = self._starts(count, length, generator)
        steps, world = start[:, None] + torch.arange(length + 1), world[:, None]
        rest = (self.columns[name][steps % self.rows, world] for name in Step._fields[1:])
        return Step(self._take(steps, world), *rest)

    def _starts(
        self, count: int, length: int, generator: torch.Generator
    ) -> tuple[Int[Tensor, " batch"], Int[Tensor, " batch"]]:
        start = torch.randint(self.oldest, self.added - length, (count,), generator=generator)
        return start, torch.randint(self.worlds, (count,), generator=generator)

    def _take(self, step: Int[Tensor, "*batch"], world: Int[Tensor, "*#batch"]) -> Percept:
        index = step % self.rows * self.worlds + world
        parts = (self.columns[name].flatten(0, 1) for name in Percept._fields)
        taken = (part.index_select(0, index.flatten()) for part in parts)
        return Percept(*(part.unflatten(0, index.shape) for part in taken))
