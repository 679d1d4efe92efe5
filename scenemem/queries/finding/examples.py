"""What is looked for: a thing's appearance, or a vector of the features that were written."""

from abc import ABC, abstractmethod
from functools import lru_cache
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

from scenemem.kept.view import Plane, Rgba, View, resized, to_rgba
from scenemem.queries.finding import colours
from scenemem.queries.finding.blobs import (
    AROUND,
    CUT,
    MATCH,
    OUTLINE,
    PIXELS,
    Blobs,
    find_blobs,
    outline,
)
from scenemem.queries.finding.foreground import bulk, foreground

_SIDE = 64  # A larger picture is shrunk to this.
_OUTLINE_SPREAD = np.array([0.18, 0.1, 0.08, 0.06])  # How much each moment varies with the view.
_OTHER_OUTLINE, _HIDDEN_OUTLINE = 0.3, 0.5
_RAGGED = 0.94  # An ellipse has a fullness of 1, and a rectangle 0.95.
_REMEMBERED = 128  # Examples whose work is kept.


class Example(ABC):
    def __init__(self) -> None:
        self._blobs = WeakKeyDictionary[View, tuple[Plane, Blobs | None]]()

    def blobs(self, view: View) -> Blobs | None:
        """None if the view cannot tell. A view is searched again only once its depth changes."""
        known = self._blobs.get(view)
        if known is None or known[0] is not view.nearness:
            known = self._blobs[view] = view.nearness, self._search(view)
        return known[1]

    @abstractmethod
    def _search(self, view: View) -> Blobs | None:
        """With `MATCH` as the final say on each blob."""


class Appearance(Example):
    """A thing's colours, in their proportions, and its outline."""

    def __init__(
        self, image: UInt8[np.ndarray, "h w 3"], mask: Bool[np.ndarray, "h w"] | None
    ) -> None:
        super().__init__()
        shrink = min(1, _SIDE / max(image.shape[:2]))
        size = tuple(max(1, round(side * shrink)) for side in image.shape[:2])
        rgba = to_rgba(resized(image, size))
        tones = colours.tones(rgba.reshape(-1, 4)).reshape(*size, 3)
        if mask is None:
            mask = foreground(tones)
        else:
            share = resized(mask.astype(np.float32), size)
            mask = share >= share.max() / 2
        self.mask = mask
        # The rim's pixels are blends with the background.
        core = cv2.erode(mask.astype(np.uint8), np.ones((2, 2), np.uint8)) > 0
        self.palette, self.shares = colours.palette(tones[core if core.sum() > 16 else mask])
        self.outlines = None if mask.all() else self._outlines(rgba, mask)

    def _outlines(self, rgba: Rgba, mask: Bool[np.ndarray, "h w"]) -> Float[np.ndarray, "way 4"]:
        """A ragged thing's extent is in doubt, so it also has its bulk's outline, and that of
        the blob that a search of its own picture gives."""
        parts, (*_, fullness) = [mask], outline(*np.nonzero(mask))
        if fullness < _RAGGED:
            alike = colours.likeness(rgba, self.palette)[0]
            labels = find_blobs(alike * mask, alike, alike, fewest=1)[1]
            parts += [bulk(mask), labels == np.bincount(labels[labels >= 0], minlength=1).argmax()]
        return np.array([outline(*np.nonzero(part)) for part in parts if part.any()])

    def _search(self, view: View) -> Blobs:
        alike, which = colours.likeness(view.image, self.palette)
        alike[view.image[..., 3] < 128] = np.nan
        blobs, labels = find_blobs(alike, view.nearness, view.confidence, fewest=3)
        if not len(blobs):
            return blobs
        kinds, inside = len(self.palette), labels >= 0
        counts = np.bincount(labels[inside] * kinds + which[inside], minlength=len(blobs) * kinds)
        shares = counts.reshape(-1, kinds) / blobs[:, PIXELS, None]
        blobs[:, MATCH] *= np.sqrt(shares * self.shares).sum(1)
        # A scrap of a larger surface has more of its colours around it.
        blobs[:, MATCH] *= 1 - (blobs[:, AROUND] - 0.15).clip(0)
        if self.outlines is not None:
            spread = _OUTLINE_SPREAD * np.sqrt(1 + 20 / blobs[:, PIXELS, None])
            apart = np.square((blobs[:, OUTLINE:] - self.outlines[:, None]) / spread).sum(2).min(0)
            fit = _OTHER_OUTLINE + (1 - _OTHER_OUTLINE) / (1 + (apart / 4) ** 2)
            blobs[:, MATCH] *= np.where(blobs[:, CUT] > 0, _HIDDEN_OUTLINE, fit)
        return blobs


class FeatureVector(Example):
    """A patch is as like it as the cosine between their features."""

    def __init__(self, vector: Float[np.ndarray, " channel"]) -> None:
        super().__init__()
        self.direction = (vector / np.linalg.norm(vector)).astype(np.float32)

    def _search(self, view: View) -> Blobs | None:
        if view.features is None:
            return None
        cosines = view.features.astype(np.float32) @ self.direction
        cosines[resized(view.image, cosines.shape)[..., 3] < 128] = np.nan
        return find_blobs(cosines, view.nearness, view.confidence, fewest=1)[0]


def example_of(given: np.ndarray, mask: np.ndarray | None) -> Example:
    """From a checked picture or vector. The same one gives the same object, with its work."""
    shown = None if mask is None else mask.tobytes()
    return _example(given.tobytes(), given.shape, given.dtype, shown)


@lru_cache(_REMEMBERED)
def _example(data: bytes, shape: tuple[int, ...], dtype: np.dtype, mask: bytes | None) -> Example:
    given = np.frombuffer(data, dtype).reshape(shape)
    if given.ndim == 1:
        return FeatureVector(given.astype(np.float64))
    return Appearance(given, None if mask is None else np.frombuffer(mask, bool).reshape(shape[:2]))
