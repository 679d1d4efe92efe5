"""A memory's file: its state, its settings, and which model it needs."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from scenemem import files
from scenemem.files import tensor_files
from scenemem.memory.protocols import Remembering
from scenemem.memory.state import State


def save(
    path: files.PathLike, model: Remembering, state: State, scenes: Sequence[int], **settings: Any
) -> None:
    weights = model.source
    if weights is not None and weights not in tensor_files.shipped():
        # Relative, so that the two can move together, and a shared file shows no home folder.
        weights = os.path.relpath(weights, Path(path).expanduser().resolve().parent)
    tensors = state.pack(scenes)
    tensor_files.write(path, "memory", tensors, model=model.identity(), weights=weights, **settings)


def candidates(path: files.PathLike) -> list[files.PathLike]:
    """Weights that may have written this memory, the likeliest first."""
    header = files.upgrade("memory", path, tensor_files.read_header(path, "memory"))
    named, shipped = header["weights"], list(tensor_files.shipped("model"))
    if not isinstance(named, str):
        return [*shipped]
    if named in shipped:
        return [named]
    beside = Path(path).expanduser().resolve().parent / named
    return [beside, *shipped] if beside.is_file() else [*shipped]
