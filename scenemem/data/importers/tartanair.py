"""TartanAir: pose_left.txt beside image_left and depth_left, with x forward and z down."""

from collections.abc import Iterator
from pathlib import Path

from scenemem.data.importers import footage, tables, trajectory
from scenemem.data.importers.capture import Capture, Format
from scenemem.data.importers.folders import entry, files_named
from scenemem.data.importers.options import ImportOptions
from scenemem.data.importers.pictures import DepthMap, lens_size
from scenemem.data.lens import Lens

_SKY, _FOCAL, _SIZES = 1000.0, 320.0, ((640, 480), (640, 640))


def find(folder: Path) -> list[Path]:
    """The first camera that has images."""
    found = files_named(r"pose_(left|right|[lr]cam_front)\.txt")(folder)
    return [path for path in found if entry(folder, f"image{path.stem[4:]}")][:1]


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    camera, table = path.stem[4:], tables.read_table(path)
    paired = footage.pair(path, table.numbered(), entry(path.parent, f"image{camera}"))
    paths = trajectory.beside(path.parent, (f"depth{camera}",), paired.pictures)
    depth = [DepthMap(each, sky=_SKY) if each and each.suffix == ".npy" else None for each in paths]
    size, lenses = lens_size(paired.pictures[0]), None
    if size in _SIZES and not options.intrinsics:
        lenses = [Lens.centred(size[::-1], _FOCAL)] * len(paired.pictures)
    capture = trajectory.usually(trajectory.posed(table, paired, options))
    yield capture._replace(lenses=lenses, depth=depth)


FORMAT = Format("TartanAir", find, read, axes="ned")
