from pathlib import Path

import tyro
from tqdm import tqdm


def import_files(paths: list[Path], /, out: Path, overwrite: bool = False) -> None:
    """Convert Orario3D .npz files to an HDF5 dataset.

    Args:
        paths: Files, or folders to search for .npz files.
        out: The HDF5 file to write.
        overwrite: Replace --out if it exists.
    """
    from scenemem.data.importers import orario3d
    from scenemem.data.store import write_dataset

    found = orario3d.find_files(paths)
    if out.exists() and any(map(out.samefile, found)):
        raise ValueError(f"{out} is one of the files to import")
    with tqdm(found, unit=" files", leave=False, disable=None) as progress:
        scenes = (scene for path in progress for scene in orario3d.read(path))
        print(f"Wrote {write_dataset(out, scenes, overwrite):,} scenes to {out}")


def main(arguments: list[str]) -> None:
    tyro.cli(import_files, args=arguments, prog="scenemem import")
