"""Where to go next, among a goal's targets and the frontiers, and by which way."""

import cmath
from typing import NamedTuple

import numpy as np

from scenemem.agents.navigator import frontiers
from scenemem.agents.navigator.goals import Explore, Target
from scenemem.agents.navigator.grid import WALL, Grid, Layer, Squares
from scenemem.agents.navigator.search import SPACING, Path, cheapest_path

_AROUND_POINT, _AROUND_THING = 0.8, 2.5  # Squares from a target within which a path may end.
_SHORT_OF, _BEYOND = 3.0, 2.0  # The cost of each square left to a target; and to one off the grid.
_AT_HAND = 8.0  # Squares to a frontier that it turns to, before it takes a step.
_WORTH_A_GLANCE = 3.0  # Squares that a short cut must promise to save.


class Plan(NamedTuple):
    path: Path
    target: Target | None
    """None on the way to a frontier."""
    walled: bool
    """Whether even the best way leads through a wall."""
    glance: float
    """A yaw at which a frontier or a short cut may show; or NaN."""


def plan(grid: Grid, goal: Explore, start: complex, yaw: float, turning: float) -> Plan | None:
    """None if there is nowhere left to go. `turning` is the cost of a radian, in squares."""
    ends = np.full(grid.price.shape, np.inf, np.float32)
    if goal.frontier_cost < np.inf:
        ends = frontiers.frontier_costs(grid) + goal.frontier_cost
    owners = np.full(ends.shape, -1, np.int8)
    for number, each in enumerate(goal.targets):
        (x, y), costs = _ends_at(grid, each, _AROUND_THING if goal.solid else _AROUND_POINT)
        better = costs < ends[x, y]
        ends[x[better], y[better]], owners[x[better], y[better]] = costs[better], number
    if ends.min() == np.inf:
        return None
    path, cost = cheapest_path(grid.price, ends, start - grid.origin, yaw, turning)
    path, glance = path + grid.origin, np.nan
    owner = owners[grid.index(path[-1])]
    target = goal.targets[owner] if owner >= 0 else None
    if target:
        if cost - target.cost > abs(path[-1] - start) + _WORTH_A_GLANCE:
            glance = _short_cut(grid, ends, start, cost)
        if abs(rest := grid.point(target.place) - path[-1]) <= _AROUND_THING:
            path = np.append(
                path, path[-1] + np.linspace(0, rest, 2 + int(abs(rest) / SPACING))[1:]
            )
    elif abs(gap := path[-1] - start) > 1 and _in_plain_sight(grid, start, path[-1], _AT_HAND):
        glance = cmath.phase(gap)
    return Plan(path, target, bool(grid.prices_along(path).max() >= WALL), glance)


def _ends_at(grid: Grid, target: Target, radius: float) -> tuple[Squares, np.ndarray]:
    """The squares about a target, or the grid's rim if it lies beyond; and the cost of each."""
    point, slope = grid.point(target.place), _SHORT_OF
    x, y = grid.points_within(point, radius)
    if not len(x):
        rim = np.ones(grid.price.shape, bool)
        rim[1:-1, 1:-1] = False
        (x, y), slope = np.nonzero(rim), _BEYOND
    gaps = np.abs(grid.origin + x + 1j * y - point)
    return (x, y), target.cost + slope * (gaps - gaps.min())


def _short_cut(grid: Grid, ends: Layer, start: complex, cost: float) -> float:
    """The yaw of the first doubt on a more hopeful way, if that is in plain sight."""
    path, hoped = cheapest_path(grid.hope, ends, start - grid.origin, 0.0, 0.0)
    path = path[3:] + grid.origin
    squares = grid.indices(path)
    doubts = path[grid.solid[squares] | (grid.looked[squares] < frontiers.LOOKED)]
    worth = hoped + _WORTH_A_GLANCE < cost and len(doubts)
    if worth and _in_plain_sight(grid, start, doubts[0], frontiers.FACING):
        return cmath.phase(doubts[0] - start)
    return np.nan


def _in_plain_sight(grid: Grid, start: complex, spot: complex, within: float) -> bool:
    line = np.linspace(start, spot, 24)[2:]
    hidden = grid.solid[grid.indices(line[np.abs(line - spot) > 1])].any()
    return abs(spot - start) <= within and not hidden
