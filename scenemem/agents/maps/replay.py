"""Replay of short sequences, whose goals hindsight may change."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from scenemem.agents.maps.config import LOOKAHEAD
from scenemem.agents.maps.encoder import STATE, Body
from scenemem.agents.maps.policy import Situation


class Sequences(NamedTuple):
    walls: UInt8[np.ndarray, "batch y x"]
    goals: Float[np.ndarray, "batch 2"]
    states: Float[np.ndarray, "batch step+1 6"]
    """Yaw is unwrapped."""
    actions: Int[np.ndarray, "batch step"]
    known: Bool[np.ndarray, "batch step+1"]
    """False past the end of an episode, or of what has been played."""
    going: Bool[np.ndarray, "batch step+1"]
    """Known, and with the goal not yet reached."""

    @property
    def which(self) -> Int[np.ndarray, " state"]:
        """The sequence of each state that is `going`."""
        return self.going.nonzero()[0]

    @property
    def taken(self) -> Bool[np.ndarray, "batch step"]:
        """The steps that were on the way to the goal."""
        return self.going[:, :-1] & self.known[:, 1:]

    def returns(self, estimates: Float[np.ndarray, " state"]) -> Float[np.ndarray, "batch step+1"]:
        """Each state's best n-step return over all n, given the values of those that are `going`.

        The actions may have been meant for another goal, so what they earned is a lower bound.
        """
        returns, taken = np.zeros(self.going.shape, np.float32), self.taken
        returns[self.going] = estimates
        for step in reversed(range(taken.shape[1])):
            earned = np.where(taken[:, step], returns[:, step + 1] - 1, -np.inf)
            returns[:, step] = np.maximum(returns[:, step], earned)
        return returns


class HindsightReplay:
    """A ring with a row for each step, and a column for each world."""

    def __init__(self, capacity: int, worlds: int, shape: tuple[int, ...], body: Body) -> None:
        ring = capacity // worlds, worlds
        self._walls = np.zeros((*ring, *shape), np.uint8)
        self._goals, self._states = (np.zeros((*ring, n), np.float32) for n in (2, STATE))
        self._last_actions, self._episodes = np.zeros((2, *ring), np.int64)
        self._body, self.added = body, 0

    def add(
        self,
        now: Situation,
        last_actions: Int[np.ndarray, " world"],
        first: Bool[np.ndarray, " world"],
    ) -> None:
        row = self.added % len(self._walls)
        self._walls[row], self._goals[row], self._states[row] = now
        self._last_actions[row], self._episodes[row] = last_actions, self._episodes[row - 1] + first
        self.added += 1

    def sample(
        self, batch: int, horizon: int, relabel: float, rng: np.random.Generator
    ) -> Sequences:
        """`relabel` of them get for a goal the centre of a tile that came later in the episode."""
        length, worlds = self._episodes.shape
        world = rng.integers(worlds, size=batch)
        times = rng.integers(max(self.added - length, 0), self.added, (batch, 1))
        times = times + np.arange(LOOKAHEAD + 1)
        rows = times % length
        episodes = self._episodes[rows, world[:, None]]
        known = (episodes == episodes[:, :1]) & (times < self.added)

        later = rows[np.arange(batch), np.ceil(rng.random(batch) * (known.sum(1) - 1)).astype(int)]
        reached = np.floor(self._states[later, world, :2]) + 0.5
        steps = rows[:, : horizon + 1], world[:, None]
        states, known = self._states[steps], known[:, : horizon + 1]
        changed = (rng.random(batch) < relabel) & ~self._body.arrived(states[:, 0], reached)
        goals = np.where(changed[:, None], reached, self._goals[rows[:, 0], world])

        states[..., 2] = np.unwrap(states[..., 2])
        arrived = np.logical_or.accumulate(self._body.arrived(states, goals[:, None]), 1)
        walls, actions = self._walls[rows[:, 0], world], self._last_actions[steps][:, 1:]
        return Sequences(walls, goals, states, actions, known, known & ~arrived)
