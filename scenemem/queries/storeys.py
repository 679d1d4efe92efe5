"""One storey of a voxel map, from above. Its band of heights follows the cameras over steps."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from scenemem.frames import spaced
from scenemem.kept.voxels import SIDE, Voxels, chance_of_surface
from scenemem.memory.plan import FloorPlan, check_plan_size

_DEEPEST = 24  # Cells under a camera in which to look for the floor.
_USUAL_EYE = 4  # Cells, when no floor was seen.
_STEP_OVER = 0.4  # What is lower than this share of the camera's height is no obstacle.
_NEAR_TRAIL = 1.0  # Cells from a camera that are free, whatever was seen.


@dataclass(frozen=True)
class Storey:
    """`turn` takes the voxels' frame to the one with z up, in which `height` is a camera's."""

    voxels: Voxels
    turn: Float[np.ndarray, "3 3"]
    trail: Float[np.ndarray, "point 3"]
    height: float

    def occupancy(
        self, points: Float[np.ndarray, "point 2"]
    ) -> tuple[Float[np.ndarray, " point"], Bool[np.ndarray, " point"]]:
        """Of the likeliest obstacle between knee and eye, over each ground point."""
        spacing, band = self.voxels.spacing, (1 - _STEP_OVER) * self._eye
        drops = np.arange(0, max(min(band, self._eye - 2 * spacing), spacing / 2), spacing)
        chances, seen = [], []
        for part in np.array_split(points, 1 + len(points) // 2**14):
            chance, known = self._column(np.column_stack([part, self.camera_heights(part)]), -drops)
            chance = np.where(known.any(1), (chance * known).max(1), 0.5)
            trodden = np.isfinite(
                self._ground.query(part, distance_upper_bound=_NEAR_TRAIL * spacing)[0]
            )
            chances.append(np.where(trodden, 0, chance))
            seen.append(known.any(1) | trodden)
        return np.concatenate(chances).astype(np.float32), np.concatenate(seen)

    def plan(self) -> FloorPlan:
        """Only ground that has cells over it is looked at."""
        voxels, spacing = self.voxels, self.voxels.spacing
        centres = (voxels.tiles.contents(voxels.scene)[0] + 0.5) * SIDE @ self.turn.T
        reach = SIDE / 2 * np.abs(self.turn[:2]).sum(1) - 1e-6
        corners = centres[:, None, :2] + reach * (np.indices((3, 3)).reshape(2, -1).T - 1)
        squares = np.unique(np.floor(corners.reshape(-1, 2) / SIDE).astype(np.int64), axis=0)
        low, shape = squares.min(0) * SIDE, (np.ptp(squares, axis=0) + 1) * SIDE
        check_plan_size(shape)
        cells = (squares[:, None] * SIDE + np.indices((SIDE, SIDE)).reshape(2, -1).T).reshape(-1, 2)
        chance, seen = self.occupancy((cells + 0.5) * spacing)
        grid = np.full(shape, np.nan, np.float32)
        grid[*(cells - low)[seen].T] = chance[seen]
        x, y = (np.flatnonzero(~np.isnan(grid).all(axis)) for axis in (1, 0))
        return FloorPlan(
            grid[x[0] : x[-1] + 1, y[0] : y[-1] + 1].T.copy(),
            (low + np.array([x[0], y[0]])) * spacing,
            spacing,
        )

    def camera_heights(self, points: Float[np.ndarray, "point 2"]) -> Float[np.ndarray, " point"]:
        """Of the nearest camera on this storey."""
        return self._cameras[self._ground.query(points)[1], 2]

    @cached_property
    def _eye(self) -> float:
        """How high over the floor cameras usually are."""
        drops = np.arange(2, 2 * _DEEPEST) * self.voxels.spacing / 2
        chance, seen = self._column(self.trail[spaced(len(self.trail), 200)] @ self.turn.T, -drops)
        floors = (chance > 0.5) & seen
        found = drops[floors.argmax(1)][floors.any(1)]
        return (
            float(np.median(found)) + self.voxels.spacing
            if len(found)
            else _USUAL_EYE * self.voxels.spacing
        )

    @cached_property
    def _cameras(self) -> Float[np.ndarray, "camera 3"]:
        """Those of the trail that are not over this storey, or under it."""
        points = self.trail @ self.turn.T
        rise = self.height - points[:, 2]
        apart = np.abs(rise) > max(self._eye, np.abs(rise).min())
        rises = rise[apart, None] * np.linspace(0, 1, 32)
        chance, seen = self._column(points[apart], rises)
        # A higher camera on a platform has nothing to see under its floor; one upstairs has.
        over = (seen & (rises < -1.5 * self._eye)).any(1)
        under = ((chance > 0.5) & seen).any(1) | seen[:, -1]
        stacked = np.where(rise[apart] > 0, under, over)
        # Not every ceiling is seen, so the cameras around such a one are on its storey too.
        apart[apart] = _tree(points[apart][stacked]).query(points[apart])[0] < 2 * self._eye
        return points[~apart]

    @cached_property
    def _ground(self) -> Any:
        return _tree(self._cameras[:, :2])

    def _column(
        self, points: Float[np.ndarray, "point 3"], rises: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        places = points[:, None] + rises[..., None] * (0, 0, 1)
        return chance_of_surface(self.voxels.nearest(places @ self.turn), trust_trail=False)


def _tree(points: np.ndarray) -> Any:
    from scipy.spatial import KDTree  # Slow to import, and writing never needs it.

    return KDTree(points)
