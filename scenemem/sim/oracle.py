"""A player that knows the maze, as a ceiling for scores: it takes the shortest way to the
nearest target."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int

from scenemem import geometry
from scenemem.sim import body, momentum
from scenemem.sim.body import Action
from scenemem.sim.map_goal import MapGoalWorlds
from scenemem.sim.paths import ShortestPaths
from scenemem.sim.worlds import Worlds


def steer(pose: Float[np.ndarray, "3"], point: Float[np.ndarray, "2"]) -> Action:
    """The action that heads for `point`."""
    dx, dy = point - pose[:2]
    turns = geometry.wrap(np.arctan2(dy, dx) - pose[2]) / body.TURN
    if abs(turns) <= 0.5:
        return Action.FORWARD
    if abs(turns) <= 2.5:
        return Action.FORWARD_LEFT if turns > 0 else Action.FORWARD_RIGHT
    return Action.LEFT if turns > 0 else Action.RIGHT


type Paths = list[ShortestPaths | None]


class Oracle:
    """A policy that looks at `worlds` themselves. Its state is each maze's shortest paths."""

    def __init__(self, worlds: Worlds) -> None:
        self._worlds = worlds

    def initial_state(self, worlds: int) -> Paths:
        return [None] * worlds

    def observe(self, state: Paths, now: Any) -> Paths:
        mazes = zip(self._worlds.scenes.layouts, now.first, state, strict=True)
        return [ShortestPaths(layout) if first else paths for layout, first, paths in mazes]

    def act(self, state: Paths, rng: np.random.Generator) -> Int[np.ndarray, " world"]:
        return np.array([self._act(*each) for each in enumerate(state)], np.int64)

    def _act(self, world: int, paths: ShortestPaths | None) -> int:
        pose, (targets, _) = self._worlds.poses[world], self._worlds.targets(world)
        if paths is None or not len(targets):
            return Action.FORWARD
        lengths, heads_for = paths.find(pose[:2], targets)
        point = heads_for[lengths.argmin()]
        if isinstance(self._worlds, MapGoalWorlds):
            return momentum.steer(pose, self._worlds.velocities[world], point)
        return steer(pose, point)
