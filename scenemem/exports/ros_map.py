"""An occupancy grid for ROS's map_server: a YAML file, and a PGM image beside it."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

from scenemem import files
from scenemem.remember import Memory

BESIDE = (".pgm",)

# The greys and the thresholds that ROS's own map_saver writes.
_OCCUPIED, _FREE, _UNKNOWN = 0, 254, 205
_THRESHOLDS = "occupied_thresh: 0.65\nfree_thresh: 0.196\n"


def write(memory: Memory, path: Path, height: float | None = None) -> None:
    plan, image = memory.floor_plan(height), path.with_suffix(".pgm")
    greys = np.select([plan.occupancy > 0.5, plan.occupancy < 0.5], [_OCCUPIED, _FREE], _UNKNOWN)
    # YAML 1.1 would read 1e-05 as text.
    x, y, spacing = (
        np.format_float_positional(float(each), trim="0") for each in (*plan.corner, plan.spacing)
    )
    text = (
        f"image: {json.dumps(image.name, ensure_ascii=False)}\nmode: trinary\n"
        f"resolution: {spacing}\norigin: [{x}, {y}, 0.0]\nnegate: 0\n{_THRESHOLDS}"
    )
    with files.atomic(path) as staged, files.atomic(image) as staged_image:
        staged.write_text(text, "utf-8")
        # An image's first row is its top, and the plan's is its lowest y.
        Image.fromarray(greys[::-1].astype(np.uint8)).save(staged_image, "PPM")
