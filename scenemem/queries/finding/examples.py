"""What is looked for: a thing's appearance, or a vector of the features that were written."""

from abc import ABC, abstractmethod
from functools import lru_cache
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8
from scipy.spatial.distance import cdist

from scenemem.kept.view import Plane, View, resized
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

_SIDE = 64  # A larger picture is shrunk to this.
_STANDS_OUT = 1.5  # In tones: with less between its middle and its rim, a picture is all thing.
_OUTLINE_SPREAD = np.array([0.22, 0.16, 0.12, 0.07])  # How much each moment varies with the view.
_OTHER_OUTLINE, _HIDDEN_OUTLINE = 0.3, 0.5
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
        tones = colours.tones(resized(image, size).reshape(-1, 3).copy()).reshape(*size, 3)
        if mask is None:
            mask = _foreground(tones)
        else:
            share = resized(mask.astype(np.float32), size)
            mask = share >= share.max() / 2
        self.mask = mask
        # The rim's pixels are blends with the background.
        core = cv2.erode(mask.astype(np.uint8), np.ones((2, 2), np.uint8)) > 0
        self.palette, self.shares = colours.palette(tones[core if core.sum() > 16 else mask])
        self.outline = None if mask.all() else np.array(outline(*np.nonzero(mask)))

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
        if self.outline is not None:
            spread = _OUTLINE_SPREAD * np.sqrt(1 + 20 / blobs[:, PIXELS, None])
            apart = np.square((blobs[:, OUTLINE:] - self.outline) / spread).sum(1)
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


def _foreground(tones: Float[np.ndarray, "h w 3"]) -> Bool[np.ndarray, "h w"]:
    """The patch near the middle whose colours are least like those around the picture's rim."""
    height, width = tones.shape[:2]
    rim = np.ones((height, width), bool)
    rim[1:-1, 1:-1] = False
    few = int(0.03 * rim.sum())  # The thing may touch the rim here and there.
    apart = np.partition(cdist(tones.reshape(-1, 3), tones[rim]), few)[:, few]
    novelty = apart.reshape(height, width).astype(np.float32)
    y, x = ((np.indices((height, width)).T + 0.5) / (height, width) - 0.5).T
    central = np.exp(-(x**2 + y**2) / (2 * 0.2**2))
    smooth = cv2.blur(novelty, (3, 3))
    peak = smooth.ravel()[(smooth * central).argmax()]
    if peak < _STANDS_OUT:
        return np.ones_like(rim)
    labels = cv2.connectedComponents((novelty > 0.45 * peak).astype(np.uint8))[1]
    worth = np.bincount(labels.ravel(), (novelty * central).ravel())
    return labels == 1 + worth[1:].argmax()
