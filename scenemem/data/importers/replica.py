"""Replica as iMAP and NICE-SLAM rendered it: traj.txt, and colour and depth in `results`."""

from collections.abc import Iterator
from pathlib import Path

from scenemem.config import read_json
from scenemem.data.importers import footage, pairing, tables, trajectory
from scenemem.data.importers.capture import Capture, Format
from scenemem.data.importers.folders import entry, images_in
from scenemem.data.importers.options import ImportOptions
from scenemem.data.importers.pictures import depth_maps
from scenemem.data.lens import Lens

_USUAL_SCALE = 6553.5


def find(folder: Path) -> list[Path]:
    table = entry(folder, "traj.txt")
    return [table] if table and entry(folder, "results") else []


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    results, table = entry(path.parent, "results") or path.parent, tables.read_table(path)
    capture = trajectory.posed(table, footage.pair(path, table.numbered(), results), options)
    images = [picture for picture in capture.pictures if isinstance(picture, Path)]
    lens, scale = None, _USUAL_SCALE
    places = (entry(folder, "cam_params.json") for folder in path.resolve().parents[:2])
    if settings := next(filter(None, places), None):
        try:
            camera = read_json(settings)["camera"]
            numbers = [camera[name] for name in ("fx", "fy", "cx", "cy")]
            lens, scale = (
                Lens.from_opencv(camera["w"], camera["h"], numbers),
                float(camera["scale"]),
            )
        except (KeyError, TypeError) as error:
            raise ValueError(f"{settings.name} lacks an entry ({error!r})") from error
    maps = [image for image in images_in(results) if image.name.lower().startswith("depth")]
    depth = depth_maps(pairing.by_stem(images, maps), per_unit=scale)
    yield capture.through(lens)._replace(depth=depth, doubt=None)


FORMAT = Format("Replica", find, read, options=("depth_scale",))
