"""Quick views of a memory, cut from panoramas that are rendered once on a lattice of places."""

import math
from functools import lru_cache

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from scenemem.geometry import GroundPoses
from scenemem.integrations.memory_env.ground import Ground
from scenemem.kept.view import Lens, Size
from scenemem.remember import Memory

_FEWEST_HEADINGS = 8  # With fewer, a view's top and bottom would lack more than 8% of its height.


class Panoramas:
    """A camera that only turns sees the same rays, so a few renders give every heading.

    Those least recently used are dropped past `max_bytes`.
    """

    def __init__(
        self,
        memory: Memory,
        lens: Lens,
        size: Size,
        ground: Ground,
        spacing: float,
        max_bytes: float,
    ) -> None:
        self._memory, self._size, self._ground, self._spacing = memory, size, ground, spacing
        height, width = size
        self._focal, _, self._middle, self._horizon = lens * (width, height, width, height)
        self._rightward = np.arctan((np.arange(width) + 0.5 - self._middle) / self._focal)
        self._downward = (np.arange(height)[:, None] + 0.5 - self._horizon).astype(np.float32)
        narrower_half = min(-self._rightward[0], self._rightward[-1])
        self._headings = max(_FEWEST_HEADINGS, math.ceil(math.pi / narrower_half))
        self._at = lru_cache(int(max_bytes / (self._headings * height * width * 3)))(self._render)

    def __call__(self, poses: GroundPoses) -> UInt8[np.ndarray, "view height width 3"]:
        """From the lattice's nearest places, and at the poses' own headings."""
        images = np.empty((len(poses), *self._size, 3), np.uint8)
        places = np.round(poses[:, :2] / self._spacing).astype(np.int64).tolist()
        for image, place, xs, ys in zip(images, places, *self._sources(poses[:, 2]), strict=True):
            cv2.remap(self._at(*place), xs, ys, cv2.INTER_LINEAR, image, cv2.BORDER_REPLICATE)
        return images

    def _sources(
        self, yaws: Float[np.ndarray, " view"]
    ) -> Float[np.ndarray, "xy view height width"]:
        """Where each pixel lies in a panorama: in the render that faces its column most nearly."""
        apart, bearings = math.tau / self._headings, yaws[:, None] - self._rightward
        nearest = np.round(bearings / apart)
        rightward = nearest * apart - bearings
        columns = nearest % self._headings * self._size[1] + self._middle - 0.5
        stretch = (np.cos(self._rightward) / np.cos(rightward)).astype(np.float32)
        sources = np.empty((2, len(yaws), *self._size), np.float32)
        sources[0] = (columns + self._focal * np.tan(rightward))[:, None]
        sources[1] = self._downward * stretch[:, None] + float(self._horizon - 0.5)
        return sources

    def _render(self, x: int, y: int) -> UInt8[np.ndarray, "height side_by_side 3"]:
        """A place too near a wall is moved out to where a body would stand."""
        (place,) = self._ground.moved(self._spacing * np.array([[x, y]]), np.zeros((1, 2)))
        poses = np.array([[*place, math.tau * n / self._headings] for n in range(self._headings)])
        return np.hstack(list(self._memory.render(poses, size=self._size)))
