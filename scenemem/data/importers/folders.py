"""Finding files as people keep them: in any letter case, among hidden ones, with 2 before 10."""

import re
from pathlib import Path, PurePosixPath

IMAGE_SUFFIXES = ".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".ppm"


def visible(folder: Path) -> list[Path]:
    """A folder's entries in natural order, without the ones that systems hide there."""
    entries = [
        path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX", "~$"))
    ]
    return sorted(entries, key=lambda path: _natural(path.name))


def images_in(folder: Path) -> list[Path]:
    return [path for path in visible(folder) if path.suffix.lower() in IMAGE_SUFFIXES]


def _natural(name: str) -> str:
    stem, _, suffix = name.lower().rpartition(".")
    if re.fullmatch(r"\d+\.\d+", stem):  # A timestamp, whose decimals are no whole number.
        return stem.zfill(21 + len(stem.partition(".")[2])) + suffix
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name.lower())


class ImageFinder:
    """Finds images that a file lists, whatever system the list was written on."""

    def __init__(self, root: Path) -> None:
        self._root, self._listings = root, dict[Path, dict[str, Path]]()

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
            entries = visible(folder) if folder.is_dir() else []
            self._listings[folder] = {path.name.lower(): path for path in entries} | {
                path.name: path for path in entries
            }
        return self._listings[folder].get(name) or self._listings[folder].get(name.lower())
