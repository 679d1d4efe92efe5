"""Finds a camera's lens from features matched between views whose poses are known."""

from collections import deque
from typing import Any

import cv2
import numpy as np
from jaxtyping import Float

from scenemem import geometry
from scenemem.geometry import Poses
from scenemem.kept.view import Lens, Size, View

_USUAL_FOCAL = 0.75  # As a share of the image's longer side: 67 degrees.
_TURN = np.radians(2)  # Cameras that only slide say nothing about their focal length.
_ENOUGH_PAIRS, _MATCHES_A_PAIR, _MOST_TRIES = 64, 40, 300
_MOVED = 0.015  # A lens that changes by less is left as it is.
_PRIOR = np.array([1.5, 0.15, 0.01, 0.01])  # Deviations of the four parameters.
_PIXEL = 0.004  # A match's error, as a share of the longer side.


class LensFinder:
    """`parameters` are the log focal length over the usual one, the log of the pixels' aspect,
    and the centre's two offsets."""

    def __init__(self) -> None:
        self.parameters = np.zeros(4)
        self.tries = 0
        self._recent: deque[tuple[Poses, np.ndarray, np.ndarray]] = deque(maxlen=3)
        self._pairs: list[Float[np.ndarray, "match 16"]] = []
        self.fitted = 0
        """How many pairs of views the parameters rest on."""

    @property
    def doubt(self) -> float:
        """Roughly the focal length's deviation, as a share of it."""
        return 0.3 / (1 + self.fitted) ** 0.6

    def lens(self, size: Size) -> Lens:
        focal, aspect, across, down = self.parameters
        pixels = _USUAL_FOCAL * max(size) * np.exp(focal)
        return np.array(
            [pixels / size[1], pixels * np.exp(aspect) / size[0], 0.5 + across, 0.5 + down]
        )

    def learns_from(self, view: View) -> bool:
        """Returns whether the lens has changed."""
        if self.tries >= _MOST_TRIES:
            return False
        # While the camera keeps its heading, an occasional view is enough to match the next turn.
        if self._recent and _angle(self._recent[-1][0], view.pose) < _TURN and view.rank % 4:
            return False
        self.tries += 1
        points, descriptors = _features(view)
        for pose, earlier, theirs in self._recent:
            if (
                _angle(pose, view.pose) >= _TURN
                and len(found := _matches(theirs, descriptors)) >= 6
            ):
                motion = (geometry.invert(view.pose) @ pose)[:3].ravel()
                columns = (
                    earlier[found[:, 0]],
                    points[found[:, 1]],
                    np.tile(motion, (len(found), 1)),
                )
                self._pairs.append(np.hstack(columns))
        self._recent.append((view.pose, points, descriptors))
        if len(self._pairs) < max(2 * self.fitted, 1):
            return False
        self.fitted = len(self._pairs)
        if self.fitted >= _ENOUGH_PAIRS:
            self.tries = _MOST_TRIES
        found = _fit(np.vstack(self._pairs), view.sharpest.shape[:2])
        changed = np.abs(found - self.parameters).max() > _MOVED / (1 + self.fitted / 32)
        self.parameters = found if changed else self.parameters
        return bool(changed)


def _angle(first: Poses, second: Poses) -> float:
    return float(np.arccos(np.clip((np.vdot(first[:3, :3], second[:3, :3]) - 1) / 2, -1, 1)))


def _features(view: View) -> tuple[Float[np.ndarray, "point 2"], np.ndarray]:
    grey = cv2.normalize(
        cv2.cvtColor(view.image, cv2.COLOR_RGBA2GRAY), None, 0, 255, cv2.NORM_MINMAX
    )  # type: ignore[call-overload]
    shown = cv2.erode(view.image[..., 3] // 255, np.ones((5, 5), np.uint8))
    finder = cv2.SIFT.create(200, 3, 0.015, 10, 1.4, True)
    points, descriptors = finder.detectAndCompute(grey, shown)
    places = (np.array([point.pt for point in points]).reshape(-1, 2) + 0.5) / grey.shape[::-1]
    return places, np.zeros((0, 128), np.float32) if descriptors is None else descriptors


def _matches(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pairs of features that are far more like each other than like any other, best first."""
    if min(len(first), len(second)) < 2:
        return np.zeros((0, 2), int)
    ranked = sorted(
        (a.distance / (b.distance + 1e-6), a.queryIdx, a.trainIdx)
        for a, b in cv2.BFMatcher().knnMatch(first, second, k=2)
    )
    return np.array([(i, j) for ratio, i, j in ranked[:_MATCHES_A_PAIR] if ratio < 0.75]).reshape(
        -1, 2
    )


def _fit(matches: Float[np.ndarray, "match 16"], size: Size) -> Float[np.ndarray, "4"]:
    from scipy.optimize import least_squares  # Slow to import, and most cameras are known.

    sides = np.array(size[::-1]) / max(size)
    motions = matches[:, 4:].reshape(-1, 3, 4)

    def errors(parameters: Any) -> Float[np.ndarray, " match"]:
        """In deviations, from where each point would land at the depth that suits it best."""
        focal = _USUAL_FOCAL * np.exp([parameters[0], parameters[0] + parameters[1]])
        first, second = (
            (part - 0.5 - parameters[2:]) * sides / focal
            for part in (matches[:, :2], matches[:, 2:4])
        )
        turned = np.einsum("mij,mj->mi", motions[..., :2], first) + motions[..., 2]
        miss = turned[:, :2] - second * turned[:, 2:]
        slide = motions[:, :2, 3] - second * motions[:, 2:, 3]
        nearness = (-(miss * slide).sum(1) / (np.square(slide).sum(1) + 1e-30)).clip(0)[:, None]
        depth = (turned[:, 2:] + nearness * motions[:, 2:, 3]).clip(0.3, 2)
        return np.hypot(*((miss + nearness * slide) / depth * focal).T) / _PIXEL

    def residuals(parameters: Any) -> np.ndarray:
        # A wrong match costs the same however wrong it is.
        error = errors(parameters)
        return np.concatenate([2 * error / np.sqrt(4 + error**2), 2 * parameters / _PRIOR])

    starts = np.outer(np.linspace(-1.2, 1.6, 57), [1, 0, 0, 0])
    start = min(starts, key=lambda start: np.square(residuals(start)).sum())
    return least_squares(residuals, start, x_scale=0.01, max_nfev=30, ftol=1e-4).x
