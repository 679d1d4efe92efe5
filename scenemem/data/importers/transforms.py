"""transforms.json, in the forms of Blender's NeRF scenes, instant-ngp and nerfstudio."""

import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scenemem.config import read_json
from scenemem.data.importers.capture import Capture, Format, left_out, listed
from scenemem.data.importers.folders import ImageFinder, files_ending, is_backup
from scenemem.data.importers.options import ImportOptions
from scenemem.data.importers.pictures import DepthMap, lens_size
from scenemem.data.lens import Lens

_STANDARD = re.compile(r"transforms([_-](train|val|test)[a-z]*)?", re.IGNORECASE)
_PINHOLE = "OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL"


class _View(NamedTuple):
    pose: np.ndarray
    lens: Lens
    depth: DepthMap | None
    mask: Path | None


def files_in(folder: Path) -> list[Path]:
    """Training views come first, so that scoring takes its queries from the others."""
    found = [p for p in files_ending(folder, (".json",)) if p.name.lower().startswith("transforms")]

    def rank(path: Path) -> tuple[bool, bool, bool]:
        return (
            not _STANDARD.fullmatch(path.stem),
            "test" in path.stem.lower(),
            "val" in path.stem.lower(),
        )

    return sorted(found, key=rank)


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    """One scene, from a file or from all of a folder's splits."""
    views: dict[Path, _View] = {}
    missing: dict[str, None] = {}
    sources, used = files_in(path) if path.is_dir() else [path], list[Path]()
    for source in (each for each in sources if not is_backup(each, sources)):
        own = _views(source, options, missing)
        if not _STANDARD.fullmatch(source.stem) and own.keys() & views.keys():
            if _STANDARD.fullmatch(used[0].stem):
                continue
            raise ValueError(
                f"{used[0].name} and {source.name} pose the same images; import one of them by name"
            )
        views |= {image: view for image, view in own.items() if image not in views}
        used.append(source)
    if not views:
        raise ValueError(f"none of its images was found: {listed(list(missing))}")
    notes = left_out(path, "as their files are missing", list(missing))
    notes += left_out(
        path, "as other versions", [each.name for each in sources if each not in used]
    )
    if len(used) > 1:
        notes.append(f"{path}: {listed([each.name for each in used])} make one scene")
    poses, lenses, depth, masks = zip(*views.values(), strict=True)
    yield Capture(list(views), np.stack(poses), lenses, depth, masks, notes)


def _views(source: Path, options: ImportOptions, missing: dict[str, None]) -> dict[Path, _View]:
    content = read_json(source)
    finders = [ImageFinder(root) for root in (options.images, source.parent) if root]
    if not (isinstance(content.get("frames"), list) and content["frames"]):
        raise ValueError(f"{source}: it has no list of frames")

    def find(written: object) -> Path | None:
        found = next(filter(None, (each(str(written)) for each in finders)), None)
        if not found:
            missing[str(written)] = None
        return found

    views: dict[Path, _View] = {}
    size = None
    for number, frame in enumerate(content["frames"]):
        try:
            settings = content | frame
            if image := find(settings["file_path"]):
                size = size or lens_size(image)
                pose, lens = _matrix(settings), _lens(settings, size, content)
                mask = find(settings["mask_path"]) if settings.get("mask_path") else None
                views.setdefault(image, _View(pose, lens, _depth(settings, find), mask))
        except KeyError as error:
            raise ValueError(f"{source}: frame {number} has no {error}") from error
        except (TypeError, ValueError, ZeroDivisionError) as error:
            raise ValueError(f"{source}: frame {number}: {error}") from error
    return views


def _depth(frame: dict[str, Any], find: Callable[[object], Path | None]) -> DepthMap | None:
    """nerfstudio's is in millimetres, and instant-ngp's states its unit."""
    step = frame.get("integer_depth_scale") or frame.get("depth_unit_scale_factor")
    written = frame.get("depth_file_path") or (step and frame.get("depth_path"))
    path = find(written) if written else None
    return DepthMap(path, 1 / float(step or 0.001)) if path else None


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
    if model == "EQUIRECTANGULAR" or frame.get("latlong") or frame.get("equirectangular"):
        raise ValueError(
            "the pictures are EQUIRECTANGULAR panoramas; cut pinhole views out of them first"
        )
    if frame.get("orthographic") or "ftheta_p0" in frame:
        model = "ORTHOGRAPHIC" if frame.get("orthographic") else "FTHETA"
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


FORMAT = Format(
    "transforms.json",
    lambda folder: [folder] if files_in(folder) else [],
    read,
    suffixes=(".json",),
    options=("images", "depth_scale"),
    axes="opengl",
    owns=("colmap", "sparse"),
)
