"""Questions about where surfaces are, and where a picture was taken."""

from typing import Any

import numpy as np
import torch
from jaxtyping import Float, UInt8

from scenemem import geometry
from scenemem.memory.arrays import Array, as_points, host, like
from scenemem.memory.inputs import is_whole
from scenemem.memory.plan import FloorPlan
from scenemem.memory.protocols import Mapping
from scenemem.queries import routes
from scenemem.remember.scenes import Scenes

MAX_LOCATED, MAX_ANSWERS = 1000, 32


class Maps(Scenes):
    def occupancy(self, points: Array) -> Array:
        """The probability of an obstacle, at ground points (..., 2) or points in space (..., 3).

        Far from all that was seen it is 0.5.
        """
        return self._ask(points)[0]

    def seen(self, points: Array) -> Array:
        """Whether views have covered each point, on the ground (..., 2) or in space (..., 3)."""
        return self._ask(points)[1]

    def floor_plan(self, height: float | None = None) -> FloorPlan:
        """Occupancy on a grid over all that was seen, with NaN where nothing was.

        It is of the storey where a camera stands at `height`; by default, the last one written.
        """
        if height is not None and not abs(height) <= geometry.MAX_DISTANCE:
            raise ValueError(f"height must be a finite number, not {height}")
        with self.using():
            return self._map().floor_plan(height)

    def surface(self) -> tuple[Float[np.ndarray, "point 3"], UInt8[np.ndarray, "point 3"]]:
        """Points on the surfaces that were seen, and their colours."""
        with self.using():
            points, colours = self._map().surface()
            return points @ self.model.upright[:3, :3], colours

    def locate(
        self,
        images: Array,
        odometry: Any = None,
        count: int = 5,
        full: bool = False,
        intrinsics: Any = None,
        mask: Any = None,
    ) -> Array:
        """Where an image was taken: up to `count` poses, best first, as x, y and yaw, or with
        `full` as 4x4 matrices.

        For a walk, give its images and their poses in any frame; the answers are for the last.
        """
        with self.using() as inputs:
            scene_map = self._map()
            if odometry is None and np.ndim(images) == 4:
                raise ValueError(
                    "several images need their odometry: a pose for each, in any frame"
                )
            frames = inputs.walk(host(images), odometry, intrinsics, mask)
            if not (0 < len(frames) <= MAX_LOCATED and is_whole(count, 1, MAX_ANSWERS)):
                raise ValueError(
                    f"locate takes 1 to {MAX_LOCATED} images, and a count up to {MAX_ANSWERS}"
                )
            found = scene_map.locate(frames, count)
            if full:
                return like(images, torch.from_numpy(self.model.upright.T @ found))
            ground = geometry.matrix_to_ground(scene_map.upright @ found)
            return like(images, torch.from_numpy(ground))

    def route(self, start: Any, goal: Any, clearance: float | None = None) -> np.ndarray:
        """Corners (points, 2) of a short way from `start` to `goal`, each x and y or a pose.

        It keeps `clearance` from obstacles where it can, by default 1.2 cells, and crosses unseen
        ground only to save a long way round. If there is no way, it raises ValueError.
        """
        (first, height), (last, _) = (
            routes.as_end(host(end), self.upright) for end in (start, goal)
        )
        if not 0 <= (clearance or 0) < np.inf:
            raise ValueError(f"expected a clearance of 0 or more, not {clearance}")
        plan = self.floor_plan(height)
        return routes.route(
            plan, first, last, 1.2 * plan.spacing if clearance is None else clearance
        )

    @property
    def upright(self) -> geometry.Poses:
        """The turn from the poses' frame to the one with z up, in which ground points lie."""
        turn = self.model.upright
        with self.using():
            return self._map().upright @ turn if isinstance(self.model, Mapping) else turn.copy()

    @property
    def spacing(self) -> float:
        """The distance between neighbouring cells."""
        with self.using():
            return self._map().spacing

    def _ask(self, points: Any) -> list[Any]:
        places = as_points(host(points))
        if places.shape[-1] == 3:
            places = places @ self.model.upright[:3, :3].T
        with self.using():
            answers = self._map().occupancy(places.reshape(-1, places.shape[-1]))
        return [like(points, torch.from_numpy(each).view(places.shape[:-1])) for each in answers]
