"""Weights and memories as safetensors files, which hold no code, with a JSON header."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from scenemem.files.versions import stamp, upgrade
from scenemem.files.writing import PathLike, as_path, atomic, require_file

WEIGHTS = "weights.safetensors"
"""The name of a run's result within its folder."""
SHIPPED = Path(__file__).parents[1] / "weights"


def digest(tensors: Mapping[str, Tensor]) -> str:
    """A fingerprint of names and contents."""
    total = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        total.update(name.encode())
        total.update(tensor.detach().cpu().contiguous().numpy().data)
    return total.hexdigest()[:16]


def write(path: PathLike, kind: str, tensors: Mapping[str, Tensor], **header: Any) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    header |= stamp(kind) | {"checksum": digest(tensors)}
    with atomic(path) as staged:
        staged.write_bytes(safetensors.torch.save(tensors, {"scenemem": json.dumps(header)}))


def read(path: PathLike, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and the header, upgraded to today's version."""
    header = read_header(path, kind)
    tensors = safetensors.torch.load_file(as_path(path))
    whole = digest(tensors) == header.get("checksum")
    if header.get("format") == stamp(kind)["format"] and not whole:
        raise ValueError(f"{path}: damaged (its checksum does not match)")
    return tensors, upgrade(kind, path, header, tensors)


def read_header(path: PathLike, kind: str = "weights") -> dict[str, Any]:
    try:
        with safetensors.safe_open(require_file(path), "pt") as file:
            return json.loads((file.metadata() or {}).get("scenemem", "{}"))
    except (safetensors.SafetensorError, json.JSONDecodeError) as error:
        raise ValueError(f"{path}: cut, damaged or not a {kind} file ({error})") from error


def shipped(kind: str | None = None) -> dict[str, Path]:
    """The weights that come with the package: all, or those of one kind of file."""
    return {
        file.stem: file
        for file in sorted(SHIPPED.glob("*.safetensors"))
        if kind is None or read_header(file)["format"] == stamp(kind)["format"]
    }


def find_weights(weights: PathLike) -> Path:
    """The file meant by a run's folder, a file's path or a shipped name."""
    path = as_path(weights)
    if path.is_file():
        return path
    if (path / WEIGHTS).is_file():
        return path / WEIGHTS
    if path.is_dir():
        raise ValueError(f"{path}: no {WEIGHTS} here; has the run finished?")
    if str(weights) in shipped():
        return shipped()[str(weights)]
    raise ValueError(f"{path}: no such file, run folder or shipped name ({', '.join(shipped())})")
