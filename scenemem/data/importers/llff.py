"""LLFF's poses_bounds.npy: a row for each image, in the order of their names."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from scenemem import geometry
from scenemem.data.importers.capture import Capture, Format
from scenemem.data.importers.folders import files_named, image_folder, images_in
from scenemem.data.importers.options import ImportOptions
from scenemem.data.importers.pictures import read_array
from scenemem.data.lens import Lens


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    rows, folder = read_array(path), options.images or image_folder(path.parent)
    images = sorted(images_in(folder), key=lambda image: image.name) if folder else []
    if rows.shape != (len(images), 17) or rows.dtype.kind != "f":
        raise ValueError(
            f"expected a row of 17 floats for each of {len(images)} images, "
            f"got {rows.dtype} {rows.shape}"
        )
    down, right, back, places, cameras = rows[:, :15].reshape(-1, 3, 5).transpose(2, 0, 1)
    poses = geometry.compose(np.stack([right, down, -back], axis=-1), places)
    lenses = [Lens.centred((height, width), focal) for height, width, focal in cameras.tolist()]
    yield Capture(images, poses, lenses)


FORMAT = Format("LLFF", files_named(r"poses_bounds\.npy"), read, options=("images",))
