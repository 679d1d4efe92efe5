"""Which files among the user's paths hold scenes, and in which format."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from scenemem.data.importers import trajectory
from scenemem.data.importers.capture import Format, left_out
from scenemem.data.importers.folders import is_backup, subfolders
from scenemem.data.importers.formats import FORMATS

type Source = tuple[Format, Path]


class Found(NamedTuple):
    sources: list[Source]
    notes: list[str]


def discover(paths: Sequence[Path]) -> Found:
    search, found = _Search(), dict[Path, Source]()
    for path in paths:
        if not path.exists():
            raise ValueError(f"{path}: no such file or folder")
        inside = search.folder(path, set()) if path.is_dir() else search.file(path)
        if not inside:
            names = ", ".join(kind.name for kind in FORMATS)
            raise ValueError(f"{path}: nothing to import here; the formats are {names}")
        folders = {file.parent.name.lower() for _, file in inside if file.parent != path}
        if path.is_dir() and {"train", "test"} <= folders:
            raise ValueError(f"{path} holds both train and test; import each to its own file")
        found |= {file.resolve(): (kind, file) for kind, file in inside}
    formats = dict(found.values())
    if not formats or (len(formats) > 1 and any(kind.packed for kind in formats)):
        examples = " and ".join(map(str, formats.values())) or "no paths"
        raise ValueError(
            f"import one format at a time, as a model learns one camera; got {examples}"
        )
    return Found(list(found.values()), search.notes)


class _Search:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self._ask = cache(lambda find, folder: find(folder))

    def file(self, path: Path) -> list[Source]:
        for kind in FORMATS:
            if path.name.lower().endswith(kind.suffixes):
                return [(kind, path)]
            if not kind.suffixes and path in self._ask(kind.by_name or kind.find, path.parent):
                return [(kind, path)]
        return []

    def folder(self, folder: Path, visited: set[Path], within: bool = False) -> list[Source]:
        """`within` another format's scene, most tables are that scene's own files."""
        if folder.resolve() in visited:
            return []
        visited.add(folder.resolve())
        named = (kind for kind in FORMATS if kind is not trajectory.FORMAT)
        kind = next((kind for kind in named if self._ask(kind.find, folder)), None)
        own = [(kind, path) for path in self._ask(kind.find, folder)] if kind else []
        is_scene = bool(kind and not (kind.packed or kind.single_file))
        inside = [
            path for path in subfolders(folder) if not kind or path.name.lower() not in kind.owns
        ]
        below = {path: self.folder(path, visited, within or is_scene) for path in inside}
        scenes = [path for path in inside if below[path]]
        if not is_scene:
            tables = trajectory.find(folder, others=scenes, surely=bool(own or scenes or within))
            own += [(trajectory.FORMAT, path) for path in tables]
        copies = [path for path in scenes if is_backup(path, scenes) and len(own + scenes) > 1]
        self.notes += left_out(folder, "as backups", [path.name for path in copies])
        deeper = [each for path in scenes if path not in copies for each in below[path]]
        if is_scene:
            other = [path for each, path in deeper if each is not kind]
            self.notes += left_out(folder, "for lying inside a scene of another format", other)
            deeper = [source for source in deeper if source[0] is kind]
        return own + deeper
