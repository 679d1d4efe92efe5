"""Which files among the user's paths hold scenes, and in which format."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from scenemem.data.importers import trajectory, transforms
from scenemem.data.importers.folders import files_ending, subfolders

_PACKED = {
    ".npz": "npz",
    ".tfrecord": "gqn",
    ".tfrecords": "gqn",
    ".pt": "gqn",
    ".pt.gz": "gqn",
}
_FORMATS = _PACKED | {".json": "transforms"} | dict.fromkeys(trajectory.SUFFIXES, "trajectory")
_EXPECTED = ".npz, .tfrecord, .pt, .pt.gz, transforms.json, or images with a table of poses"


def discover(paths: Sequence[Path]) -> tuple[str, list[Path]]:
    """The format, and its files; a folder stands for all the splits of its transforms.json."""
    found: dict[Path, tuple[str, Path]] = {}
    for path in paths:
        if not path.exists():
            raise ValueError(f"{path}: no such file or folder")
        inside = list(_search(path, set())) if path.is_dir() else [(_format(path), path)]
        if not inside or not inside[0][0]:
            raise ValueError(f"{path}: nothing to import here; expected {_EXPECTED}")
        folders = {file.parent.name.lower() for _, file in inside if file.parent != path}
        if path.is_dir() and {"train", "test"} <= folders:
            raise ValueError(f"{path} holds both train and test; import each to its own file")
        found |= {file.resolve(): (kind, file) for kind, file in inside}
    formats = dict(found.values())
    if len(formats) != 1:
        examples = " and ".join(map(str, formats.values())) or "no paths"
        raise ValueError(
            f"import one format at a time, as a model learns one camera; got {examples}"
        )
    return next(iter(formats)), [file for _, file in found.values()]


def _format(path: Path) -> str:
    return next((kind for end, kind in _FORMATS.items() if path.name.lower().endswith(end)), "")


def _search(folder: Path, visited: set[Path]) -> Iterator[tuple[str, Path]]:
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    packed = files_ending(folder, tuple(_PACKED))
    if transforms.files_in(folder):
        yield "transforms", folder
        return
    yield from ((_format(path), path) for path in packed)
    below = [each for path in subfolders(folder) for each in _search(path, visited)]
    yield from below
    if not (packed or below) and (table := trajectory.table_in(folder)):
        yield "trajectory", table
