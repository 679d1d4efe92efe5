"""The seven solids, each an upright quadric cut by planes, and how a ray meets one.

A solid fits in the cube from -1 to 1 and stands on that cube's bottom.
"""

import math
from enum import IntEnum
from typing import Any

import numpy as np

from scenemem.kernels import kernel

type Numbers = tuple[float, ...]


class Shape(IntEnum):
    BALL = 0
    BOX = 1
    CYLINDER = 2
    CONE = 3
    PYRAMID = 4
    PRISM = 5
    DOME = 6


def _sides(count: int, distance: float, lean: float = 0) -> list[Numbers]:
    angles = np.arange(count) * math.tau / count
    return [(math.cos(angle), math.sin(angle), lean, distance) for angle in angles]


_ENDS: list[Numbers] = [(0, 0, 1, 1), (0, 0, -1, 1)]
_NO_QUADRIC = (0, 0, 0, -1)
# Inside means a(x² + y²) + bz² + cz + d <= 0, and n·p <= k for each plane (n, k).
_SOLIDS: dict[Shape, tuple[Numbers, list[Numbers]]] = {
    Shape.BALL: ((1, 1, 0, -1), []),
    Shape.BOX: (_NO_QUADRIC, [(0, 0, 1, 0.4), (0, 0, -1, 1), *_sides(4, 0.7)]),
    Shape.CYLINDER: ((1, 0, 0, -0.5), _ENDS),
    Shape.CONE: ((1, -0.25, 0.5, -0.25), _ENDS),
    Shape.PYRAMID: (_NO_QUADRIC, _ENDS + _sides(4, 0.35, lean=0.35)),
    Shape.PRISM: (_NO_QUADRIC, _ENDS + _sides(3, 0.5)),
    Shape.DOME: ((1, 0, 0.5, -0.5), _ENDS),
}
_QUADRICS = np.array([_SOLIDS[shape][0] for shape in Shape], np.float64)
_PLANE_COUNTS = np.array([len(_SOLIDS[shape][1]) for shape in Shape])
_PLANES = np.array([(_SOLIDS[shape][1] + [(0, 0, 0, 0)] * 6)[:6] for shape in Shape], np.float64)

type Vector = tuple[float, float, float]


@kernel(inline="always")
def intersect(shape: Any, origin: Vector, direction: Vector) -> tuple[float, Vector]:
    """How many `direction`s from `origin` the ray enters (infinity if never), and the outward
    normal there, not normalised."""
    (x, y, z), (dx, dy, dz) = origin, direction
    enter, leave, normal = 0.0, math.inf, (0.0, 0.0, 1.0)
    for index in range(_PLANE_COUNTS[shape]):
        nx, ny, nz = _PLANES[shape, index, 0], _PLANES[shape, index, 1], _PLANES[shape, index, 2]
        approach = nx * dx + ny * dy + nz * dz
        gap = _PLANES[shape, index, 3] - (nx * x + ny * y + nz * z)
        if approach < 0 and gap / approach > enter:
            enter, normal = gap / approach, (nx, ny, nz)
        elif approach > 0:
            leave = min(leave, gap / approach)
        elif approach == 0 and gap < 0:
            return math.inf, normal

    a, b, c, d = _QUADRICS[shape, 0], _QUADRICS[shape, 1], _QUADRICS[shape, 2], _QUADRICS[shape, 3]
    square = a * (dx * dx + dy * dy) + b * dz * dz
    linear = a * (x * dx + y * dy) + (b * z + c / 2) * dz
    constant = a * (x * x + y * y) + (b * z + c) * z + d
    if (square * enter + 2 * linear) * enter + constant > 0:
        discriminant = linear * linear - square * constant
        if discriminant < 0 or square == 0:
            return math.inf, normal
        root = (-linear - math.sqrt(discriminant)) / square
        if root < enter:
            return math.inf, normal
        enter = root
        normal = a * (x + root * dx), a * (y + root * dy), b * (z + root * dz) + c / 2
    return (enter if 0 < enter <= leave else math.inf), normal
