"""Model-predictive control: play short runs of actions in the learned dynamics, and take the
first action of the run that follows a path best."""

import cmath
from typing import Any

import numpy as np
from jaxtyping import Float

from scenemem.agents.navigator.motion import Body, Motion, predict
from scenemem.agents.navigator.search import SPACING, Path, price_at
from scenemem.kernels import kernel

_AHEAD = 2.0  # Squares along the path to the point that the body heads for, or else a stride.
_WASTE = 1.0  # The cost of each square that is walked and brings the end no nearer.
_HAZARD, _MOST_HAZARD = 0.5, 8.0  # The weight of dearer ground than the path's; the dearest.
_HOLDS = 1, 2, 3, 5, 8  # Steps for which a run keeps to its first action.


def steer(
    motion: Motion,
    body: Body,
    spacing: float,
    price: Float[np.ndarray, "x y"],
    path: Path,
    face: float = np.nan,
) -> int:
    """`body` and `path` are in the squares of `price`. With `face`, it turns to that yaw."""
    lasting = max(motion.momentum, motion.dynamics.spin)
    horizon = int(min(4 + 3 * lasting / (1 - lasting), 16))
    dynamics, turning = motion.dynamics.in_squares(spacing), turning_cost(motion, spacing)
    course = path, int(max(_AHEAD, motion.stride / spacing) / SPACING), face
    return _best(dynamics, motion.staples, tuple(body), price, course, horizon, turning)


def turning_cost(motion: Motion, spacing: float) -> float:
    """The squares that the body could cross while it turns by a radian."""
    return min(max(motion.stride / spacing / motion.turn, 0.5), 6.0)


@kernel
def _best(
    dynamics: Any,
    staples: Any,
    body: Any,
    price: Any,
    course: Any,
    horizon: int,
    turning: float,
) -> int:
    best, least = 0, np.inf
    for first in range(len(dynamics.pushes)):
        for hold in _HOLDS:
            if hold >= horizon:
                break
            for then in staples:
                run = first, hold, then, horizon
                cost = _cost(dynamics, run, body, price, course, turning)
                if cost < least:
                    best, least = first, cost
    return best


@kernel(inline="always")
def _cost(dynamics: Any, run: Any, body: Any, price: Any, course: Any, turning: float) -> float:
    (first, hold, then, horizon), (place, yaw, step, turn) = run, body
    path, ahead, face = course
    nearest, last, cost, left = 0, len(path) - 1, 0.0, 0.0
    for time in range(horizon):
        step, turn = predict(dynamics, first if time < hold else then, yaw, step, turn)
        place, yaw = place + step, yaw + turn
        while nearest < last and abs(path[nearest + 1] - place) <= abs(path[nearest] - place):
            nearest += 1
        aim = min(nearest + ahead, last)
        gap = path[aim] - place
        left = abs(gap) + (last - aim) * SPACING
        heading = gap / max(abs(gap), 1.0) if np.isnan(face) else cmath.rect(1.0, face)
        askew = abs(heading) * abs(cmath.phase(heading * cmath.rect(1.0, -yaw)))
        hazard = price_at(price, place, _MOST_HAZARD) - price_at(price, path[nearest], _MOST_HAZARD)
        cost += (left + turning * askew) / horizon
        cost += abs(step) * (_WASTE + _HAZARD * max(hazard, 0.0))
    return cost + _WASTE * left
