"""7-Scenes, 12-Scenes and 3DMatch: NAME.color.png, NAME.depth.png and NAME.pose.txt."""

from collections.abc import Iterator
from pathlib import Path

from scenemem.data.importers import trajectory
from scenemem.data.importers.capture import Capture, Format
from scenemem.data.importers.folders import ImageFinder, files_ending, images_in
from scenemem.data.importers.options import ImportOptions
from scenemem.data.importers.pictures import depth_maps
from scenemem.data.importers.pose_files import read_posed


def read(folder: Path, options: ImportOptions) -> Iterator[Capture]:
    find = ImageFinder(folder)
    names = {
        image: image.stem[:-6]
        for image in images_in(folder)
        if image.stem.lower().endswith(".color")
    }
    poses = [find(f"{name}.pose.txt") for name in names.values()]
    capture, images = read_posed(folder, list(names), poses)
    depth = depth_maps(find(f"{names[image]}.depth") for image in images)
    lenses = (trajectory.lens_beside(each, images[0]) for each in (folder, folder.resolve().parent))
    lens = next(filter(None, lenses), None)
    yield capture.through(lens)._replace(depth=depth)


FORMAT = Format(
    "7-Scenes",
    lambda folder: [folder] if files_ending(folder, (".pose.txt",)) else [],
    read,
    options=("depth_scale",),
)
