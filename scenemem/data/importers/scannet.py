"""ScanNet's exports, and others with a folder of images and a folder of poses."""

from collections.abc import Iterator
from pathlib import Path

from scenemem.data.importers import footage, pairing, tables, trajectory
from scenemem.data.importers.capture import Capture, Doubt, Format
from scenemem.data.importers.folders import entry, files_ending, images_in, starts
from scenemem.data.importers.options import ImportOptions
from scenemem.data.importers.pictures import DepthMap, decode_depth, depth_maps, lens_size
from scenemem.data.importers.pose_files import read_posed
from scenemem.data.lens import Lens


def find(folder: Path) -> list[Path]:
    for poses in filter(None, (entry(folder, name) for name in ("pose", "poses"))):
        texts = files_ending(poses, (".txt",)) if poses.is_dir() else []
        if texts and len(starts(texts[0]).split()) in (12, 16) and footage.sources_in(folder):
            return [poses]
    return []


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    folder = path.parent
    images = images_in(footage.only_source(options.images or folder))
    poses = pairing.by_stem(images, files_ending(path, (".txt",)))
    capture, images = read_posed(path, images, poses)
    colour, ranging = (entry(folder, "intrinsic", f"intrinsic_{n}.txt") for n in ("color", "depth"))
    if not (colour and ranging):
        lens = trajectory.lens_beside(folder, images[0])
        capture = capture.through(lens)._replace(doubt=Doubt())
        yield trajectory.with_layers(capture, folder, options)
        return
    lens = Lens.from_opencv(*lens_size(images[0]), tables.read_matrix(colour))
    paths, own = trajectory.beside(folder, ("depth",), images), None
    if first := next(filter(None, paths), None):
        height, width = decode_depth(DepthMap(first)).shape
        own = Lens.from_opencv(width, height, tables.read_matrix(ranging))
    depth = depth_maps(paths, lens=own)
    yield capture.through(lens)._replace(depth=depth)


FORMAT = Format("ScanNet", find, read, options=("images", "depth_scale"))
