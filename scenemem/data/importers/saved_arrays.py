"""An `.npz` file of what `import_arrays` takes: images and poses, perhaps with more."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

from scenemem.data.importers import arrays, npz
from scenemem.data.importers.capture import Capture, Format
from scenemem.data.importers.folders import files_ending
from scenemem.data.importers.options import ImportOptions

_NAMES = "images", "poses", "intrinsics", "depth", "mask"


def find(folder: Path) -> list[Path]:
    return list(filter(_holds_frames, files_ending(folder, (".npz",))))


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    with npz.opened(path) as stored:
        parts = [stored.get(name) for name in _NAMES]
    if not (parts[0].ndim and parts[1].ndim):
        raise ValueError("expected images (views, H, W, 3) and a pose for each")
    return (arrays.capture(*scene, options) for scene in arrays.scenes(*parts))


def _holds_frames(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return {"images.npy", "poses.npy"} <= set(archive.namelist())
    except zipfile.BadZipFile:
        return False  # The other reader of .npz files names the damage.


FORMAT = Format(
    "arrays of images and poses (.npz)", find, read, options=("angles",), single_file=True
)
