"""COLMAP's sparse models, as text or in binary. Their points are not needed."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from scenemem import geometry
from scenemem.data.importers.capture import Capture, Format, left_out, listed
from scenemem.data.importers.folders import ImageFinder, entry, image_folder, subfolders
from scenemem.data.importers.options import ImportOptions
from scenemem.data.importers.trajectory import from_quaternions
from scenemem.data.lens import Lens

# By their numbers: the name, and how many focal lengths and factors of distortion each has.
_MODELS = {
    0: ("SIMPLE_PINHOLE", 1, 0),
    1: ("PINHOLE", 2, 0),
    2: ("SIMPLE_RADIAL", 1, 1),
    3: ("RADIAL", 1, 2),
    4: ("OPENCV", 2, 4),
    5: ("OPENCV_FISHEYE", 2, 4),
    6: ("FULL_OPENCV", 2, 8),
    8: ("SIMPLE_RADIAL_FISHEYE", 1, 1),
    9: ("RADIAL_FISHEYE", 1, 2),
}
_PLACES = (), ("sparse",), ("colmap", "sparse"), ("dense", "sparse")


class _Image(NamedTuple):
    name: str
    camera: int
    pose: tuple[float, ...]
    """World-to-camera: qw, qx, qy, qz, tx, ty and tz."""


def find(folder: Path) -> list[Path]:
    """The list of images of each model. COLMAP makes several where it could not join them."""
    for place in filter(None, (entry(folder, *names) for names in _PLACES)):
        models = [place]
        if place != folder and place.is_dir() and not _images_file(place):
            models = [path for path in subfolders(place) if path.name.isdigit()]
        if found := list(filter(None, map(_images_file, models))):
            return found
    return []


def _images_file(model: Path) -> Path | None:
    pairs = ((model / f"images{end}", model / f"cameras{end}") for end in (".bin", ".txt"))
    return next(
        (images for images, cameras in pairs if images.is_file() and cameras.is_file()), None
    )


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    try:
        lenses, images = (_binary if path.suffix == ".bin" else _text)(path)
        images.sort()
        own = [lenses[image.camera] for image in images]
    except (struct.error, IndexError, KeyError, OverflowError, UnicodeDecodeError) as error:
        raise ValueError(f"the model is cut or damaged ({error!r})") from error
    nearby = list(path.resolve().parents[:4])
    roots = (
        [options.images] if options.images else [*filter(None, map(image_folder, nearby)), *nearby]
    )
    searches = ([find(image.name) for image in images] for find in map(ImageFinder, roots))
    found = next(filter(any, searches), None)
    if found is None:
        names = listed([image.name for image in images])
        raise ValueError(f"none of its images was found ({names}); name their folder with --images")
    kept = [index for index, picture in enumerate(found) if picture]
    numbers = np.array([images[index].pose for index in kept])
    poses = geometry.invert(from_quaternions(numbers[:, [1, 2, 3, 0]], numbers[:, 4:]))
    folder = next(filter(None, (image_folder(each, "masks") for each in nearby[:3])), None)
    masks = (
        list(map(ImageFinder(folder), (images[index].name for index in kept))) if folder else None
    )
    lost = [image.name for image, picture in zip(images, found, strict=True) if not picture]
    notes = left_out(path, "as their files are missing", lost)
    yield Capture(list(filter(None, found)), poses, [own[i] for i in kept], None, masks, notes)


def _lens(model: int | str, width: int, height: int, numbers: list[float]) -> Lens:
    name, focals, factors = _model(model)
    if len(numbers) != focals + 2 + factors:
        raise ValueError(f"a {name} camera has {focals + 2 + factors} numbers, not {len(numbers)}")
    lens = Lens(
        width, height, numbers[0], numbers[focals - 1], numbers[focals], numbers[focals + 1]
    )
    return lens.distorted(numbers[focals + 2 :], fisheye="FISHEYE" in name)


def _model(model: int | str) -> tuple[str, int, int]:
    for number, described in _MODELS.items():
        if model in (number, described[0]):
            return described
    raise ValueError(f"the camera model {model} cannot be imported; run colmap image_undistorter")


def _text(path: Path) -> tuple[dict[int, Lens], list[_Image]]:
    lenses, images = {}, []
    for number, model, width, height, *rest in map(str.split, _lines(path.with_stem("cameras"))):
        lenses[int(number)] = _lens(model, int(width), int(height), list(map(float, rest)))
    for line in _lines(path):
        # Each image's line is followed by one of points, which may be blank or left out.
        cells, words = line.split(maxsplit=9), line.split()
        if len(words) % 3 or not words[-1].lstrip("-").isdigit():
            images.append(_Image(cells[9], int(cells[8]), tuple(map(float, cells[1:8]))))
    return lenses, images


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8-sig") as file:
        yield from (line for line in map(str.strip, file) if line and not line.startswith("#"))


def _binary(path: Path) -> tuple[dict[int, Lens], list[_Image]]:
    lenses, images = {}, []
    with path.with_stem("cameras").open("rb") as file:
        for _ in range(*_unpack(file, "Q")):
            number, model, width, height = _unpack(file, "IiQQ")
            numbers = _unpack(file, f"{sum(_model(model)[1:]) + 2}d")
            lenses[number] = _lens(model, width, height, list(numbers))
    size = path.stat().st_size
    with path.open("rb") as file:
        for _ in range(*_unpack(file, "Q")):
            _, *pose, camera = _unpack(file, "I7dI")
            name = b"".join(iter(lambda: _unpack(file, "c")[0], b"\0")).decode()
            images.append(_Image(name, camera, tuple(pose)))
            points = 24 * _unpack(file, "Q")[0]
            if file.tell() + points > size:
                raise IndexError(f"the points of {name} run past the end")
            file.seek(points, 1)
    return lenses, images


def _unpack(file: BinaryIO, layout: str) -> tuple:
    return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))


FORMAT = Format(
    "COLMAP", find, read, options=("images",), owns=("sparse", "colmap", "dense", "distorted")
)
