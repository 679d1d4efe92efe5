"""True shortest paths for the body, which bend only at the walls' outer corners. For scoring."""

import math
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy.sparse.csgraph import shortest_path

from scenemem.kernels import kernel
from scenemem.sim.body import RADIUS
from scenemem.sim.layouts import FREE, Layout

MAX_SIZE = 63
"""The work grows with the square of the number of corners."""

# Two bends of an octagon stand for the body's arc about a corner, and add about 0.01 to it.
_BENDS = RADIUS * np.array([[1, math.tan(math.pi / 8)], [math.tan(math.pi / 8), 1]])
_PROBE_STEP, _SLACK = 0.05, 1e-6


class ShortestPaths:
    def __init__(self, layout: Layout) -> None:
        if len(layout) > MAX_SIZE:
            raise ValueError(f"shortest paths need a maze of size {MAX_SIZE} or less")
        self._layout, walls = layout, (layout != FREE).astype(int)
        around = np.lib.stride_tricks.sliding_window_view(walls, (2, 2))
        y, x, below, left = np.nonzero(around * (around.sum((2, 3), keepdims=True) == 1))
        corners, outward = np.stack([x, y], 1) + 1, 1 - 2 * np.stack([left, below], 1)
        self._bends = (corners[:, None] + outward[:, None] * _BENDS).reshape(-1, 2)
        direct = _clear_lengths(layout, self._bends, self._bends)
        self._between = shortest_path(direct) if len(direct) else direct

    def find(
        self, start: Float[np.ndarray, "2"], goals: Float[np.ndarray, "goal 2"]
    ) -> tuple[Float[np.ndarray, " goal"], Float[np.ndarray, "goal 2"]]:
        """The length of the way to each goal, and the point that it heads for first."""
        points = np.concatenate([self._bends, goals])
        last_leg = _clear_lengths(self._layout, goals, self._bends)
        from_bends = (self._between + last_leg[:, None]).min(2, initial=np.inf)
        onward = np.concatenate([from_bends, np.where(np.eye(len(goals)), 0, np.inf)], 1)
        lengths = _clear_lengths(self._layout, start[None], points) + onward
        return lengths.min(1), points[lengths.argmin(1)]


@kernel
def _clear_lengths(layout: Any, starts: Any, ends: Any) -> Any:
    """The distance from each start to each end; infinite where the body would touch a wall."""
    lengths = np.empty((len(starts), len(ends)))
    for start, end in np.ndindex(lengths.shape):
        x, y = starts[start]
        dx, dy = ends[end, 0] - x, ends[end, 1] - y
        lengths[start, end] = math.hypot(dx, dy)
        probes = math.ceil(lengths[start, end] / _PROBE_STEP)
        for probe in range(1, probes):
            if _touches(layout, x + dx * probe / probes, y + dy * probe / probes):
                lengths[start, end] = np.inf
                break
    return lengths


@kernel(inline="always")
def _touches(layout: Any, x: float, y: float) -> bool:
    for row in (int(y - RADIUS), int(y + RADIUS)):
        for column in (int(x - RADIUS), int(x + RADIUS)):
            dx, dy = x - min(max(x, column), column + 1), y - min(max(y, row), row + 1)
            if layout[row, column] != FREE and dx * dx + dy * dy < RADIUS**2 - _SLACK:
                return True
    return False
