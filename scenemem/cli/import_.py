from pathlib import Path
from typing import Annotated

import tyro

from scenemem.data.importers.options import ImportOptions


def import_files(
    paths: list[Path],
    /,
    out: Path,
    options: Annotated[ImportOptions, tyro.conf.arg(name="")] = ImportOptions(),  # noqa: B008
) -> None:
    """Convert posed images to an HDF5 dataset.

    It takes transforms.json, COLMAP, LLFF, ROS bags, Stray Scanner, AirSim and images or a video
    with a table of poses; the layouts of TUM RGB-D, EuRoC, ScanNet, 7-Scenes, Replica, TartanAir,
    Cambridge Landmarks and RealEstate10K; and the sets of GQN, Orario3D and Memory Maze.

    Args:
        paths: Files, or folders to search.
        out: The HDF5 file to write.
    """
    from scenemem.data.importers import convert

    result = convert.import_files(paths, out, **vars(options))
    height, width = result.image_size
    print(*result.notes, sep="\n", end="\n" * bool(result.notes))
    print(f"Wrote {result.scenes:,} scenes to {out}: {result.views:,} views of {width}x{height}")


def main(arguments: list[str]) -> None:
    tyro.cli(import_files, args=arguments, prog="scenemem import")
