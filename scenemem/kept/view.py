"""One kept view, and the resolution at which the networks work on it."""

from dataclasses import dataclass

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

from scenemem.geometry import Poses

type Size = tuple[int, int]
type Lens = Float[np.ndarray, "*view 4"]
type Plane = Float[np.ndarray, "row column"]
type Rgba = UInt8[np.ndarray, "height width 4"]
"""Alpha is 0 on overlays."""

WORKING_PIXELS = 160 * 120
_FEATURE_NUMBERS = 2**19  # Of one view: 1 MiB.


@dataclass(eq=False)
class View:
    pose: Poses
    lens: Lens
    image: Rgba
    """At the working size."""
    nearness: Plane
    confidence: Plane
    rank: int = 0
    """Orders views, so that no result depends on where they are stored."""
    original: Rgba | None = None
    """The image as it was written, if that was another size."""
    sensed: Plane | None = None
    """Nearness from a depth sensor; NaN where it gave none."""
    calibrated: bool = True
    """Whether the lens was given, or else is the memory's estimate."""
    strength: float = 1.0
    """Falls as newer views fade this one."""
    due: float = 0.0
    """How much of its doubtful depth newer views could settle."""
    time: int = 0
    """How many frames its scene had taken before it."""
    features: Float[np.ndarray, "row column channel"] | None = None
    """The user's, as float16 vectors of length 1 or 0."""

    @property
    def sharpest(self) -> Rgba:
        return self.image if self.original is None else self.original

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in vars(self).values() if isinstance(part, np.ndarray))


def working_size(size: Size) -> Size:
    """About the same shape, with no more than `WORKING_PIXELS`, in whole 4x4 patches."""
    shrink = min(1.0, (WORKING_PIXELS / (size[0] * size[1])) ** 0.5)
    height, width = (4 * max(4, round(side * shrink / 4)) for side in size)
    return height, width


def halved(size: tuple[int, ...]) -> Size:
    return size[0] // 2, size[1] // 2


def resized(image: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    if image.shape[:2] == tuple(size):
        return image
    shrinks = size[0] <= image.shape[0] and size[1] <= image.shape[1]
    return cv2.resize(
        image, (size[1], size[0]), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
    )


def to_rgba(
    image: UInt8[np.ndarray, "height width 3"], mask: Bool[np.ndarray, "height width"] | None = None
) -> Rgba:
    """An overlay takes the scene's mean colour, so that nothing of it can reach a result."""
    rgba = cv2.cvtColor(np.ascontiguousarray(image), cv2.COLOR_RGB2RGBA)
    if mask is not None:
        rgba[~mask] = (*image[mask].mean(0).round(), 0)
    return rgba


def to_kept_features(
    features: Float[np.ndarray, "row column channel"], size: tuple[int, ...]
) -> Float[np.ndarray, "rows columns channel"]:
    """Only directions count. Maps are thinned to no more than `size`, and further if they are wide.
    Each patch takes the vector at its centre, since a mean of two labels is neither."""
    rows, columns = np.minimum(features.shape[:2], size)
    shrink = min(1.0, (_FEATURE_NUMBERS / (rows * columns * features.shape[2])) ** 0.5)
    counts = max(1, int(rows * shrink)), max(1, int(columns * shrink))
    y, x = (
        ((np.arange(count) + 0.5) * side / count).astype(int)
        for count, side in zip(counts, features.shape, strict=False)
    )
    thinned = features[np.ix_(y, x)].astype(np.float64)
    lengths = np.linalg.norm(thinned, axis=2, keepdims=True)
    return (thinned / np.where(lengths > 0, lengths, 1)).astype(np.float16)


def to_lens(intrinsics: Float[np.ndarray, "*view 4"], size: tuple[int, ...]) -> Lens:
    return intrinsics / (size[1], size[0], size[1], size[0])


def to_intrinsics(lens: Lens, size: tuple[int, ...]) -> Float[np.ndarray, "*view 4"]:
    return lens * (size[1], size[0], size[1], size[0])


def sensed_nearness(depth: Plane, size: Size) -> Plane:
    """A sensor's depth at a coarser size. Pixels on an edge take one side, not the mean of both."""
    known = (depth > 0).astype(np.float32)
    nearness = known / np.maximum(depth, 1e-20, dtype=np.float32)
    share, mean = resized(known, size), resized(nearness, size)
    mean = mean / np.maximum(share, 1e-6)
    centre = cv2.resize(nearness, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    on_edge = (np.abs(mean - centre) > 0.1 * mean) & (share > 0.99)
    return np.where(share > 0.3, np.where(on_edge, centre, mean), np.float32(np.nan))
