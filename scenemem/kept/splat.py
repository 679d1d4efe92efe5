"""A first guess at a camera's depth: kept views' depth, carried into it."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from jaxtyping import Float

from scenemem.kept.sampling import fast, project
from scenemem.kept.view import Plane, Size
from scenemem.kept.warps import FAR, Pairs

type Planes = Float[np.ndarray, "view row column"]

_AGREE = 0.1  # Depths that differ by less than this share are of one surface.
_SURE = 0.3


class Guess(NamedTuple):
    nearness: Plane
    """Filled in where nothing landed."""
    confidence: Plane
    """Of the best view that agrees; 0 where nothing landed."""
    agreement: Plane
    """The share of the evidence that agrees."""


def guess_depth(
    nearness: Planes,
    confidence: Planes,
    pairs: Pairs,
    strength: Float[np.ndarray, " view"],
    size: Size,
) -> Guess:
    landed = np.zeros((2, len(nearness), *size), np.float32)
    _splat(nearness, confidence, pairs.backward, pairs.zoom, *landed)
    # An error in depth moves a point further the longer the baseline.
    trust = (strength / (0.1 + np.linalg.norm(pairs.centres, axis=1))).astype(np.float32)
    found = np.zeros((3, *size), np.float32)
    _vote(*landed.reshape(2, len(nearness), -1), trust, nearness, confidence, pairs.forward, found)
    return Guess(fill_holes(found[0], found[2] > 0, 1.0), found[1], found[2])


def fill_holes(values: np.ndarray, known: np.ndarray, default: float) -> np.ndarray:
    """Unknown pixels take what lies around them, smoothed more the further away that is."""
    if known.all():
        return values
    if not known.any():
        return np.full_like(values, default)
    share = known.astype(np.float32)
    weight = share if values.ndim == 2 else np.repeat(share[..., None], values.shape[2], 2)
    levels: list[tuple[Any, Any]] = [(np.where(weight > 0, values, np.float32(0)), weight)]
    while levels[-1][1].min() < 1e-6 and max(levels[-1][1].shape[:2]) > 1:
        levels.append((cv2.pyrDown(levels[-1][0]), cv2.pyrDown(levels[-1][1])))
    total, weight = levels.pop()
    filled = total / np.maximum(weight, 1e-30)
    for total, weight in reversed(levels):
        coarse = cv2.pyrUp(filled, dstsize=weight.shape[1::-1])
        filled = coarse + (total - weight * coarse) / np.maximum(weight, 0.3)
    return filled


@fast
def _splat(
    nearness: Any, confidence: Any, warps: Any, zoom: Any, landed: Any, sureness: Any
) -> None:
    """Each view's nearest surface at each pixel. A pixel that is magnified covers several."""
    views, rows, columns = nearness.shape
    height, width = landed.shape[1:]
    for view in range(views):
        warp, radius = warps[view], 0.55 * zoom[view] * max(height / rows, width / columns)
        for row in range(rows):
            for column in range(columns):
                near, sure = nearness[view, row, column], confidence[view, row, column]
                u, v, ratio = project(warp, (column + 0.5) / columns, (row + 0.5) / rows, near)
                if sure == 0 or not (-0.02 < u < 1.02 and -0.02 < v < 1.02):
                    continue
                # Perspective stretches what lies off the axis.
                reach = min(max(radius * ratio * max(ratio, 1.0) ** 0.5, 0.5), 3.0)
                x, y, near = u * width + 0.5, v * height + 0.5, near * ratio
                for j in range(max(int(y - reach), 0), min(int(y + reach), height)):
                    for i in range(max(int(x - reach), 0), min(int(x + reach), width)):
                        if near >= landed[view, j, i]:
                            landed[view, j, i], sureness[view, j, i] = near, sure


@fast
def _vote(
    landed: Any, sureness: Any, trust: Any, nearness: Any, confidence: Any, warps: Any, found: Any
) -> None:
    """The depth with most support wins, unless a nearer one stands in front of it unopposed."""
    (views, pixels), (height, width) = landed.shape, found.shape[1:]
    rows, columns = nearness.shape[1:]
    support = np.zeros((views, pixels), np.float32)
    for view in range(views):
        for other in range(views):
            for pixel in range(pixels):
                near = landed[view, pixel]
                agrees = abs(near - landed[other, pixel]) < np.float32(_AGREE) * (
                    near + np.float32(FAR)
                )
                support[view, pixel] += sureness[other, pixel] * trust[other] * np.float32(agrees)
    for pixel in range(pixels):
        best, front, total = -1, -1, 0.0
        for view in range(views):
            if sureness[view, pixel] > 0:
                total += sureness[view, pixel] * trust[view]
                if best < 0 or support[view, pixel] > support[best, pixel]:
                    best = view
                if sureness[view, pixel] > _SURE and (
                    front < 0 or landed[view, pixel] > landed[front, pixel]
                ):
                    front = view
        if best < 0:
            continue
        row, column = divmod(pixel, width)
        if front >= 0 and landed[front, pixel] > (1 + 2 * _AGREE) * (landed[best, pixel] + FAR):
            near, against = landed[front, pixel], 0.0
            for view in range(views):
                u, v, ratio = project(
                    warps[view], (column + 0.5) / width, (row + 0.5) / height, near
                )
                if 0 < u < 1 and 0 < v < 1:
                    j, i = int(v * rows), int(u * columns)
                    if nearness[view, j, i] * (1 + _AGREE) < near * ratio:  # It saw through.
                        against += confidence[view, j, i] * trust[view]
            if support[front, pixel] > 2 * against:
                best = front
        near, mean, weights, surest = landed[best, pixel], 0.0, 1e-30, 0.0
        for view in range(views):
            if abs(near - landed[view, pixel]) < _AGREE * (near + FAR):
                weight = sureness[view, pixel] * trust[view]
                mean, weights = mean + weight * landed[view, pixel], weights + weight
                surest = max(surest, sureness[view, pixel])
        found[0, row, column], found[1, row, column] = mean / weights, surest
        found[2, row, column] = weights / total
