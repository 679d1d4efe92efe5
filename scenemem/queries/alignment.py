"""Direct alignment: move a camera until a kept view, carried by its depth, matches an image."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int

from scenemem.kept.sampling import corner, fast
from scenemem.kept.store import KeptViews
from scenemem.kept.view import Lens, Rgba, Size, resized

type Motions = Float[np.ndarray, "start 3 4"]
"""From each view's camera to the image's, with lengths in units of the scale."""

_UNCOVERED = 0.75  # The cost of a part of the image that the view does not show.
_GRID = 6, 8


def align(
    views: KeptViews,
    which: Int[np.ndarray, " start"],
    motions: Motions,
    image: Rgba,
    lens: Lens,
    scale: float,
    size: Size,
    steps: int,
) -> tuple[Motions, Float[np.ndarray, " start"]]:
    """Gauss-Newton steps from each start, with images of `size`. Also each result's cost: its
    error over the image's contrast, where 1 is no likeness."""
    used, which = np.unique(which, return_inverse=True)
    chosen = [views[index] for index in used]
    colours = np.stack([resized(view.image, size) for view in chosen])
    nearness = np.stack([resized(view.nearness, size) for view in chosen]) * np.float32(scale)
    target = resized(image, size).astype(np.float32)
    motions, costs = np.array(motions, order="C"), np.empty(len(which))
    _align(
        colours,
        nearness,
        np.stack([view.lens for view in chosen]),
        which,
        target,
        lens,
        steps,
        motions,
        costs,
    )
    return motions, costs


@fast
def _align(
    colours: Any,
    nearness: Any,
    lenses: Any,
    which: Any,
    target: Any,
    lens: Any,
    steps: int,
    motions: Any,
    costs: Any,
) -> None:
    normal, slope, covered = np.empty((6, 6)), np.empty(6), np.empty(_GRID, np.bool_)
    for start, view in enumerate(which):
        motion, gain, usual = motions[start], 1.0, 30.0
        for step in range(steps + 1):
            normal[:], slope[:], covered[:] = 0, 0, False
            gain, usual, contrast = _pass(
                colours[view],
                nearness[view],
                lenses[view],
                target,
                lens,
                motion,
                gain,
                usual,
                normal,
                slope,
                covered,
            )
            share = covered.mean()
            costs[start] = share * min(usual / contrast, 1.5) + (1 - share) * _UNCOVERED
            if step == steps or share < 0.1 or _move(motion, normal, slope) < 0.03 / len(target):
                break


@fast
def _pass(
    colours: Any,
    nearness: Any,
    own: Any,
    target: Any,
    lens: Any,
    m: Any,
    gain: float,
    usual: float,
    normal: Any,
    slope: Any,
    covered: Any,
) -> tuple[float, float, float]:
    """Adds to the normal equations. Returns the gain, the mean error and the contrast."""
    rows, columns = nearness.shape
    fx, fy = lens[0] * columns, lens[1] * rows
    count, error, theirs, ours, squares = 1e-3, 0.0, 1e-3, 1e-3, 0.0
    for row in range(rows):
        y = ((row + 0.5) / rows - own[3]) / own[1]
        for column in range(columns):
            x, near = ((column + 0.5) / columns - own[2]) / own[0], nearness[row, column]
            z = m[2, 0] * x + m[2, 1] * y + m[2, 2] + m[2, 3] * near
            if z < 0.3 or z > 3 or colours[row, column, 3] < 200:
                continue
            a = (m[0, 0] * x + m[0, 1] * y + m[0, 2] + m[0, 3] * near) / z
            b = (m[1, 0] * x + m[1, 1] * y + m[1, 2] + m[1, 3] * near) / z
            u, v = a * lens[0] + lens[2], b * lens[1] + lens[3]
            if not (0 < u < 1 and 0 < v < 1):
                continue
            covered[int(v * _GRID[0]), int(u * _GRID[1])] = True
            (i, right), (j, down) = corner(u, columns), corner(v, rows)
            if min(target[j, i, 3], target[j + 1, i + 1, 3]) < 200:
                continue
            xx = xy = yy = xr = yr = apart = grey = 0.0
            for channel in range(3):
                p, q, r, s = (
                    target[j, i, channel],
                    target[j, i + 1, channel],
                    target[j + 1, i, channel],
                    target[j + 1, i + 1, channel],
                )
                top, bottom = p + right * (q - p), r + right * (s - r)
                seen, dy, dx = (
                    top + down * (bottom - top),
                    (bottom - top) * fy,
                    (q - p + down * (s - r - q + p)) * fx,
                )
                miss = seen - gain * colours[row, column, channel]
                xx, xy, yy, xr, yr = (
                    xx + dx * dx,
                    xy + dx * dy,
                    yy + dy * dy,
                    xr + dx * miss,
                    yr + dy * miss,
                )
                apart, grey, theirs = (
                    apart + abs(miss),
                    grey + seen,
                    theirs + colours[row, column, channel],
                )
            count, error, ours, squares = (
                count + 1,
                error + apart,
                ours + grey,
                squares + grey * grey,
            )
            weight, near = 1 / (1 + (apart / (1.5 * usual + 1)) ** 2), near / z
            across = (near, 0.0, -a * near, -a * b, 1 + a * a, -b)
            along = (0.0, near, -b * near, -1 - b * b, a * b, a)
            for k in range(6):
                first, second = (
                    weight * (xx * across[k] + xy * along[k]),
                    weight * (xy * across[k] + yy * along[k]),
                )
                slope[k] += weight * (xr * across[k] + yr * along[k])
                for other in range(k + 1):
                    normal[k, other] += first * across[other] + second * along[other]
    contrast = np.sqrt(max(squares / count - (ours / count) ** 2, 0.0)) + 4
    return min(max(ours / theirs, 0.7), 1.4), error / count, contrast


@fast
def _move(motion: Any, normal: Any, slope: Any) -> float:
    """One damped step; returns its size. `normal` holds its lower half."""
    full = normal + normal.T
    damping = 3e-4 * np.trace(normal) + 1e-6
    for k in range(6):
        full[k, k] = normal[k, k] * 1.002 + damping
    step = -1.3 * np.linalg.solve(full, slope)  # Noise in the slopes makes plain steps fall short.
    size = np.sqrt((step * step).sum())
    step *= min(1.0, 0.25 / (size + 1e-12))
    x, y, z = step[3:] / 2
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    motion[:] = (np.eye(3) + 2 * (cross + cross @ cross) / (1 + x * x + y * y + z * z)) @ motion
    motion[:, 3] += step[:3]
    return size
