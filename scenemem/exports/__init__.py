"""A memory in other programs' formats. Each is a module with `write`, and a line in `FORMATS`."""

import os
from importlib import import_module
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scenemem import files

if TYPE_CHECKING:
    from scenemem.remember import Memory

FORMATS = {
    "point_cloud": (".ply",),
    "ros_map": (".yaml", ".yml"),
    "floor_plan": (".png", ".jpg", ".pdf", ".svg"),
    "fly_through": (".gif", ".webp"),
}


def export(
    memory: "Memory", path: files.PathLike, overwrite: bool = False, **options: Any
) -> list[Path]:
    """Write one scene in the format that the name's suffix stands for. Returns the files.

    `options` are `height` for maps and plans, and `frames` for a fly-through.
    """
    path = files.as_path(path)
    name = format_of(path)
    module = import_module(f"{__name__}.{name}")
    given = {option: value for option, value in options.items() if value is not None}
    if unknown := given.keys() - signature(module.write).parameters.keys():
        raise ValueError(f"a {name.replace('_', ' ')} takes no {' or '.join(sorted(unknown))}")
    written = [path, *(path.with_suffix(suffix) for suffix in getattr(module, "BESIDE", ()))]
    for each in written:
        if os.path.lexists(each) and not overwrite:
            raise ValueError(f"{each} already exists; choose another name, or pass --overwrite")
    if memory.batch:
        raise ValueError(f"this memory holds {memory.batch} scenes; choose one with --scene")
    if not memory.entropy() and memory.views is None:
        raise ValueError("this memory is empty")
    module.write(memory, path, **given)
    return written


def format_of(path: Path) -> str:
    for name, suffixes in FORMATS.items():
        if path.suffix.lower() in suffixes:
            return name
    known = ", ".join(suffix for suffixes in FORMATS.values() for suffix in suffixes)
    raise ValueError(f"{path}: the name must end in one of {known}")
