"""The TUM RGB-D layout: groundtruth.txt, with rgb.txt and depth.txt listing images by time."""

import re
from collections.abc import Iterator
from pathlib import Path

from scenemem.data.importers import footage, pairing, tables, trajectory
from scenemem.data.importers.capture import Capture, Format
from scenemem.data.importers.folders import ImageFinder, entry
from scenemem.data.importers.options import ImportOptions
from scenemem.data.importers.pictures import DepthMap, lens_size
from scenemem.data.lens import Lens

_PER_METRE = 5000
# As the benchmark publishes them, for its three Kinects at 640x480.
_CAMERAS = {
    "1": ((517.3, 516.5, 318.6, 255.3), (0.2624, -0.9531, -0.0054, 0.0026, 1.1633)),
    "2": ((520.9, 521.0, 325.1, 249.7), (0.2312, -0.7849, -0.0033, -0.0001, 0.9172)),
    "3": ((535.4, 539.2, 320.1, 247.6), ()),
}


def find(folder: Path) -> list[Path]:
    table = entry(folder, "groundtruth.txt")
    return [table] if table and entry(folder, "rgb.txt") else []


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    folder, table = path.parent, tables.read_table(path, options.columns)
    paired = footage.pair(path, table, options.images)
    capture = trajectory.usually(trajectory.posed(table, paired, options))
    depth: list[DepthMap | None] = [None] * len(paired.pictures)
    if (listing := entry(folder, "depth.txt")) and not table.images:
        times, names = footage.read_listing(listing)
        stamps = footage.read_listing(entry(folder, "rgb.txt") or listing)[0]
        near, find_image = (
            pairing.by_time(times, stamps[paired.pairing.images], False),
            ImageFinder(folder),
        )
        for view, row in zip(near.images, near.rows, strict=True):
            image = find_image(names[row])
            depth[view] = DepthMap(image, _PER_METRE) if image else None
    lens = None if options.intrinsics else _lens(folder, lens_size(paired.pictures[0]))
    yield capture.through(lens)._replace(depth=depth)


def _lens(folder: Path, size: tuple[int, int]) -> Lens | None:
    calibration = entry(folder, "calibration.txt")  # As ETH3D adds it.
    if calibration and len(numbers := tables.read_numbers(calibration)) == 4:
        return Lens.from_opencv(*size, numbers)
    kinect = re.search(r"freiburg([123])", folder.resolve().name)
    return Lens.from_opencv(*size, *_CAMERAS[kinect[1]]) if kinect and size == (640, 480) else None


FORMAT = Format("TUM RGB-D", find, read, options=trajectory.OPTIONS)
