"""Model-predictive control: play short runs of actions in the learned dynamics, and take the
first action of the run that follows a path best."""

import cmath
from typing import Any, NamedTuple

import numpy as np

from scenemem.agents.navigator.grid import Grid
from scenemem.agents.navigator.motion import Body, Motion, predict
from scenemem.agents.navigator.search import SPACING, Path, price_at
from scenemem.kernels import kernel

_AHEAD = 2.0  # Squares along the path to the point that the body heads for, or else a stride.
_WASTE = 1.0  # The cost of each square that is walked and brings the end no nearer.
_HAZARD, _MOST_HAZARD = 0.5, 8.0  # The weight of dearer ground than the path's; the dearest.
_CLOSED, _CRASH = 7.0, 1.0  # The price of a square that stops the body; and the cost of that.
_THERE = 0.6  # Squares from the end, at which a body that need not stop has reached it.
_URGE = 3.0  # How much more the heading counts, when that is all that is asked.
_HOLDS = 1, 2, 3, 5, 8  # Steps for which a run keeps to its first action.


class Course(NamedTuple):
    path: Path
    stops: bool
    """Whether the body should come to rest at the end, or need only get there."""
    face: float = np.nan
    """A yaw to turn to, in place of looking along the path."""


def steer(motion: Motion, body: Body, grid: Grid, course: Course, may_rest: bool) -> int:
    spacing, point = grid.spacing, grid.point(body.place)
    start = tuple(body._replace(place=point - grid.origin, step=body.step / spacing))
    horizon = int(min(4 + 3 * motion.momentum / (1 - motion.momentum), 16))
    ahead = int(max(_AHEAD, motion.stride / spacing) / SPACING)
    # A body whose least move would overshoot must not stand for ever.
    rests = abs(body.step) < 0.1 * motion.stride and abs(body.turn) < 0.1 * motion.turn
    firsts = np.flatnonzero(~motion.idle | (may_rest or not rests or motion.idle.all()))
    # A wall stops a run, unless the path is meant to try it.
    closed = max(_CLOSED, float(grid.prices_along(course.path[: ahead + 2]).max()))
    path, turning = course.path - grid.origin, turning_cost(motion, spacing)
    aims = path, course.stops, course.face, ahead, turning, closed
    dynamics, runs = motion.dynamics.in_squares(spacing), (firsts, motion.staples, horizon)
    return _best(dynamics, runs, start, grid.price, aims)


def turning_cost(motion: Motion, spacing: float) -> float:
    """The squares that the body could cross while it turns by a radian."""
    return min(max(motion.stride / spacing / motion.turn, 0.5), 6.0)


@kernel
def _best(dynamics: Any, runs: Any, body: Any, price: Any, course: Any) -> int:
    (firsts, staples, horizon), best, least = runs, 0, np.inf
    for first in firsts:
        for hold in _HOLDS:
            if hold >= horizon:
                break
            for then in staples:
                cost = _cost(dynamics, (first, hold, then, horizon), body, price, course)
                if cost < least:
                    best, least = first, cost
    return best


@kernel(inline="always")
def _cost(dynamics: Any, run: Any, body: Any, price: Any, course: Any) -> float:
    """The mean of the way left, turns included; and the steps that were wasted or risky."""
    (first, hold, then, horizon), (place, yaw, step, turn, before) = run, body
    path, stops, face, ahead, turning, closed = course
    nearest, last, cost, left, done = 0, len(path) - 1, 0.0, 0.0, False
    for time in range(horizon):
        choice = first if time < hold else then
        step, turn = predict(dynamics, choice, yaw, step, turn, before)
        yaw, before, parts = yaw + turn, choice, 1 + int(1.5 * abs(step))
        for _ in range(parts):
            onward = place + step / parts
            if _price_of(price, onward) > max(closed, _price_of(price, place)):
                cost, step = cost + _CRASH * (0.5 + abs(step)), 0j
                break
            place = onward
            while nearest < last and abs(path[nearest + 1] - place) <= abs(path[nearest] - place):
                nearest += 1
            hazard = price_at(price, place, _MOST_HAZARD) - price_at(
                price, path[nearest], _MOST_HAZARD
            )
            cost += abs(step) / parts * (_HAZARD * max(hazard, 0.0) + _WASTE * (not done))
            done |= not stops and abs(place - path[last]) < _THERE
        aim = min(nearest + ahead, last)
        gap = 0j if done else path[aim] - place
        left = 0.0 if done else abs(gap) + (last - aim) * SPACING
        heading = gap / max(abs(gap), 1.0) if np.isnan(face) else cmath.rect(_URGE, face)
        askew = abs(heading) * abs(cmath.phase(heading * cmath.rect(1.0, -yaw)))
        cost += (left + turning * askew) / horizon
    return cost + _WASTE * left


@kernel(inline="always")
def _price_of(price: Any, point: complex) -> float:
    x = min(max(round(point.real), 0), price.shape[0] - 1)
    return price[x, min(max(round(point.imag), 0), price.shape[1] - 1)]
