"""Decode pictures, and bring them to one size and one camera without bending the geometry."""

import io
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageOps
from simplejpeg import decode_jpeg, decode_jpeg_header

from scenemem.data.importers.capture import Picture
from scenemem.data.importers.lens import Lens, redraw, shortest_focal
from scenemem.frames import MAX_SIDE, Pixels

MAX_PIXELS = 80_000_000

_DEFAULT_SIDE, _LARGEST_KEPT, _MULTIPLE = 64, 128, 16
_MOST_THREADS = 4


class Framing:
    """The first picture sets the shape. With lenses, all get the widest view that all can fill."""

    def __init__(self, first: Picture, side: int | None, lenses: Iterable[Lens]) -> None:
        lenses = list(dict.fromkeys(lenses))
        width, height = decode(first, lenses[0] if lenses else None).size
        self._aspect, self.size = width / height, (height, width)
        if side or width % _MULTIPLE or height % _MULTIPLE or max(self.size) > _LARGEST_KEPT:
            scale = (side or _DEFAULT_SIDE) / min(self.size) + 1e-9
            rows, columns = (int(each * scale) // _MULTIPLE * _MULTIPLE for each in self.size)
            self.size = min(rows, MAX_SIDE), min(columns, MAX_SIDE)
        self.focal = max((shortest_focal(lens, self.size) for lens in lenses), default=None)
        ready = not lenses and self.size == (height, width)
        quick = ready and isinstance(_small_jpeg(first), np.ndarray)
        self._threads = 1 if quick else min(os.cpu_count() or 1, _MOST_THREADS)

    def __call__(self, pictures: Sequence[Picture], lenses: Sequence[Lens | None]) -> Pixels:
        """Pillow releases the interpreter's lock, so its work is shared among threads."""
        framed = np.empty((len(pictures), *self.size, 3), np.uint8)

        def fill(first: int) -> None:
            for index in range(first, len(pictures), self._threads):
                framed[index] = self._frame(pictures[index], lenses[index])

        with ThreadPoolExecutor(self._threads) as pool:
            list((pool.map if self._threads > 1 else map)(fill, range(self._threads)))
        return framed

    def _frame(self, picture: Picture, lens: Lens | None) -> UInt8[np.ndarray, "height width 3"]:
        pixels = picture if lens else _small_jpeg(picture)
        if isinstance(pixels, np.ndarray) and pixels.shape == (*self.size, 3) and not lens:
            return pixels
        try:
            image = decode(pixels, lens)
            if lens and self.focal:
                return redraw(image, lens, self.size, self.focal)
            if abs(image.width / image.height / self._aspect - 1) > 0.01:
                raise ValueError(
                    f"it is {image.width}x{image.height}, another shape than the first image, "
                    "so it cannot be from the same camera"
                )
        except ValueError as error:
            name = f"{picture.name}: " if isinstance(picture, Path) else ""
            raise ValueError(f"{name}{str(error).removeprefix(name)}") from error
        if image.size != self.size[::-1]:
            image = ImageOps.fit(image, self.size[::-1], Image.Resampling.LANCZOS)
        return np.asarray(image)


def _small_jpeg(picture: Picture) -> Picture:
    """Decoded, if it is a sound one: Pillow would spend longer on its header than on its pixels."""
    data = picture
    if isinstance(picture, Path) and picture.suffix.lower() in (".jpg", ".jpeg"):
        data = picture.read_bytes()
    if isinstance(data, bytes):
        with suppress(ValueError):
            *size, colours, _ = decode_jpeg_header(data)
            if max(size) <= _LARGEST_KEPT and colours == "YCbCr":
                return decode_jpeg(data)
    return picture


def decode(picture: Picture, lens: Lens | None = None) -> Image.Image:
    """RGB, with anything transparent over white.

    Poses are nearly always for the pixels as stored, so the EXIF orientation is used only when
    the intrinsics are for the turned image.
    """
    try:
        if isinstance(picture, np.ndarray):
            image = Image.fromarray(picture)
        else:
            image = Image.open(io.BytesIO(picture) if isinstance(picture, bytes) else picture)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError(f"the limit is {MAX_PIXELS:,} pixels")
        image.load()
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        name = f"{picture.name}: " if isinstance(picture, Path) else ""
        raise ValueError(f"{name}an image is cut, damaged or too large ({error})") from error
    if lens and (image.width > image.height) != (lens.width > lens.height):
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        raise ValueError("an image has one channel of more than 8 bits; is it a depth map?")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
