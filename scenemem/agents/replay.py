"""Replay of parallel worlds, which stores each state once and samples n-step transitions."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from scenemem.agents.rollout import Step
from scenemem.agents.senses import State


class Transitions(NamedTuple):
    state: State
    action: Int[Tensor, " batch"]
    reward: Float[Tensor, " batch"]
    """The discounted sum up to `later`."""
    discount: Float[Tensor, " batch"]
    """The factor on `later`'s value: 0 after a termination, but not at a time limit."""
    later: State


class Replay:
    """A ring of rows, one step of all worlds in each.

    An episode's final state is kept to bootstrap from, and never starts a transition.
    """

    def __init__(self, capacity: int, example: State, horizon: int, discount: float) -> None:
        self.worlds, self.horizon, self.discount = len(example.image), horizon, discount
        self.rows, self.added = capacity // self.worlds, 0
        self._states = State(*(part.new_empty(self.rows, *part.shape) for part in example))
        self._action = torch.zeros(self.rows, self.worlds, dtype=torch.int64)
        self._reward = torch.zeros(self.rows, self.worlds)
        self._terminated = torch.zeros(self.rows, self.worlds, dtype=torch.bool)
        self._final = torch.zeros_like(self._terminated)

    @property
    def ready(self) -> bool:
        return self.added > self.horizon

    def add(self, step: Step) -> None:
        row = self.added % self.rows
        for stored, part in zip(self._states, step.state, strict=True):
            stored[row] = part
        self._action[row], self._reward[row] = step.action, step.reward
        self._terminated[row], self._final[row] = step.terminated, step.final
        self.added += 1

    def sample(self, count: int, generator: torch.Generator) -> Transitions:
        oldest = max(self.added - self.rows, 0)
        start = torch.randint(oldest, self.added - self.horizon, (count,), generator=generator)
        world = torch.randint(self.worlds, (count,), generator=generator)
        usable = ~self._final[start % self.rows, world]
        start, world = start[usable], world[usable]

        ahead = torch.arange(self.horizon)
        path = (start[:, None] + ahead) % self.rows, world[:, None]
        within = self._final[path].cumsum(1) == 0
        length = within.sum(1)
        reward = (self._reward[path] * within * self.discount**ahead).sum(1)
        discount = self.discount**length * ~(self._terminated[path] & within).any(1)
        action = self._action[start % self.rows, world]
        return Transitions(
            self._take(start, world), action, reward, discount, self._take(start + length, world)
        )

    def _take(self, step: Int[Tensor, " batch"], world: Int[Tensor, " batch"]) -> State:
        index = step % self.rows * self.worlds + world
        return State(*(part.flatten(0, 1).index_select(0, index) for part in self._states))
