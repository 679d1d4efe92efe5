"""A folder of images with a TUM trajectory, or another table of poses."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from scenemem import geometry
from scenemem.data.importers import tables
from scenemem.data.importers.capture import Capture, listed
from scenemem.data.importers.folders import (
    ImageFinder,
    files_ending,
    has_images,
    images_in,
    subfolders,
)
from scenemem.data.importers.framing import decode
from scenemem.data.importers.lens import Lens
from scenemem.data.importers.options import ImportOptions
from scenemem.data.importers.tables import MATRIX, QUATERNION, Table

SUFFIXES = ".txt", ".csv", ".tsv"
_NOT_POSES = re.compile(r"rgb|depth|accel|imu|assoc|readme|licen|note|calib|intrins|times?$")
_POSES = re.compile(r"pose|traj|ground_?truth")
_IMAGE_FOLDERS = "rgb", "color", "colour", "images", "image", "imgs", "img", "frames"
_MAX_GAP = 0.02  # Seconds between an image and its pose, unless poses are sparser.


def table_in(folder: Path) -> Path | None:
    """The table of poses, in a folder that also has images."""
    found = [
        path for path in files_ending(folder, SUFFIXES) if not _NOT_POSES.match(path.stem.lower())
    ]
    if not (found and _image_folders(folder)):
        return None
    found = [path for path in found if _POSES.search(path.stem.lower())] or found
    if len(found) > 1:
        names = listed([path.name for path in found])
        raise ValueError(f"{folder}: {names} could each hold the poses; import one of them by name")
    return found[0]


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    table = tables.read_table(path, options.columns)
    if table.in_degrees and not options.angles:
        options = replace(options, angles="degrees")
    poses = _poses(table.numbers, options)
    images, rows, left_out = _match(table, len(poses), path.parent, options.images)
    if not images:
        raise ValueError(f"no image goes with any of its poses: {listed(left_out)}")
    lenses = None
    if options.intrinsics:
        fx, fy, cx, cy = options.intrinsics
        # OpenCV counts from the first pixel's centre.
        lenses = [Lens(*decode(images[0]).size, fx, fy, cx + 0.5, cy + 0.5)] * len(images)
    notes = [f"{path}: left out, for want of an image or a pose: {listed(left_out)}"]
    yield Capture(images, poses[rows], lenses, notes if left_out else ())


def _poses(columns: dict[str, np.ndarray], options: ImportOptions) -> geometry.Poses:
    if MATRIX[0] in columns:
        rows = np.column_stack([columns[name] for name in MATRIX if name in columns])
        poses = np.tile(np.eye(4), (len(rows), 1, 1))
        poses[:, : rows.shape[1] // 4] = rows.reshape(len(rows), -1, 4)
        return poses
    turned = set(QUATERNION) <= columns.keys()
    if not ({"x", "y", "z"} if turned else {"x", "y", "yaw"}) <= columns.keys():
        raise ValueError(
            "expected columns x, y and yaw, or x, y, z, qx, qy, qz and qw; "
            f"found {', '.join(columns)}. Name them with --columns"
        )
    x, y, z = columns["x"], columns["y"], columns.get("z", options.eye_height)
    if not turned:
        angles = [columns.get(name, 0 * x) for name in ("yaw", "pitch", "roll")]
        yaw, pitch, roll = options.radians(np.array(angles))
        return geometry.tilt(geometry.ground_to_matrix(np.stack([x, y, yaw], 1), z), pitch, roll)
    if options.quaternion:
        written = [columns[name] for name in columns if name in QUATERNION]
        columns = {f"q{axis}": part for axis, part in zip(options.quaternion, written, strict=True)}
    quaternions = np.column_stack([columns[name] for name in QUATERNION])
    lengths = np.linalg.norm(quaternions, axis=1)
    if (wrong := np.abs(lengths - 1) > 0.05).any():
        raise ValueError(
            f"the quaternion of pose {wrong.argmax() + 1} has length {lengths[wrong][0]:.3g}, "
            "not 1; if the columns are in another order, name them with --columns"
        )
    return geometry.compose(Rotation.from_quat(quaternions).as_matrix(), np.stack([x, y, z], 1))


def _match(
    table: Table, count: int, folder: Path, given: Path | None
) -> tuple[list[Path], list[int], list[str]]:
    """The images, the row of each, and the names of those left out."""
    if given and not given.is_dir():
        raise ValueError(f"--images {given} is not a folder")
    finders = [ImageFinder(each) for each in (given or folder, *_image_folders(given or folder))]
    listing = ImageFinder(folder)("rgb.txt")
    times, rows = table.numbers.get("time"), np.arange(count)
    found: Sequence[Path | None] = ()
    if table.images:
        names = table.images
    elif listing and times is not None:
        stamps, names = _listed_images(listing)
        rows = _nearest(times, stamps)
    else:
        found = images = _only_images(given or folder)
        names = [path.name for path in images]
        rows = _rows_of(images, table.numbers.get("index") if times is None else times, count)
    found = found or [next(filter(None, (find(name) for find in finders)), None) for name in names]
    kept = [
        (image, row) for image, row in zip(found, rows.tolist(), strict=True) if image and row >= 0
    ]
    left_out = [
        name for name, image, row in zip(names, found, rows, strict=True) if not image or row < 0
    ]
    return [image for image, _ in kept], [row for _, row in kept], left_out


def _rows_of(images: list[Path], times: np.ndarray | None, count: int) -> np.ndarray:
    """By the times in the images' names; else in order, if there is one image for each pose."""
    if times is not None and all(re.fullmatch(r"\d+\.?\d*", path.stem) for path in images):
        stamps = np.array([float(path.stem) for path in images])
        rows = _nearest(times, stamps)
        # Images counted from 1 and poses from 0 are not a frame apart.
        counted = len(images) == count and stamps.max() < 1e8 and not np.any(stamps % 1)
        if (rows >= 0).mean() >= (1 if counted else 0.5):
            return rows
    if len(images) != count:
        raise ValueError(
            f"it has {count:,} poses for {len(images):,} images, and no names or "
            "timestamps that pair them"
        )
    return np.arange(count) if times is None else times.argsort(kind="stable")


def _image_folders(folder: Path) -> list[Path]:
    inside = [path for path in subfolders(folder) if "depth" not in path.name.lower()]
    usual = [path for path in inside if path.name.lower() in _IMAGE_FOLDERS and has_images(path)]
    return usual or [path for path in (folder, *inside) if has_images(path)]


def _only_images(folder: Path) -> list[Path]:
    folders = _image_folders(folder)
    if len(folders) != 1:
        cause = f"there are images in {listed(folders)}" if folders else f"{folder} has no images"
        raise ValueError(f"{cause}; name their folder with --images")
    return images_in(folders[0])


def _listed_images(path: Path) -> tuple[np.ndarray, list[str]]:
    lines = (
        re.fullmatch(r"\s*(\d+\.?\d*)[\s,;]+(.+?)\s*", line) for line in tables.read_lines(path)
    )
    rows = [line.groups() for line in lines if line]
    if not rows:
        raise ValueError(f"{path.name} has no line of a timestamp and an image")
    return np.array([float(stamp) for stamp, _ in rows]), [name for _, name in rows]


def _nearest(times: np.ndarray, stamps: np.ndarray) -> np.ndarray:
    """The row nearest in time to each stamp, or -1 if none is near."""
    order = times.argsort()
    ordered = times[order]
    index = np.searchsorted((ordered[1:] + ordered[:-1]) / 2, stamps)
    interval = np.median(np.diff(ordered)) if len(times) > 1 else 0
    # In seconds, half a long interval would pair an image with a pose from somewhere else.
    gap = max(_MAX_GAP, interval / 2 if interval > 1000 else min(interval / 2, 0.05))
    return np.where(np.abs(ordered[index] - stamps) <= gap, order[index], -1)
