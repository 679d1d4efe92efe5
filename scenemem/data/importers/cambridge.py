"""Cambridge Landmarks: each camera's place, with a world-to-camera quaternion that has w first."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from scenemem import geometry
from scenemem.data.importers import tables
from scenemem.data.importers.capture import Capture, Format, left_out, listed
from scenemem.data.importers.folders import ImageFinder, files_named, starts
from scenemem.data.importers.options import ImportOptions
from scenemem.data.importers.trajectory import from_quaternions


def _splits(folder: Path) -> list[Path]:
    found = files_named(r"dataset_(train|test)\.txt")(folder)
    return [path for path in reversed(found) if "[x y z w p q r]" in starts(path).lower()]


def find(folder: Path) -> list[Path]:
    splits = _splits(folder)
    return [folder] if len(splits) > 1 else splits


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    """A folder's two splits make one scene, training views first."""
    folder, splits = (path, _splits(path)) if path.is_dir() else (path.parent, [path])
    find_image, views, lost = ImageFinder(options.images or folder), {}, []
    for split in splits:
        rows = [row for row in tables.read_rows(split) if Path(row[0]).suffix and len(row) > 2]
        for name, *cells in sorted(rows):
            if len(cells) != 7:
                raise ValueError(f"{name} has {len(cells)} numbers, not 7")
            numbers, image = np.array(cells, np.float64), find_image(name)
            # The published files have a few cameras billions of metres away.
            if image and np.abs(numbers).max() < geometry.MAX_DISTANCE:
                views[image] = numbers
            else:
                lost.append(name)
    if not views:
        raise ValueError(f"none of its images was found: {listed(lost)}")
    numbers = np.stack([*views.values()])
    poses = from_quaternions(numbers[:, [4, 5, 6, 3]] * (-1, -1, -1, 1), numbers[:, :3])
    yield Capture(list(views), poses, notes=left_out(path, "for want of an image or a pose", lost))


FORMAT = Format("Cambridge Landmarks", find, read, options=("images",), by_name=_splits)
