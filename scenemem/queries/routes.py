"""Routes over a floor plan's free ground."""

from itertools import pairwise

import numpy as np
from jaxtyping import Float
from scipy import sparse
from scipy.ndimage import distance_transform_edt, map_coordinates

from scenemem.frames import as_poses
from scenemem.geometry import Poses
from scenemem.memory.arrays import as_points
from scenemem.memory.plan import FloorPlan

_STEPS = (1, 0), (0, 1), (1, 1), (1, -1)
# How many times as dear it is to pass close to walls, and to cross unseen ground.
_TIGHT, _UNSEEN = 4.0, 8.0
_SNAP = 4  # Cells by which an end may lie inside an obstacle, since the plan is not exact.


def as_end(end: np.ndarray, upright: Poses) -> tuple[Float[np.ndarray, "2"], float | None]:
    """The ground point of x and y or of a pose, and its height if it states one."""
    if end.shape == (4, 4):
        position = (upright @ as_poses(end, 0.0))[:3, 3]
        return position[:2], float(position[2])
    if end.shape not in ((2,), (3,)):
        raise ValueError(
            f"expected one start and one goal, each x and y or a pose; got {end.shape}"
        )
    return as_points(end[:2]), None


def route(
    plan: FloorPlan, start: Float[np.ndarray, "2"], goal: Float[np.ndarray, "2"], clearance: float
) -> Float[np.ndarray, "point 2"]:
    """Corners of a short way that keeps `clearance` from obstacles wherever it can."""
    blocked = plan.occupancy.T >= 0.5
    room = distance_transform_edt(~blocked) - 0.5 if blocked.any() else np.full(blocked.shape, 1e9)
    price = 1 + _TIGHT * (1.2 - room / (clearance / plan.spacing + 1e-9)).clip(0, 1) ** 2
    price = np.where(np.isnan(plan.occupancy.T), _UNSEEN, price)
    ends = (np.array([start, goal]) - plan.corner) / plan.spacing - 0.5
    first, last = (
        _nearest_free(plan, end, name) for end, name in zip(ends, ("start", "goal"), strict=True)
    )
    _, previous = sparse.csgraph.dijkstra(
        grid_graph(blocked, price), directed=False, indices=first, return_predecessors=True
    )
    way = [last]
    while way[-1] != first:
        if previous[way[-1]] < 0:
            raise ValueError("the memory knows no way between these points")
        way.append(previous[way[-1]])
    cells = np.column_stack(np.unravel_index(way[::-1], blocked.shape))
    points = _straightened(np.vstack([ends[0], cells, ends[1]]), np.where(blocked, 50, price))
    return plan.corner + (points + 0.5) * plan.spacing


def _nearest_free(plan: FloorPlan, point: Float[np.ndarray, "2"], name: str) -> int:
    free = np.argwhere(plan.occupancy.T < 0.5)
    distances = np.linalg.norm(free - point, axis=1)
    if distances.min(initial=np.inf) > _SNAP:
        raise ValueError(f"the {name} is not near any ground that the memory knows to be free")
    return int(np.ravel_multi_index(tuple(free[distances.argmin()]), plan.occupancy.T.shape))


def grid_graph(blocked: np.ndarray, price: np.ndarray) -> sparse.csr_array:
    """Edges between neighbouring open cells, each in one direction. `price` is a cell's."""
    numbers, open_ = np.arange(blocked.size).reshape(blocked.shape), np.pad(~blocked, 1)
    edges = []
    for dx, dy in _STEPS:
        x, y = np.nonzero(~blocked)
        # A diagonal step needs both cells beside it, or it would slip between two walls.
        clear = open_[x + 1 + dx, y + 1 + dy] & open_[x + 1 + dx, y + 1] & open_[x + 1, y + 1 + dy]
        here, there = (x[clear], y[clear]), (x[clear] + dx, y[clear] + dy)
        lengths = np.hypot(dx, dy) * (price[here] + price[there]) / 2
        edges.append((lengths, numbers[here], numbers[there]))
    lengths, sources, targets = map(np.concatenate, zip(*edges, strict=True))
    return sparse.csr_array((lengths, (sources, targets)), shape=(blocked.size, blocked.size))


def _straightened(points: Float[np.ndarray, "point 2"], price: np.ndarray) -> np.ndarray:
    """Drop each corner whose short cut is no dearer than the way round."""

    def cost(a: np.ndarray, b: np.ndarray) -> float:
        length = float(np.linalg.norm(b - a))
        samples = np.linspace(a, b, 2 + int(3 * length)).T
        return length * map_coordinates(price, samples, order=1, mode="nearest").mean()

    kept, so_far = [points[0]], cost(points[0], points[1])
    for corner, onward in pairwise(points[1:]):
        direct, step = cost(kept[-1], onward), cost(corner, onward)
        if direct > so_far + step + 0.05:
            kept.append(corner)
            direct = step
        so_far = direct
    return np.array([*kept, points[-1]])
