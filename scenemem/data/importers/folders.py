"""Finding files as people keep them: in any letter case, among hidden ones, with 2 before 10."""

import os
import re
from pathlib import Path, PurePosixPath

IMAGE_SUFFIXES = ".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".ppm"


def files_ending(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """In natural order."""
    names = [name for name in _visible(folder, folders=False) if name.lower().endswith(suffixes)]
    return [folder / name for name in sorted(names, key=_natural)]


def subfolders(folder: Path) -> list[Path]:
    return [folder / name for name in sorted(_visible(folder, folders=True), key=_natural)]


def images_in(folder: Path) -> list[Path]:
    return files_ending(folder, IMAGE_SUFFIXES)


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
            folder = folder and (folder / part if part == ".." else self._entry(folder, part))
        names = [parts[-1] + suffix for suffix in ("", *IMAGE_SUFFIXES)] if parts else []
        found = (self._entry(folder, name) for name in names) if folder else ()
        return next((path for path in found if path and path.is_file()), None)

    def _entry(self, folder: Path, name: str) -> Path | None:
        if folder not in self._listings:
            names = [*_visible(folder, True), *_visible(folder, False)] if folder.is_dir() else []
            lower = {each.lower(): each for each in sorted(names)}
            self._listings[folder] = lower | {each: each for each in names}
        found = self._listings[folder].get(name) or self._listings[folder].get(name.lower())
        return folder / found if found else None
