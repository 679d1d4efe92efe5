"""Points that two images share, and how well poses explain where they moved.

It needs no depth, scale or focal length: a point must land on the part of its epipolar line that
lies in front of both cameras, at the best of a range of focal lengths.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, Int

from scenemem import geometry
from scenemem.data.lens import Lens, own_pinhole, redraw

CLEAR = 3.5
"""Standard errors that count as evidence."""

EXPLAINED = 0.45
"""Right poses explain more than this of good matches, on average."""

_SIDE, _FEATURES, _FEWEST, _MOST = 256, 400, 10, 40
_WINDOW, _WINDOWS, _PAIRS_A_WINDOW = 10, 6, 20
_TOLERANCE = 0.012  # In longer sides of the image.
_FOCALS = 0.5 / np.tan(np.radians(np.arange(20, 125, 5)) / 2)
_STRETCHES = 1.0, 1.2, 1 / 1.2  # Games often have pixels that are not square.


class Matches(NamedTuple):
    views: Int[np.ndarray, "2 pair"]
    pair: Int[np.ndarray, " match"]
    points: Float[np.ndarray, "2 match 2"]
    """From the image's centre, in its longer sides."""
    focals: Float[np.ndarray, "2 match 2"] | None
    """In the same unit, where they are known."""

    @property
    def pairs(self) -> int:
        return self.views.shape[1]


class _Features(NamedTuple):
    points: Float[np.ndarray, "feature 2"]
    descriptors: Float[np.ndarray, "feature 128"]
    focal: tuple[float, float] | None


type Viewer = Callable[[int], tuple[np.ndarray, Lens | None]]
"""Gives a view's RGB pixels and its lens."""


def find_matches(view: Viewer, scenes: Sequence[range]) -> Matches:
    """Among a few dozen views, taken from these scenes in short runs at several strides."""
    windows = _windows(scenes)
    features = {index: _features(*view(index)) for index in sorted(set().union(*windows))}
    found: dict[tuple[int, int], np.ndarray] = {}
    for window in windows:
        shared = {(a, b): _shared(features[a], features[b]) for a, b in combinations(window, 2)}
        best = sorted(shared, key=lambda pair: -_worth(shared[pair]))
        best = best[: _PAIRS_A_WINDOW * len(window) // _WINDOW]
        found |= {pair: shared[pair] for pair in best if _worth(shared[pair])}
    views = np.array(list(found), np.int64).reshape(-1, 2).T
    pair = np.repeat(np.arange(len(found)), [points.shape[1] for points in found.values()])
    focals = None
    if found and all(each.focal for each in features.values()):
        focals = np.array([[features[index].focal for index in row] for row in views])[:, pair]
    return Matches(views, pair, np.concatenate([np.empty((2, 0, 2)), *found.values()], 1), focals)


def explained(
    matches: Matches, poses: Float[np.ndarray, "2 pair 4 4"]
) -> Float[np.ndarray, " pair"]:
    """From 0 to 1, at the focal length that suits these poses best."""
    motion = (geometry.invert(poses[1]) @ poses[0])[matches.pair, :3]
    counts = np.bincount(matches.pair)
    focals = [np.full((2, 1, 2), (f, f * stretch)) for f in _FOCALS for stretch in _STRETCHES]
    fits = [
        np.bincount(
            matches.pair, 1 / (1 + (_misses(matches.points, motion, focal) / _TOLERANCE) ** 2)
        )
        for focal in (focals if matches.focals is None else [matches.focals])
    ]
    return max((fit / counts for fit in fits), key=np.mean)


def is_convincing(fit: Float[np.ndarray, " pair"]) -> bool:
    """Enough to overrule poses as given. Repeating textures can fake a pair or two."""
    return bool(fit.mean() > EXPLAINED and (fit > 0.5).sum() >= 4)


def is_better(fit: Float[np.ndarray, " pair"], other: Float[np.ndarray, " pair"]) -> bool:
    """Clearly: on average, or by far in a few pairs while none says otherwise."""
    gain = fit - other
    unopposed = (gain > 0.4).sum() >= min(3, len(gain)) and gain.min() > -0.2
    return bool(unopposed or (errors_above_zero(gain) > CLEAR and gain.mean() > 0.02))


def errors_above_zero(samples: Float[np.ndarray, " sample"]) -> float:
    """Of their mean, in standard errors."""
    if len(samples) < 3:
        return 0.0
    return float(samples.mean() / (samples.std(ddof=1) + 1e-6) * len(samples) ** 0.5)


def _misses(points: np.ndarray, motion: np.ndarray, focals: np.ndarray) -> np.ndarray:
    """How far each second point is from where the first could be seen, at any depth."""
    first, second = points / focals
    far = motion[:, :, 0] * first[:, :1] + motion[:, :, 1] * first[:, 1:] + motion[:, :, 2]
    shift, ahead = motion[:, :, 3], np.maximum(far[:, 2:], 1e-3)
    offset = second - far[:, :2] / ahead
    way = shift[:, :2] * far[:, 2:] - far[:, :2] * shift[:, 2:]
    length = np.hypot(*way.T)[:, None] + 1e-30
    # A camera that backs away sees nothing beyond the place where it stood.
    limit = np.where(shift[:, 2:] > 0, length / (np.abs(shift[:, 2:]) * ahead + 1e-30), 10)
    along = np.clip((offset * way / length).sum(1, keepdims=True), 0, limit)
    return np.hypot(*((offset - along * way / length) * focals[1]).T) + (far[:, 2] <= 0)


def _windows(scenes: Sequence[range]) -> list[list[int]]:
    windows = []
    for number in range(_WINDOWS):
        scene = scenes[number * len(scenes) // _WINDOWS]
        if len(scene) <= 2 * _WINDOW:
            windows.append(list(scene))
            continue
        stride = min((1, 2, 8, 1, 4, 24)[number], len(scene) // _WINDOW)
        start = (len(scene) - stride * _WINDOW) * number // (_WINDOWS - 1)
        windows.append(list(scene[start::stride][:_WINDOW]))
    return [window for index, window in enumerate(windows) if window not in windows[:index]]


def _features(image: np.ndarray, lens: Lens | None) -> _Features:
    grey = cv2.cvtColor(np.ascontiguousarray(image), cv2.COLOR_RGB2GRAY)
    side = min(_SIDE, 2 * max(grey.shape))
    rows, columns = (max(1, round(each * side / max(grey.shape))) for each in grey.shape)
    own = lens or Lens.centred((len(grey), grey.shape[1]), side)
    pinhole = own_pinhole(own, (rows, columns))
    sift = cv2.SIFT.create(_FEATURES, contrastThreshold=0.01)
    keys, descriptors = sift.detectAndCompute(redraw(grey, own, pinhole), None)
    points = np.reshape([key.pt for key in keys], (-1, 2)) + 0.5 - (pinhole.cx, pinhole.cy)
    focal = (pinhole.fx / side, pinhole.fy / side) if lens else None
    return _Features(points / side, descriptors, focal)


def _shared(first: _Features, second: _Features) -> Float[np.ndarray, "2 match 2"]:
    """Unambiguous matches that moved, and that some one motion of the camera could explain."""
    none = np.empty((2, 0, 2))
    if min(len(first.points), len(second.points)) < _FEWEST:
        return none
    a, b = first.descriptors, second.descriptors
    squared = (a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T
    nearest, (best, runner_up) = squared.argmin(1), np.partition(squared, 1, axis=1)[:, :2].T
    sure = (squared.argmin(0)[nearest] == np.arange(len(a))) & (best < 0.75**2 * runner_up)
    points = np.unique(np.stack([first.points[sure], second.points[nearest[sure]]]), axis=1)
    points = points[:, np.hypot(*(points[0] - points[1]).T) > _TOLERANCE / 2]  # Not an overlay.
    if points.shape[1] < _FEWEST:
        return none
    pixels = points * _SIDE
    _, inliers = cv2.findFundamentalMat(pixels[0], pixels[1], cv2.FM_RANSAC, 2, 0.99, 200)
    return (
        none
        if inliers is None
        else points[:, inliers.ravel() > 0][:, :: 1 + len(inliers) // (2 * _MOST)]
    )


def _worth(points: Float[np.ndarray, "2 match 2"]) -> float:
    """Many matches that moved far say most."""
    if points.shape[1] < _FEWEST:
        return 0.0
    moved = np.median(np.hypot(*(points[0] - points[1]).T))
    return float(min(points.shape[1], _MOST) ** 2 * min(moved, 0.2))
