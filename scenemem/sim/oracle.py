"""A player that knows the maze, as a ceiling for scores: it takes the shortest way to the
nearest target."""

import numpy as np
from jaxtyping import Float, Int

from scenemem import geometry
from scenemem.sim import body
from scenemem.sim.body import Action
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


class Oracle:
    def __init__(self, worlds: Worlds) -> None:
        self._worlds = worlds
        self._paths: dict[int, tuple[bytes, ShortestPaths]] = {}

    def __call__(self) -> Int[np.ndarray, " world"]:
        return np.array([self._act(world) for world in range(len(self._worlds.poses))], np.int64)

    def _act(self, world: int) -> Action:
        layout, pose = self._worlds.scenes.layouts[world], self._worlds.poses[world]
        if self._paths.get(world, [None])[0] != layout.tobytes():
            self._paths[world] = layout.tobytes(), ShortestPaths(layout)
        targets, _ = self._worlds.targets(world)
        if not len(targets):
            return Action.FORWARD
        lengths, heads_for = self._paths[world][1].find(pose[:2], targets)
        return steer(pose, heads_for[lengths.argmin()])
