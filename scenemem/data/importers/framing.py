"""Bring pictures to one size and to pinhole cameras, without bending their geometry."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from scenemem.data import lens as lenses
from scenemem.data.importers import pictures
from scenemem.data.importers.capture import Capture
from scenemem.data.importers.pictures import DepthMap, Stored, fetch
from scenemem.data.lens import Lens, Size
from scenemem.frames import Frames

_MOST_THREADS, _MOST_VIEWS, _PIXELS_AT_ONCE = 4, 256, 2**23
_SMALL = 128 * 128


class Framing:
    """The first capture's first picture sets the shape.

    Each view keeps its own camera, at up to `longest` pixels a side. For `training`, all get the
    widest centred pinhole that all can fill, with a shorter side of `side`.
    """

    def __init__(
        self, captures: Sequence[Capture], longest: int, training: bool, side: int | None
    ) -> None:
        first = captures[0]
        sample = first.pictures[0]
        height, width, _ = pictures.decode(sample, first.lenses[0] if first.lenses else None).shape
        shrink = min(1, longest / max(height, width))
        self.size: Size = max(1, round(height * shrink)), max(1, round(width * shrink))
        self._shared, self._nominal = None, Lens.centred((height, width), width)
        if training:
            self.size = lenses.training_size((height, width), side)
            known = {lens for capture in captures for lens in capture.lenses or ()}
            pinholes = [lenses.centred_pinhole(lens, self.size) for lens in known]
            self._shared = max(pinholes, key=lambda pinhole: pinhole.fx, default=None)
        self._at_once = int(
            np.clip(_PIXELS_AT_ONCE // (height * width), _MOST_THREADS, _MOST_VIEWS)
        )
        # Pillow and OpenCV release the interpreter's lock, which pays unless their work is slight.
        slight = height * width <= _SMALL and not (
            isinstance(sample, Path) and sample.suffix == ".png"
        )
        self._threads = 1 if slight else min(os.cpu_count() or 1, _MOST_THREADS)

    def parts(self, capture: Capture) -> Iterator[Frames]:
        for start in range(0, len(capture.poses), self._at_once):
            yield self._part(capture, range(start, min(start + self._at_once, len(capture.poses))))

    def _part(self, capture: Capture, views: range) -> Frames:
        shape = len(views), *self.size
        images = np.empty((*shape, 3), np.uint8)
        intrinsics = np.empty((len(views), 4))
        depth = np.zeros(shape, np.float32) if capture.depth else None
        mask = np.ones(shape, bool) if capture.masks else None
        stored = [fetch(capture.pictures[view]) for view in views]
        depths = [capture.depth[view] if capture.depth else None for view in views]
        depths = [each and each._replace(picture=fetch(each.picture)) for each in depths]

        def fill(first: int) -> None:
            for row in range(first, len(views), self._threads):
                own = capture.lenses[views[row]] if capture.lenses else None
                lens = own or self._nominal
                pinhole = (own and self._shared) or lenses.own_pinhole(lens, self.size)
                images[row] = self._colour(stored[row], own, pinhole)
                intrinsics[row] = pinhole.intrinsics
                if depth is not None and (source := depths[row]):
                    depth[row] = _depth(source, lens, pinhole)
                if mask is not None and capture.masks:
                    mask[row] = _mask(capture.masks[views[row]], lens, pinhole)

        with ThreadPoolExecutor(self._threads) as pool:
            list((pool.map if self._threads > 1 else map)(fill, range(self._threads)))
        poses = capture.poses[views.start : views.stop]
        return Frames(images, poses, intrinsics if capture.lenses else None, depth, mask)

    def _colour(self, picture: Stored, lens: Lens | None, pinhole: Lens) -> np.ndarray:
        image = pictures.decode(picture, lens)
        height, width, _ = image.shape
        if not lens and (height, width) == self.size == self._nominal.size:
            return image
        with pictures.named(picture):
            if not (lens or self._nominal.has_shape((height, width))):
                raise ValueError(
                    f"it is {width}x{height}, another shape than the first image, "
                    "so it cannot be from the same camera"
                )
            return lenses.redraw(np.ascontiguousarray(image), lens or self._nominal, pinhole)


def _depth(depth: DepthMap, lens: Lens, pinhole: Lens) -> np.ndarray:
    with pictures.named(depth.picture):
        return lenses.redraw(pictures.decode_depth(depth), depth.lens or lens, pinhole, blend=False)


def _mask(picture: pictures.Picture | None, lens: Lens, pinhole: Lens) -> np.ndarray | bool:
    if picture is None:
        return True
    with pictures.named(picture):
        mask = lenses.redraw(pictures.decode_mask(picture), lens, pinhole, blend=False) > 0
        if not mask.any():
            raise ValueError("a mask leaves nothing of its image; it must be white on the scene")
    return mask
