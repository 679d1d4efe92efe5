import os
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import tyro

from scenemem.data.importers.options import ImportOptions


def remember(
    paths: list[Path],
    /,
    out: Path,
    model: str = "smn-any",
    scene: int | None = None,
    depth: bool = True,
    views: int | None = None,
    device: str = "auto",
    options: Annotated[ImportOptions, tyro.conf.arg(name="")] = ImportOptions(),  # noqa: B008
) -> None:
    """Fill a memory from a capture, with no training, for `view` and `export`.

    Args:
        paths: Anything that `import` takes, an HDF5 dataset, or a simulated set such as rooms.
        out: The memory's file, such as room.memory.
        model: A shipped name, a run's folder or a weights file.
        scene: Which scene, where there are several; by default the first, which is 0.
        depth: Use the capture's depth, if it has any.
        views: The most views to keep whole. By default as many as fit in 512 MiB.
        device: cpu, cuda, or auto for a GPU when there is one.
    """
    _check_target(out, paths, options.overwrite)

    from scenemem.data.recordings import open_recording
    from scenemem.integrations.captures import describe, write_capture
    from scenemem.memory.protocols import Mapping
    from scenemem.models.base import SceneModel
    from scenemem.models.weights import load

    weights = load(model, device)
    memory, fixed = weights.new_memory(views=views), isinstance(weights, SceneModel)
    side = min(weights.config.image_size) if fixed else None
    parts, total, notes = open_recording(paths, scene, options, side)
    if fixed:
        parts = (replace(part, intrinsics=None) for part in parts)
    if not (depth and isinstance(weights, Mapping)):
        parts = (replace(part, depth=None) for part in parts)
    found = write_capture(memory, parts, total)
    memory.save(out)

    print(*notes, f"Remembered {total:,} frames in {out} ({_size(out)})", sep="\n")
    for heading, line in describe(memory, found).items():
        print(f"  {heading:12}{line}")
    print(f"Walk through it with: scenemem view {shlex.quote(str(out))}")


def _check_target(out: Path, inputs: list[Path], overwrite: bool) -> None:
    """Before the work, and not after it."""
    if out.is_dir():
        raise ValueError(f"{out} is a folder; give a file's name, such as room.memory")
    if out.exists() and any(path.exists() and out.samefile(path) for path in inputs):
        raise ValueError(f"{out} is one of the files to read")
    if os.path.lexists(out) and not overwrite:
        raise ValueError(f"{out} already exists; choose another name, or pass --overwrite")


def _size(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:,.1f} MB"


def main(arguments: list[str]) -> None:
    tyro.cli(remember, args=arguments, prog="scenemem remember")
