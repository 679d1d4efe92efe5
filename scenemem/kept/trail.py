"""Where a scene's cameras have been, and which way they say is up."""

import numpy as np
from jaxtyping import Float

from scenemem.geometry import Poses

_AXES = np.concatenate([np.eye(3)[::-1], -np.eye(3)[::-1]])
_SLACK = 0.05  # Radians of roll by which a coordinate axis may fit worse, and still be taken.


class Trail:
    _points: Float[np.ndarray, "room 3"]
    _low: Float[np.ndarray, "3"]
    _high: Float[np.ndarray, "3"]

    def __init__(self) -> None:
        self.last = np.zeros(3)
        """The position of the last camera written."""
        self.moments = np.zeros((4, 3))
        """Sums over cameras: of their right axes' outer products, then of their own up."""
        self._forget()

    @property
    def points(self) -> Float[np.ndarray, "point 3"]:
        """One in each half cell that a camera has been in."""
        return self._points[: len(self._cells)]

    def add(self, pose: Poses, spacing: float) -> bool:
        """Returns whether the camera is somewhere new."""
        self.last, count = pose[:3, 3].copy(), len(self._cells)
        self.moments[:3] += np.outer(pose[:3, 0], pose[:3, 0])
        self.moments[3] -= pose[:3, 1]
        self.extend(self.last[None], spacing)
        return len(self._cells) > count

    def extend(self, points: Float[np.ndarray, "point 3"], spacing: float) -> None:
        cells = np.floor(points / (spacing / 2)).astype(np.int64).tolist()
        for cell, point in zip(map(tuple, cells), points, strict=True):
            if cell not in self._cells:
                if len(self._cells) == len(self._points):
                    self._points = np.concatenate([self._points, self._points])
                self._points[len(self._cells)] = point
                self._cells.add(cell)
                self._low, self._high = np.minimum(self._low, point), np.maximum(self._high, point)

    def extent(self, direction: Float[np.ndarray, "3"]) -> float:
        """No two points are further apart than this along a unit vector."""
        return float(np.abs(direction) @ (self._high - self._low))

    def respace(self, spacing: float) -> None:
        points = self.points
        self._forget()
        self.extend(points, spacing)

    def up(self) -> Float[np.ndarray, "3"]:
        """Cameras pitch freely but hardly roll, so up lies across their right axes."""
        count = np.trace(self.moments[:3])
        if not count or not self.moments[3].any():
            return _AXES[0]
        rights, own = self.moments[:3] / count, self.moments[3] / np.linalg.norm(self.moments[3])
        # The cameras' own up settles what their headings leave open.
        best = np.linalg.solve(rights + 0.003 * np.eye(3), own)
        best /= np.linalg.norm(best)
        roll = np.sqrt(np.einsum("ai,ij,aj->a", _AXES, rights, _AXES).clip(0))
        fits = roll < np.sqrt(max(best @ rights @ best, 0)) + _SLACK
        likeness = np.where(fits, _AXES @ own, -1)
        return _AXES[likeness.argmax()] if likeness.max() > 0.5 else best

    def _forget(self) -> None:
        self._points = np.zeros((8, 3))
        self._cells: set[tuple[int, ...]] = set()
        self._low = np.full(3, np.inf)
        self._high = np.full(3, -np.inf)
