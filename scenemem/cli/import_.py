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

    It takes GQN's .tfrecord, .pt and .pt.gz; the .npz of Orario3D and Memory Maze;
    transforms.json; and images with a TUM trajectory or another table of poses.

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
