"""Decode pictures, and bring them to one size and one camera without bending the geometry."""

import io
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageOps

from scenemem.data.importers.capture import Picture
from scenemem.data.importers.lens import Lens, redraw, shortest_focal
from scenemem.views import MAX_SIDE

_DEFAULT_SIDE, _LARGEST_KEPT, _MULTIPLE = 64, 128, 16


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

    def __call__(self, picture: Picture, lens: Lens | None) -> UInt8[np.ndarray, "height width 3"]:
        if isinstance(picture, np.ndarray) and picture.shape == (*self.size, 3) and not lens:
            return picture
        try:
            image = decode(picture, lens)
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


def decode(picture: Picture, lens: Lens | None = None) -> Image.Image:
    """RGB, with anything transparent over white.

    Poses are nearly always for the pixels as stored, so the EXIF orientation is used only when
    the intrinsics are for the turned image.
    """
    try:
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            if isinstance(picture, np.ndarray):
                image = Image.fromarray(picture)
            else:
                image = Image.open(io.BytesIO(picture) if isinstance(picture, bytes) else picture)
            image.load()
    except (OSError, SyntaxError, Image.DecompressionBombError, Warning) as error:
        name = f"{picture.name}: " if isinstance(picture, Path) else ""
        raise ValueError(f"{name}an image is cut, damaged or too large ({error})") from error
    if lens and (image.width > image.height) != (lens.width > lens.height):
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        raise ValueError("an image has one channel of more than 8 bits; is it a depth map?")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
