"""The camera's motion from a kept view, as its patches tell it.

Each patch's depth is in doubt, and so is the scale of them all. What a wrong depth could explain
is therefore left out, and a turn is measured well even from a poor depth.
"""

from typing import Any

import numpy as np

from scenemem.kept.sampling import fast
from scenemem.queries.tracking.patches import DOUBT, LIKENESS, NEARNESS, WAA, WAB, WBB, A, B, X, Y

_SCALE_DOUBT = 0.15
_ROUNDS = 5
_OUTLYING = 3.0  # The squared error, in deviations, at which a patch counts a quarter.


@fast
def fit_motion(patches: Any, motion: Any, loose: Any) -> tuple[Any, Any, Any, float]:
    """Robust least squares for the camera's twist, under a prior whose variances are `loose`.

    Returns the twist; the patches' information about it, and that times their own estimate, both
    without the prior; and the number of patches that agree.
    """
    count = len(patches)
    slopes, misses, weights = np.empty((count, 2, 7)), np.empty((count, 2)), np.empty((count, 3))
    for index in range(count):
        _linearise(patches[index], motion, slopes[index], misses[index], weights[index])
    prior = np.diag(1 / np.append(loose, _SCALE_DOUBT**2))
    solution, normal, pull, agreeing = np.zeros(7), np.zeros((7, 7)), np.zeros(7), 0.0
    for turn in range(_ROUNDS):
        normal[:], pull[:], agreeing = 0, 0, 0.0
        tolerance = _OUTLYING * 4.0 ** max(_ROUNDS - 2 - turn, 0)
        for index in range(count):
            across, down = slopes[index, 0], slopes[index, 1]
            a, b = misses[index, 0], misses[index, 1]
            aa, ab, bb = weights[index, 0], weights[index, 1], weights[index, 2]
            left_a, left_b = a, b
            for k in range(7):
                left_a, left_b = left_a - across[k] * solution[k], left_b - down[k] * solution[k]
            error = aa * left_a**2 + 2 * ab * left_a * left_b + bb * left_b**2
            trust = 1 / (1 + error / tolerance) ** 2
            agreeing += patches[index, LIKENESS] / (1 + (error / tolerance) ** 2)
            for k in range(7):
                first = trust * (aa * across[k] + ab * down[k])
                second = trust * (ab * across[k] + bb * down[k])
                pull[k] += first * a + second * b
                for other in range(7):
                    normal[k, other] += first * across[other] + second * down[other]
        solution = np.linalg.solve(normal + prior, pull)
    shared = normal[:6, 6] / (normal[6, 6] + prior[6, 6])
    information = normal[:6, :6] - np.outer(shared, normal[6, :6])
    return solution[:6], information, pull[:6] - shared * pull[6], agreeing


@fast
def _linearise(patch: Any, m: Any, slopes: Any, miss: Any, weight: Any) -> None:
    x, y, near = patch[X], patch[Y], patch[NEARNESS]
    z = m[2, 0] * x + m[2, 1] * y + m[2, 2] + m[2, 3] * near
    a = (m[0, 0] * x + m[0, 1] * y + m[0, 2] + m[0, 3] * near) / z
    b = (m[1, 0] * x + m[1, 1] * y + m[1, 2] + m[1, 3] * near) / z
    miss[0], miss[1], close = patch[A] - a, patch[B] - b, near / z
    along_a, along_b = (m[0, 3] - a * m[2, 3]) / z, (m[1, 3] - b * m[2, 3]) / z
    across = (-close, 0.0, a * close, a * b, -1 - a * a, b, along_a * near)
    down = (0.0, -close, b * close, 1 + b * b, -a * b, -a, along_b * near)
    for k in range(7):
        slopes[0, k], slopes[1, k] = across[k], down[k]
    # The patch may slide along its epipolar line, as far as its depth is in doubt.
    first = patch[WAA] * along_a + patch[WAB] * along_b
    second = patch[WAB] * along_a + patch[WBB] * along_b
    share = 1 / (1 / patch[DOUBT] + along_a * first + along_b * second)
    weight[0] = patch[WAA] - share * first * first
    weight[1] = patch[WAB] - share * first * second
    weight[2] = patch[WBB] - share * second * second
