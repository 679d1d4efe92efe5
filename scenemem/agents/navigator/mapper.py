"""Keeps the planning grid in step with the memory, which it reads only near the camera."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from scenemem.agents.navigator import frontiers
from scenemem.agents.navigator.grid import Grid
from scenemem.geometry import Poses
from scenemem.memory.plan import Nearby
from scenemem.memory.protocols import SceneMap
from scenemem.remember import Memory

_TILT = 0.05  # Radians by which the memory's up may change before the grid is drawn anew.
_RESCALE = 1.4  # And the factor by which its scale may.
_FINEST = 0.4  # Strides: the least side of a square, where the memory leaves a choice.
_APART = 16  # Squares between the places from which all of a memory is read.


class Mapper:
    """With `known`, the memory already holds the place, and all of that goes on the grid."""

    def __init__(self, memory: Memory, pose: Poses, known: bool) -> None:
        self.memory, self._known, self._glide = memory, known, 0.0
        self._poses, self.unread = [pose], 0
        """Of the views written, and how many of them are not on the grid yet."""
        self._draw(0.0)

    def add(self, pose: Poses) -> None:
        self._poses.append(pose)
        self.unread += 1

    def read(self, stride: float, glide: float) -> None:
        """For a body with that steady step, which glides so far when it stops. A memory may change
        its mind about scale and up; then `grid` is another one."""
        finest, self._glide = _FINEST * stride, glide
        with self._map() as scene_map:
            spacing = scene_map.square(finest)
        tilted = np.abs(self.memory.upright - self.upright).max() > _TILT
        if tilted or not 1 / _RESCALE < spacing / self.grid.spacing < _RESCALE:
            self._draw(finest)
        else:
            self._take(self._poses[-1], self._poses[len(self._poses) - self.unread :])
        self.unread = 0

    def on_ground(self, pose: Poses) -> tuple[complex, float]:
        """A place, in the units of the poses, and a yaw."""
        (_, _, dx, x), (_, _, dy, y) = (self.upright[:2] @ pose).tolist()
        return complex(x, y), math.atan2(dy, dx)

    def _draw(self, finest: float) -> None:
        self.upright, poses = self.memory.upright, self._poses
        places = [self.on_ground(pose)[0] for pose in poses]
        with self._map() as scene_map:
            grid = self.grid = Grid(scene_map.square(finest), places[0])
        if self._known:
            self._take_all()
        points, taken = [grid.point(place) for place in places], 0
        for index, point in enumerate(points):
            grid.tread(points[max(index - 1, 0)], point)
            if abs(point - points[taken]) > _APART / 2:
                self._take(poses[index], poses[taken:index])
                taken = index
        self._take(poses[-1], poses[taken:])

    def _take(self, centre: Poses, looks: list[Poses]) -> None:
        nearby = self._nearby(centre)
        self.grid.wariness = min(self._glide / self.grid.spacing, 1.0)
        self.field_of_view = nearby.field_of_view
        with self.grid.updating(nearby):
            for place, yaw in map(self.on_ground, looks):
                frontiers.look(self.grid, self.grid.point(place), yaw, self.field_of_view)

    def _take_all(self) -> None:
        grid, plan, level = self.grid, self.memory.floor_plan(), self.upright @ self._poses[-1]
        seen = plan.corner + np.argwhere(~np.isnan(plan.occupancy.T)) * plan.spacing
        side = _APART * grid.spacing
        for centre in side * np.unique(np.round(seen / side), axis=0):
            level[:2, 3] = centre
            with grid.updating(self._nearby(self.upright.T @ level)):
                frontiers.trust(grid)

    def _nearby(self, pose: Poses) -> Nearby:
        to_model = self.memory.model.upright
        with self._map() as scene_map:
            return scene_map.nearby(to_model @ pose, self.upright @ to_model.T, self.grid.spacing)

    @contextmanager
    def _map(self) -> Iterator[SceneMap]:
        with self.memory.using() as inputs:
            yield self.memory.model.scene_map(inputs.state, int(inputs.scenes))
