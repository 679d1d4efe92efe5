"""The surfaces that were seen, as coloured points in a binary PLY file."""

from pathlib import Path

import numpy as np

from scenemem import files
from scenemem.remember import Memory

_ROUNDING = 0.01  # In cells.


def write(memory: Memory, path: Path) -> None:
    points, colours = memory.surface()
    if not len(points):
        raise ValueError("this memory holds no surfaces")
    # Some programs read only floats, but far from the origin those would blur the points.
    fine = np.abs(points.astype(np.float32) - points).max() < _ROUNDING * memory.spacing
    kind, code = ("float", "<f4") if fine else ("double", "<f8")
    rows = np.empty(len(points), [("place", code, 3), ("colour", "u1", 3)])
    rows["place"], rows["colour"] = points, colours
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"element vertex {len(rows)}",
        *(f"property {kind} {axis}" for axis in "xyz"),
        *(f"property uchar {colour}" for colour in ("red", "green", "blue")),
        "end_header\n",
    ]
    with files.atomic(path) as staged:
        staged.write_bytes("\n".join(header).encode() + rows.tobytes())
