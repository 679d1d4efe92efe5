"""The ground that a memory knows to be free, as a body of some radius finds it."""

import math
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import ndimage, sparse

from scenemem.kernels import kernel
from scenemem.memory.plan import FloorPlan
from scenemem.queries.routes import grid_graph

MAX_CELLS = 2048**2

type Points = Float[np.ndarray, "point 2"]

_CORNERS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
_SQUEEZE = 0.9  # A body enters no gap where less than this share of its radius is clear.


class Ground:
    """What was not seen is a wall. `places` are points all over the largest connected part."""

    def __init__(self, plan: FloorPlan, radius: float) -> None:
        finer = math.ceil(plan.spacing / radius)
        if plan.occupancy.size * finer**2 > MAX_CELLS:
            raise ValueError(
                f"this memory's ground is too wide for a body of radius {radius:.3g}: it takes "
                f"more than {MAX_CELLS:,} cells; give a longer stride or a larger radius"
            )
        chance = np.nan_to_num(plan.occupancy.T, nan=1)
        chance = ndimage.zoom(chance, finer, order=1, mode="nearest", grid_mode=True)
        free = np.pad(chance < 0.5, 1)
        self._cell = plan.spacing / finer
        self._origin, self._radius = plan.corner - self._cell / 2, radius / self._cell
        inside, outside = map(ndimage.distance_transform_edt, (free, ~free))
        self._clearance = np.where(free, inside - 0.5, 0.5 - outside)

        parts, count = ndimage.label(self._clearance >= self._radius)
        if not count:
            raise ValueError(f"this memory knows no ground that a body of radius {radius:.3g} fits")
        shut = parts != 1 + np.bincount(parts.ravel())[1:].argmax()
        cells = np.flatnonzero(~shut)
        self.places: Points = self._origin + self._cell * np.argwhere(~shut)
        graph = grid_graph(shut, np.full(shut.shape, self._cell))[cells][:, cells]
        self._graph = graph + graph.T
        nearest = ndimage.distance_transform_edt(shut, return_distances=False, return_indices=True)
        self._nearest = cells.searchsorted(np.ravel_multi_index(nearest, shut.shape))

    def moved(self, points: Points, shifts: Points) -> Points:
        """Where bodies get to, sliding along what they meet."""
        cells = (points - self._origin) / self._cell
        _slide(self._clearance, self._radius, cells, shifts / self._cell)
        return self._origin + self._cell * cells

    def ways_to(self, place: int) -> Float[np.ndarray, " place"]:
        """The length of the shortest way from each place to that one."""
        return sparse.csgraph.dijkstra(self._graph, indices=place)

    def way_from(
        self, points: Points, ways: Float[np.ndarray, "point place"]
    ) -> Float[np.ndarray, " point"]:
        """The same for points between the places, each with its own `ways_to`."""
        corners = ((points - self._origin) // self._cell).astype(int)[:, None] + _CORNERS
        near = self._nearest[corners[..., 0], corners[..., 1]]
        gaps = np.linalg.norm(self.places[near] - points[:, None], axis=-1)
        return (np.take_along_axis(ways, near, 1) + gaps).min(1)


@kernel
def _slide(clearance: Any, radius: float, points: Any, shifts: Any) -> None:
    """In cells. Parts of a move are shorter than the radius, so no wall is too thin to stop it."""
    for body in range(len(points)):
        dx, dy = shifts[body]
        parts = 1 + int(2 * math.hypot(dx, dy) / radius)
        for _ in range(parts):
            x, y = points[body, 0] + dx / parts, points[body, 1] + dy / parts
            clear, slope_x, slope_y = _sloped(clearance, x, y)
            for _ in range(3):
                push = max(radius - clear, 0) / max(math.hypot(slope_x, slope_y), 1e-9)
                x, y = x + push * slope_x, y + push * slope_y
                clear, slope_x, slope_y = _sloped(clearance, x, y)
            if clear >= _SQUEEZE * radius:
                points[body, 0], points[body, 1] = x, y


@kernel
def _sloped(grid: Any, x: float, y: float) -> tuple[float, float, float]:
    """The bilinear value, and its slopes."""
    i, j = min(max(int(x), 0), grid.shape[0] - 2), min(max(int(y), 0), grid.shape[1] - 2)
    rise_x, rise_y = grid[i + 1, j] - grid[i, j], grid[i, j + 1] - grid[i, j]
    twist = grid[i + 1, j + 1] - grid[i, j] - rise_x - rise_y
    slope_x, slope_y = rise_x + twist * (y - j), rise_y + twist * (x - i)
    return grid[i, j] + slope_x * (x - i) + rise_y * (y - j), slope_x, slope_y
