"""The Stray Scanner app: odometry.csv, a video or its frames, and depth in millimetres."""

from collections.abc import Iterator
from pathlib import Path

from scenemem.data.importers import footage, pairing, tables, trajectory
from scenemem.data.importers.capture import Capture, Format
from scenemem.data.importers.folders import entry, rasters_in
from scenemem.data.importers.options import ImportOptions
from scenemem.data.importers.pictures import DepthMap


def find(folder: Path) -> list[Path]:
    table = entry(folder, "odometry.csv")
    return [table] if table and entry(folder, "camera_matrix.csv") else []


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    table = tables.read_table(path)
    paired = footage.pair(path, table, options.images)
    maps, trust = (_numbered(path.parent / name) for name in ("depth", "confidence"))
    frames = table.numbered().numbers["index"][paired.pairing.rows].tolist()
    depth = [DepthMap(maps[n], confidence=trust.get(n)) if n in maps else None for n in frames]
    lenses = trajectory.lenses_of(path.parent, table, paired)
    yield trajectory.usually(trajectory.posed(table, paired, options))._replace(
        lenses=lenses, depth=depth
    )


def _numbered(folder: Path) -> dict[float, Path]:
    paths = rasters_in(folder)
    numbers = pairing.numbers_in(paths)
    return {} if numbers is None else dict(zip(numbers.tolist(), paths, strict=True))


FORMAT = Format("Stray Scanner", find, read, options=("images", "depth_scale"))
