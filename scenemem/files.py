"""What every stored file has in common: whole or absent, and marked with a format version."""

import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

VERSIONS = {
    "dataset": 1,
    "model": 1,
    "agent": 1,
    "memory": 1,
    "run": 1,
    "checkpoint": 1,
    "replay": 1,
}
PARTIAL = ".partial"

PathLike = str | os.PathLike[str]


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Give a hidden path beside `path` to write to, and rename it once that has succeeded."""
    path = Path(path)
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
    path = Path(path)
    if not path.is_file():
        raise ValueError(f"{path}: {'a folder, not a file' if path.is_dir() else 'no such file'}")
    return path


def stamp(kind: str) -> dict[str, Any]:
    return {"format": f"scenemem-{kind}", "version": VERSIONS[kind]}


def check_stamp(header: Mapping[str, Any], kind: str, path: PathLike) -> None:
    found = header.get("format")
    if found != f"scenemem-{kind}":
        other = f" but a {found.replace('-', ' ')} file" if isinstance(found, str) else ""
        raise ValueError(f"{path}: not a scenemem {kind} file{other}")
    if header.get("version") != VERSIONS[kind]:
        raise ValueError(
            f"{path}: {kind} format version {header.get('version')}, but this scenemem reads "
            f"version {VERSIONS[kind]}; upgrade scenemem"
        )
