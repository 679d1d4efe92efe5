"""Writing a file so that it is whole or absent."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".partial"

type PathLike = str | os.PathLike[str]


def as_path(path: PathLike) -> Path:
    """A leading ~ is the home folder, as it is to the libraries that paths are handed on to."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises on a name like "~a.h5")


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Give a hidden path beside `path` to write to, and rename it once that has succeeded."""
    path = as_path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}{PARTIAL}")
    try:
        with naming(path, in_place_of=staged):
            yield staged
            with staged.open("rb+") as file:
                os.fsync(file.fileno())
            staged.replace(path)
    finally:
        if staged.exists():
            staged.unlink()


@contextmanager
def naming(path: Path, in_place_of: Path | None = None) -> Iterator[None]:
    """Put `path` in errors that name no file, such as that of a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename in (None, str(in_place_of)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def require_file(path: PathLike) -> Path:
    path = as_path(path)
    if not path.is_file():
        raise ValueError(f"{path}: {'a folder, not a file' if path.is_dir() else 'no such file'}")
    return path
