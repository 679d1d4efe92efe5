"""Where small patches of a kept view lie in a new image, to a fraction of a pixel."""

from typing import Any

import cv2
import numpy as np

from scenemem.kept.sampling import between, bilinear, f32, fast
from scenemem.kept.view import Plane, Rgba, resized

X, Y, NEARNESS, DOUBT, A, B, WAA, WAB, WBB, LIKENESS = range(10)
"""A patch's columns: its ray in the kept view, its nearness, and that one's variance as a share;
its ray in the new image, with the inverse of that one's covariance; and how well it matched."""

_SIDE = 6
_PATCHES = 300  # About as many are tried, whatever the size of the image.
_NOISE = 2.0  # Grey levels.
_FINEST = 0.1  # Pixels: no match is taken to be better.
_STEPS, _REACH = 4, 2.0


def to_grey(image: Rgba, coarser: int) -> Plane:
    """Smoothed, so that its slopes lead somewhere. On and beside overlays, it is far under 0."""
    small = resized(image, (max(image.shape[0] // coarser, 8), max(image.shape[1] // coarser, 8)))
    grey = cv2.cvtColor(small, cv2.COLOR_RGBA2GRAY).astype(np.float32)
    grey[small[..., 3] < 255] = -1e7
    return cv2.GaussianBlur(grey, (3, 3), 0.65).clip(-1e4)


@fast
def follow_patches(
    theirs: Any, nearness: Any, confidence: Any, own: Any, ours: Any, lens: Any, motion: Any
) -> tuple[Any, int]:
    """Lucas-Kanade, from where `motion` and the view's depth put each patch.

    Also gives the number of patches that have some contrast and should be in the new image.
    """
    (rows, columns), (height, width) = theirs.shape, ours.shape
    stride = max(_SIDE // 2, int(np.sqrt(theirs.size / _PATCHES) + 0.5))
    patches, count, tried = np.empty((theirs.size // stride**2 + 1, 10)), 0, 0
    fx, fy, cx, cy = lens[0] * width, lens[1] * height, lens[2] * width, lens[3] * height
    work = np.empty((5, _SIDE * _SIDE), f32)
    template, across, down, us, vs = work[0], work[1], work[2], work[3], work[4]
    for top in range(1, rows - _SIDE, stride):
        for left in range(1, columns - _SIDE, stride):
            contrast = _template(theirs, top, left, template, across, down)
            if not 4 * _NOISE**2 < contrast < 1e5:
                continue
            u, v = (left + _SIDE / 2) / columns, (top + _SIDE / 2) / rows
            x, y, near = (u - own[2]) / own[0], (v - own[3]) / own[1], bilinear(nearness, u, v)
            # The patch lies on a plane, and so a step across it or down it is the same everywhere.
            half_u, half_v = _SIDE / 2 / columns, _SIDE / 2 / rows
            tilt_u = (bilinear(nearness, u + half_u, v) - bilinear(nearness, u - half_u, v)) / _SIDE
            tilt_v = (bilinear(nearness, u, v + half_v) - bilinear(nearness, u, v - half_v)) / _SIDE
            a, b, z = _carry(motion, x, y, near)
            if not 0.5 < z < 2:
                continue
            a1, b1, _ = _carry(motion, x + 1 / (own[0] * columns), y, near + tilt_u)
            a2, b2, _ = _carry(motion, x, y + 1 / (own[1] * rows), near + tilt_v)
            uu, vu, uv, vv = (a1 - a) * fx, (b1 - b) * fy, (a2 - a) * fx, (b2 - b) * fy
            area = uu * vv - uv * vu
            reach_u, reach_v = _SIDE / 2 * (abs(uu) + abs(uv)), _SIDE / 2 * (abs(vu) + abs(vv))
            at_u, at_v = a * fx + cx, b * fy + cy
            inside = reach_u < at_u < width - reach_u and reach_v < at_v < height - reach_v
            if not (inside and 0.25 < area < 4):
                continue
            for pixel in range(_SIDE * _SIDE):
                i, j = pixel % _SIDE - (_SIDE - 1) / 2, pixel // _SIDE - (_SIDE - 1) / 2
                us[pixel], vs[pixel] = at_u + uu * i + uv * j - 0.5, at_v + vu * i + vv * j - 0.5
                # The template's slopes, along the new image's axes.
                across[pixel], down[pixel] = (
                    (vv * across[pixel] - vu * down[pixel]) / area,
                    (uu * down[pixel] - uv * across[pixel]) / area,
                )
            right, lower, xx, xy, yy, error = _slide(ours, work)
            tried += error < 1e5
            if error > 0.5 * contrast or max(abs(right), abs(lower)) > _REACH:
                continue
            xx, xy, yy = _softened(xx, xy, yy, 4 * (error + _NOISE**2))
            unsure = 1 - bilinear(confidence, u, v)
            rough = (tilt_u**2 + tilt_v**2) * _SIDE**2 / 4
            patch, count = patches[count], count + 1
            patch[X], patch[Y], patch[NEARNESS] = x, y, near
            patch[DOUBT] = (0.1 * near) ** 2 + (0.5 * unsure**2 * (near + 0.5)) ** 2 + rough / 4
            patch[A], patch[B] = a + right / fx, b + lower / fy
            patch[WAA], patch[WAB], patch[WBB] = xx * fx * fx, xy * fx * fy, yy * fy * fy
            patch[LIKENESS] = 1 - 2 * error / contrast
    return patches[:count], tried


@fast
def _carry(m: Any, x: float, y: float, near: float) -> tuple[float, float, float]:
    """A point's ray in the other camera, and its depth there over its depth here."""
    z = max(m[2, 0] * x + m[2, 1] * y + m[2, 2] + m[2, 3] * near, 1e-3)
    a = m[0, 0] * x + m[0, 1] * y + m[0, 2] + m[0, 3] * near
    b = m[1, 0] * x + m[1, 1] * y + m[1, 2] + m[1, 3] * near
    return a / z, b / z, z


@fast
def _template(image: Any, top: int, left: int, values: Any, across: Any, down: Any) -> Any:
    """Fills in a patch and its slopes, each less its mean, and returns its variance."""
    value = right = lower = f32(0)
    for row in range(_SIDE):
        for column in range(_SIDE):
            j, i, at = np.uint64(top + row), np.uint64(left + column), row * _SIDE + column
            one = np.uint64(1)
            values[at] = image[j, i]
            across[at] = f32(0.5) * (image[j, i + one] - image[j, i - one])
            down[at] = f32(0.5) * (image[j + one, i] - image[j - one, i])
            value, right, lower = value + values[at], right + across[at], lower + down[at]
    share, squares, slopes = f32(1 / _SIDE**2), f32(0), f32(0)
    for at in range(_SIDE * _SIDE):
        values[at] -= value * share
        across[at] -= right * share
        down[at] -= lower * share
        squares += values[at] ** 2
        slopes += across[at] ** 2 + down[at] ** 2
    return squares * share if slopes * share < 1e5 else 1e9


@fast
def _slide(image: Any, work: Any) -> tuple[Any, ...]:
    """The shift that fits best, the structure tensor, and the variance of what still differs."""
    template, across, down, us, vs = work[0], work[1], work[2], work[3], work[4]
    last_u, last_v = f32(image.shape[1] - 1.001), f32(image.shape[0] - 1.001)
    xx = xy = yy = right = lower = f32(0)
    for at in range(_SIDE * _SIDE):
        xx, xy, yy = xx + across[at] ** 2, xy + across[at] * down[at], yy + down[at] ** 2
    damping, error, one = f32(0.02) * (xx + yy) + f32(1), f32(0), np.uint32(1)
    inverse = f32(1) / ((xx + damping) * (yy + damping) - xy * xy)
    for _ in range(_STEPS):
        total = squares = xr = yr = f32(0)
        for at in range(_SIDE * _SIDE):
            u, v = (
                min(max(us[at] + right, f32(0)), last_u),
                min(max(vs[at] + lower, f32(0)), last_v),
            )
            i, j = np.uint32(u), np.uint32(v)
            corners = image[j, i], image[j, i + one], image[j + one, i], image[j + one, i + one]
            miss = between(*corners, u - f32(i), v - f32(j)) - template[at]
            total, squares = total + miss, squares + miss * miss
            xr, yr = xr + across[at] * miss, yr + down[at] * miss
        error = (squares - total * total / f32(_SIDE**2)) / f32(_SIDE**2)
        step_u = ((yy + damping) * xr - xy * yr) * inverse
        step_v = ((xx + damping) * yr - xy * xr) * inverse
        right, lower = right - step_u, lower - step_v
        if abs(step_u) + abs(step_v) < 0.05 or abs(right) + abs(lower) > 2 * _REACH:
            break
    return right, lower, xx, xy, yy, (error if total > -5e3 else 1e9)


@fast
def _softened(xx: float, xy: float, yy: float, noise: float) -> tuple[float, float, float]:
    """A match's inverse covariance. Along an edge it says nothing, whatever the noise suggests."""
    middle, spread = (xx + yy) / 2, np.sqrt(((xx - yy) / 2) ** 2 + xy * xy) + 1e-9
    strong, weak = middle + spread, max(middle - spread - 0.04 * (middle + spread), 0.0)
    strong, weak = strong / (noise + _FINEST**2 * strong), weak / (noise + _FINEST**2 * weak)
    slope = (strong - weak) / (2 * spread)
    mean = (strong + weak) / 2
    return mean + slope * (xx - middle), slope * xy, mean + slope * (yy - middle)
