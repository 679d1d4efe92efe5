"""transforms.json, in the forms of Blender's NeRF scenes, instant-ngp and nerfstudio."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from scenemem.config import read_json
from scenemem.data.importers.capture import Capture, listed
from scenemem.data.importers.folders import ImageFinder, files_ending
from scenemem.data.importers.framing import decode
from scenemem.data.importers.lens import Lens
from scenemem.data.importers.options import ImportOptions

_NAME = re.compile("transforms", re.IGNORECASE)
_PINHOLE = "OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL"


def files_in(folder: Path) -> list[Path]:
    """Training views come first, so that scoring takes its queries from the others."""
    found = [path for path in files_ending(folder, (".json",)) if _NAME.match(path.name)]
    return sorted(found, key=lambda path: ("test" in path.stem.lower(), "val" in path.stem.lower()))


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    """One scene, from a file or from all of a folder's splits."""
    views: dict[Path, tuple[np.ndarray, Lens]] = {}
    missing: dict[str, None] = {}
    sources = files_in(path) if path.is_dir() else [path]
    for source in sources:
        content, find = read_json(source), ImageFinder(options.images or source.parent)
        if not (isinstance(content.get("frames"), list) and content["frames"]):
            raise ValueError(f"{source}: it has no list of frames")
        size = None
        for number, frame in enumerate(content["frames"]):
            try:
                settings = content | frame
                if image := find(str(settings["file_path"])):
                    size = size or decode(image).size
                    views.setdefault(image, (_matrix(settings), _lens(settings, size, content)))
                else:
                    missing[settings["file_path"]] = None
            except KeyError as error:
                raise ValueError(f"{source}: frame {number} has no {error}") from error
            except (TypeError, ValueError, ZeroDivisionError) as error:
                raise ValueError(f"{source}: frame {number}: {error}") from error
    if not views:
        raise ValueError(f"none of its images was found: {listed(list(missing))}")
    notes = []
    if missing:
        notes.append(f"{path}: left out, as their images are missing: {listed(list(missing))}")
    if len(sources) > 1:
        notes.append(f"{path}: {listed([each.name for each in sources])} make one scene")
    poses, lenses = zip(*views.values(), strict=True)
    yield Capture(list(views), np.stack(poses), lenses, notes)


def _matrix(frame: dict[str, Any]) -> np.ndarray:
    given = np.array(frame["transform_matrix"], np.float64)
    if given.shape not in ((4, 4), (3, 4)) or not np.isfinite(given).all():
        raise ValueError("transform_matrix is not 4x4, or holds NaN or infinity")
    matrix = np.eye(4)
    matrix[: len(given)] = given
    # Some exporters scale the whole matrix, rotation and all.
    matrix[:3, :3] /= np.linalg.norm(matrix[:3, :3], axis=0).mean() or 1
    return matrix


def _lens(frame: dict[str, Any], size: tuple[int, int], shared: dict[str, Any]) -> Lens:
    """`frame` holds the shared settings too, where it has none of its own."""
    model = str(frame.get("camera_model", "OPENCV")).upper()
    if model not in (*_PINHOLE, "OPENCV_FISHEYE"):
        raise ValueError(f"the camera model {model} cannot be imported")
    width, height = float(frame.get("w", size[0])), float(frame.get("h", size[1]))

    def focal(axis: str, extent: float) -> float | None:
        length, angle = frame.get(f"fl_{axis}"), frame.get(f"camera_angle_{axis}")
        own_angle = angle != shared.get(f"camera_angle_{axis}") and length == shared.get(
            f"fl_{axis}"
        )
        if angle and (own_angle or not length):
            return extent / 2 / math.tan(float(angle) / 2)
        return float(length) if length else None

    fx, fy = focal("x", width), focal("y", height)
    if not (fx or fy):
        raise ValueError("it has neither fl_x nor camera_angle_x")
    names = "k1", "k2", "k3", "k4", "p1", "p2"
    distortion = frame.get("distortion_params") or [frame.get(name, 0) for name in names]
    k1, k2, k3, k4, p1, p2 = map(float, distortion)
    return Lens(
        width,
        height,
        fx or fy or 0,
        fy or fx or 0,
        float(frame.get("cx", width / 2)),
        float(frame.get("cy", height / 2)),
        (k1, k2, k3, k4),
        (p1, p2),
        fisheye=model == "OPENCV_FISHEYE" or bool(frame.get("is_fisheye")),
    )
