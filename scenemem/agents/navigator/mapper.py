"""Keeps the planning grid in step with the memory, which it reads only near the camera."""

import math

import numpy as np

from scenemem.agents.navigator import frontiers
from scenemem.agents.navigator.grid import Grid
from scenemem.geometry import Poses
from scenemem.memory.plan import Nearby
from scenemem.remember import Memory

_TILT = 0.05  # Radians by which the memory's up may change before the grid is drawn anew.
_APART = 16  # Squares between the places from which all of a memory is read.


class Mapper:
    """With `known`, the memory already holds the place, and all of that goes on the grid."""

    def __init__(self, memory: Memory, pose: Poses, known: bool) -> None:
        self.memory, self._known = memory, known
        self._poses, self.unread = [pose], 0
        """Of the views written, and how many of them are not on the grid yet."""
        self._draw()

    def add(self, pose: Poses) -> None:
        self._poses.append(pose)
        self.unread += 1

    def read(self) -> None:
        """A memory may change its mind about scale and up. Then `grid` is another one."""
        nearby = self._nearby(self._poses[-1], self.grid.spacing)
        tilted = np.abs(self.memory.upright - self.upright).max() > _TILT
        if tilted or nearby.spacing != self.grid.spacing:
            self._draw()
        else:
            self._take(nearby, self._poses[len(self._poses) - self.unread :])
        self.unread = 0

    def on_ground(self, pose: Poses) -> tuple[complex, float]:
        """A place, in the units of the poses, and a yaw."""
        (_, _, dx, x), (_, _, dy, y) = (self.upright[:2] @ pose).tolist()
        return complex(x, y), math.atan2(dy, dx)

    def _draw(self) -> None:
        self.upright, poses = self.memory.upright, self._poses
        nearby = self._nearby(poses[-1], None)
        places = [self.on_ground(pose)[0] for pose in poses]
        grid = self.grid = Grid(nearby.spacing, places[0])
        if self._known:
            self._take_all()
        points, taken = [grid.point(place) for place in places], 0
        for index, point in enumerate(points):
            grid.tread(points[max(index - 1, 0)], point)
            if abs(point - points[taken]) > _APART / 2:
                self._take(self._nearby(poses[index], grid.spacing), poses[taken:index])
                taken = index
        self._take(nearby, poses[taken:])

    def _take(self, nearby: Nearby, poses: list[Poses]) -> None:
        self.field_of_view = nearby.field_of_view
        with self.grid.updating(nearby):
            for place, yaw in map(self.on_ground, poses):
                frontiers.look(self.grid, self.grid.point(place), yaw, self.field_of_view)

    def _take_all(self) -> None:
        grid, plan, level = self.grid, self.memory.floor_plan(), self.upright @ self._poses[-1]
        seen = plan.corner + np.argwhere(~np.isnan(plan.occupancy.T)) * plan.spacing
        side = _APART * grid.spacing
        for level[:2, 3] in side * np.unique(np.round(seen / side), axis=0):
            with grid.updating(self._nearby(self.upright.T @ level, grid.spacing)):
                frontiers.trust(grid)

    def _nearby(self, pose: Poses, spacing: float | None) -> Nearby:
        model = self.memory.model
        with self.memory.using() as inputs:
            scene_map = model.scene_map(inputs.state, int(inputs.scenes))
            return scene_map.nearby(model.upright @ pose, self.upright @ model.upright.T, spacing)
