"""Finding files as people keep them: in any letter case, among hidden ones, with 2 before 10."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

IMAGE_SUFFIXES = ".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".ppm", ".pgm"

_SHRUNK = "_2", "_4", "_8"
_WORD = r"(backups?|bak|bkp|old|orig|original|copy of|copy|prev|previous|stale|tmp|temp)[ _-]?\d*"
_BACKUP = re.compile(rf"^{_WORD}([ _.-]+|$)|[ _.(-]+{_WORD}\)?(?=$|[ _.-])| ?\(\d+\)$")


def files_ending(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """In natural order."""
    names = [name for name in _visible(folder, folders=False) if name.lower().endswith(suffixes)]
    return [folder / name for name in sorted(names, key=_natural)]


def files_named(pattern: str) -> Callable[[Path], list[Path]]:
    """A search of a folder for files whose whole name matches, in any letter case."""

    def find(folder: Path) -> list[Path]:
        names = _visible(folder, folders=False)
        return [folder / name for name in sorted(names) if re.fullmatch(pattern, name.lower())]

    return find


def starts(path: Path) -> str:
    """The beginning of a text file, to tell its format by."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(1000)


def subfolders(folder: Path) -> list[Path]:
    return [folder / name for name in sorted(_visible(folder, folders=True), key=_natural)]


def images_in(folder: Path) -> list[Path]:
    return files_ending(folder, IMAGE_SUFFIXES)


def rasters_in(folder: Path) -> list[Path]:
    """Images or arrays, as depth and masks are kept."""
    return files_ending(folder, (*IMAGE_SUFFIXES, ".npy")) if folder.is_dir() else []


def entry(folder: Path, *names: str) -> Path | None:
    """The file or folder at this path below `folder`, in any letter case."""
    for name in names:
        if not (folder / name).exists():
            there = [*_visible(folder, True), *_visible(folder, False)] if folder.is_dir() else []
            name = next((each for each in there if each.lower() == name.lower()), name)
        folder /= name
    return folder if folder.exists() else None


def image_folder(folder: Path, name: str = "images") -> Path | None:
    """The one so named, or else the largest of the copies that downloads have: `images_4`."""
    found = (entry(folder, name + ending) for ending in ("", *_SHRUNK))
    return next((path for path in found if path and path.is_dir() and any(path.iterdir())), None)


def is_backup(path: Path, siblings: Sequence[Path]) -> bool:
    """Whether its name is that of one of the others with a word like "old", or just such a word."""
    name = (path.name if path.is_dir() else path.stem).lower()
    rest = _BACKUP.sub("", name)
    return rest != name and (not rest or any(rest == other.stem.lower() for other in siblings))


def has_images(folder: Path) -> bool:
    return any(name.lower().endswith(IMAGE_SUFFIXES) for name in _visible(folder, folders=False))


def _visible(folder: Path, folders: bool) -> list[str]:
    """The names of its folders or of its files, without those that systems hide there."""
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if entry.is_dir() == folders]
    return [name for name in names if not name.startswith((".", "__MACOSX", "~$"))]


def _natural(name: str) -> str:
    stem, _, suffix = name.lower().rpartition(".")
    if re.fullmatch(r"\d+\.\d+", stem):  # A timestamp, whose decimals are no whole number.
        return stem.zfill(21 + len(stem.partition(".")[2])) + suffix
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower())


class ImageFinder:
    """Finds images that a file lists, whatever system the list was written on."""

    def __init__(self, root: Path) -> None:
        self._root, self._listings = root, dict[Path, dict[str, str]]()

    def __call__(self, written: str) -> Path | None:
        text = written.strip().replace("\\", "/")
        parts = PurePosixPath(text).parts
        # Of an absolute path from another machine, only the end still holds.
        absolute = re.match(r"/|[A-Za-z]:/", text)
        for start in range(1, len(parts)) if absolute else [0]:
            if found := self._follow(parts[start:]):
                return found
        return Path(text) if absolute and Path(text).is_file() else None

    def _follow(self, parts: tuple[str, ...]) -> Path | None:
        folder: Path | None = self._root
        for part in parts[:-1]:
            folder = folder and (folder / part if part == ".." else self._entry(folder, part, True))
        names = [parts[-1] + suffix for suffix in ("", *IMAGE_SUFFIXES)] if parts else []
        found = (self._entry(folder, name) for name in names) if folder else ()
        return next((path for path in found if path and path.is_file()), None)

    def _entry(self, folder: Path, name: str, shrunk: bool = False) -> Path | None:
        if folder not in self._listings:
            names = [*_visible(folder, True), *_visible(folder, False)] if folder.is_dir() else []
            lower = {each.lower(): each for each in sorted(names)}
            self._listings[folder] = lower | {each: each for each in names}
        names = [name, *(name.lower() + ending for ending in ("", *_SHRUNK * shrunk))]
        found = next(filter(None, map(self._listings[folder].get, names)), None)
        return folder / found if found else None
