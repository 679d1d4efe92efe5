"""Decode colour images, depth maps and masks."""

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageOps
from simplejpeg import decode_jpeg, decode_jpeg_header

from scenemem.data.lens import Lens

MAX_PIXELS = 80_000_000

type Stored = np.ndarray | bytes | Path
"""Pixels, an encoded image, or a file."""
type Picture = Stored | Callable[[], np.ndarray | bytes]
"""A call reads from a video or a bag, which is quick only in order and in one thread."""

_SMALL = 128


class DepthMap(NamedTuple):
    picture: Picture
    per_unit: float = 1000
    """How many of an integer image's steps make one unit of the poses. Floats are in that unit."""
    lens: Lens | None = None
    """If it is not the colour image's."""
    confidence: Picture | None = None
    """Zero where the depth is unknown."""
    sky: float = np.inf
    """The depth from which on there is nothing."""


def depth_maps(paths: Iterable[Path | None], **settings: Any) -> list[DepthMap | None]:
    return [DepthMap(path, **settings) if path else None for path in paths]


def fetch(picture: Picture) -> Stored:
    return picture() if callable(picture) else picture


def decode(picture: Picture, lens: Lens | None = None) -> UInt8[np.ndarray, "height width 3"]:
    """RGB, with anything transparent over white.

    Poses are nearly always for the pixels as stored, so the EXIF orientation is used only when
    the intrinsics are for the turned image.
    """
    stored = fetch(picture)
    quick = stored if lens and not isinstance(stored, np.ndarray) else _small_jpeg(stored)
    if isinstance(quick, np.ndarray) and quick.shape[2:] == (3,):
        return quick
    with named(stored):
        image = _open(stored)
        if lens and (image.width > image.height) != (lens.width > lens.height):
            image = ImageOps.exif_transpose(image)
        if image.mode.startswith(("I", "F")):
            raise ValueError("an image has one channel of more than 8 bits; is it a depth map?")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def lens_size(picture: Picture) -> tuple[int, int]:
    """Width and height, as `Lens` takes them."""
    height, width, _ = decode(picture).shape
    return width, height


def decode_depth(depth: DepthMap) -> Float[np.ndarray, "height width"]:
    with named(depth.picture):
        raw = np.squeeze(_plane(depth.picture))
        if raw.ndim != 2 or raw.dtype.kind not in "iuf" or raw.dtype.itemsize == 1:
            raise ValueError(
                f"depth must be one channel of 16 bits or of floats, not {raw.dtype} {raw.shape}"
            )
        lengths = np.fmax(raw, 0, dtype=np.float32, casting="unsafe")
        if raw.dtype.kind != "f":
            lengths = np.where(raw == 2**16 - 1, 0, lengths / np.float32(depth.per_unit))
        lengths[lengths >= depth.sky] = np.inf
        if depth.confidence is not None:
            if (trusted := decode_mask(depth.confidence)).shape != raw.shape:
                raise ValueError("its depth and its confidence differ in size")
            lengths[trusted == 0] = 0
    return lengths


def decode_mask(picture: Picture) -> UInt8[np.ndarray, "height width"]:
    """1 where it is not black. Masks of 0 and 255 are cut halfway, as JPEG leaves ripples."""
    with named(picture):
        values = np.atleast_3d(_plane(picture))[..., 0]
    return (values > (127 if values.max() > 127 else 0)).astype(np.uint8)


@contextmanager
def named(picture: Picture) -> Iterator[None]:
    """Start an error's message with the file's name."""
    try:
        yield
    except ValueError as error:
        name = f"{picture.name}: " if isinstance(picture, Path) else ""
        raise ValueError(f"{name}{str(error).removeprefix(name)}") from error


def read_array(path: Path) -> np.ndarray:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError) as error:
        raise ValueError(f"cut, damaged or not an .npy file of numbers ({error})") from error
    if array.size > MAX_PIXELS:
        raise ValueError(f"an array can have at most {MAX_PIXELS:,} numbers")
    return np.array(array)


def _plane(picture: Picture) -> np.ndarray:
    stored = fetch(picture)
    if isinstance(stored, Path) and stored.suffix.lower() == ".npy":
        return read_array(stored)
    return stored if isinstance(stored, np.ndarray) else np.asarray(_open(stored))


def _open(picture: Stored) -> Image.Image:
    try:
        if isinstance(picture, np.ndarray):
            image = Image.fromarray(picture)
        else:
            image = Image.open(io.BytesIO(picture) if isinstance(picture, bytes) else picture)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError(f"the limit is {MAX_PIXELS:,} pixels")
        image.load()
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"an image is cut, damaged or too large ({error})") from error
    return image


def _small_jpeg(picture: Stored) -> Stored:
    """Decoded, if it is a sound one: Pillow would spend longer on its header than on its pixels."""
    data = picture
    if isinstance(picture, Path) and picture.suffix.lower() in (".jpg", ".jpeg"):
        data = picture.read_bytes()
    if isinstance(data, bytes):
        with suppress(ValueError):
            *size, colours, _ = decode_jpeg_header(data)
            if max(size) <= _SMALL and colours == "YCbCr":
                return decode_jpeg(data)
    return picture
