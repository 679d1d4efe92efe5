"""The version of each stored format."""

from collections.abc import Mapping
from typing import Any

from scenemem.files.writing import PathLike

VERSIONS = {
    "dataset": 1,
    "model": 1,
    "agent": 1,
    "memory": 1,
    "run": 1,
    "checkpoint": 1,
    "replay": 1,
}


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
