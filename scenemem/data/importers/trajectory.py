"""A table of poses, with images or a video beside it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from scenemem import geometry
from scenemem.data.importers import footage, pairing, tables
from scenemem.data.importers.capture import Capture, Doubt, Format, listed
from scenemem.data.importers.columns import ANGLES, INTRINSICS, MATRIX, QUATERNION
from scenemem.data.importers.folders import entry, files_ending, is_backup, rasters_in
from scenemem.data.importers.options import ImportOptions
from scenemem.data.importers.pictures import Picture, depth_maps, lens_size
from scenemem.data.importers.tables import Table
from scenemem.data.lens import Lens

SUFFIXES = ".txt", ".csv", ".tsv"
_CAMERA = re.compile(r"(camera[_-]?)?(intrinsics?|matrix)|k|cam_k")
_NOT_POSES = re.compile(r"rgb|depth|accel|imu|assoc|readme|licen|note|calib|intrins|times?$")
_POSES = re.compile(r"pose|traj|ground_?truth|odom")


def find(folder: Path, others: Sequence[Path] = (), surely: bool = False) -> list[Path]:
    """The table of poses, in a folder that also has images outside the folders `others`.

    With `surely`, only one whose name says so.
    """
    texts = files_ending(folder, SUFFIXES)
    current = [path for path in texts if not is_backup(path, texts)] or texts
    stems = {path: path.stem.lower() for path in current}
    found = [
        p for p, stem in stems.items() if not (_NOT_POSES.match(stem) or _CAMERA.fullmatch(stem))
    ]
    found = [path for path in found if _POSES.search(stems[path])] or found * (not surely)
    if not (found and footage.sources_in(folder, others)):
        return []
    if len(found) > 1:
        names = listed([path.name for path in found])
        raise ValueError(f"{folder}: {names} could each hold the poses; import one of them by name")
    return found


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    for table in tables.read_table(path, options.columns).scenes():
        paired = footage.pair(path, table, options.images)
        lenses = None if options.intrinsics else lenses_of(path.parent, table, paired)
        yield with_layers(
            posed(table, paired, options)._replace(lenses=lenses), path.parent, options
        )


def usually(capture: Capture) -> Capture:
    """For a format with a convention of its own, which only clear pictures overrule."""
    doubt = capture.doubt
    return capture._replace(doubt=doubt and doubt._replace(assume=not doubt.refusal))


def posed(table: Table, paired: footage.Paired, options: ImportOptions) -> Capture:
    """Pictures with their poses, and what the table leaves open about those."""
    columns, blend = table.numbers, paired.pairing.blend
    if MATRIX[0] in columns:
        poses, doubt = _matrices(columns), Doubt()
    elif set(QUATERNION) <= columns.keys() >= {"x", "y", "z"}:
        poses, doubt = _turned(columns, options), Doubt(quaternion=not table.has_header)
    elif {"x", "y", "yaw"} <= columns.keys():
        poses, doubt = _headed(table, options)
        if doubt.in_degrees is not None:
            doubt = doubt._replace(in_degrees=blend(doubt.in_degrees))
    else:
        raise ValueError(
            "expected columns x, y and yaw, or x, y, z, qx, qy, qz and qw; "
            f"found {', '.join(columns)}. Name them with --columns"
        )
    return Capture(paired.pictures, blend(poses), notes=paired.notes, doubt=doubt)


def from_quaternions(xyzw: np.ndarray, positions: np.ndarray) -> geometry.Poses:
    lengths = np.linalg.norm(xyzw, axis=1)
    if (wrong := ~(np.abs(lengths - 1) <= 0.05)).any():
        raise ValueError(
            f"the quaternion of pose {wrong.argmax() + 1} has length {lengths[wrong][0]:.3g}, not 1"
        )
    return geometry.compose(Rotation.from_quat(xyzw).as_matrix(), positions)


def lenses_of(folder: Path, table: Table, paired: footage.Paired) -> list[Lens] | None:
    """From the table's columns, or from a camera matrix in a file beside it."""
    if set(INTRINSICS) <= table.numbers.keys():
        rows = np.column_stack([table.numbers[name] for name in INTRINSICS])[paired.pairing.rows]
        size = lens_size(paired.pictures[0])
        return [Lens.from_opencv(*size, row) for row in rows]
    lens = lens_beside(folder, paired.pictures[0])
    return [lens] * len(paired.pictures) if lens else None


def lens_beside(folder: Path, picture: Picture) -> Lens | None:
    for path in files_ending(folder, SUFFIXES):
        if _CAMERA.fullmatch(path.stem.lower()) and len(tables.read_numbers(path)) in (9, 16):
            return Lens.from_opencv(*lens_size(picture), tables.read_matrix(path))
    return None


def beside(folder: Path, names: Sequence[str], pictures: Sequence[Picture]) -> list[Path | None]:
    """Each picture's file in the first of these subfolders that is there."""
    inside = next(filter(None, (entry(folder, name) for name in names)), None)
    paths = [picture for picture in pictures if isinstance(picture, Path)]
    return pairing.by_stem(paths, rasters_in(inside)) if inside and paths else []


def with_layers(capture: Capture, folder: Path, options: ImportOptions) -> Capture:
    """With the masks and depth that lie in folders so named. Integer depth needs a unit."""
    pictures = list(capture.pictures)
    capture = capture._replace(masks=beside(folder, ("masks", "mask"), pictures))
    paths = beside(folder, ("depth", "depths"), pictures)
    if options.depth_scale or all(path.suffix.lower() == ".npy" for path in paths if path):
        return capture._replace(depth=depth_maps(paths))
    note = f"{folder}: depth is left out for want of its unit; for mm, pass --depth-scale 1000"
    return capture._replace(notes=[*capture.notes, note])


def _matrices(columns: dict[str, np.ndarray]) -> geometry.Poses:
    rows = np.column_stack([columns[name] for name in MATRIX if name in columns])
    poses = np.tile(np.eye(4), (len(rows), 1, 1))
    poses[:, : rows.shape[1] // 4] = rows.reshape(len(rows), -1, 4)
    return poses


def _turned(columns: dict[str, np.ndarray], options: ImportOptions) -> geometry.Poses:
    positions = np.column_stack([columns[axis] for axis in "xyz"])
    if options.quaternion:
        written = [columns[name] for name in columns if name in QUATERNION]
        columns = {f"q{axis}": part for axis, part in zip(options.quaternion, written, strict=True)}
    try:
        return from_quaternions(np.column_stack([columns[name] for name in QUATERNION]), positions)
    except ValueError as error:
        advice = "if the columns are in another order, name them with --columns"
        raise ValueError(f"{error}; {advice}") from error


def _headed(table: Table, options: ImportOptions) -> tuple[geometry.Poses, Doubt]:
    columns = table.numbers
    x, y, z = columns["x"], columns["y"], columns.get("z", options.eye_height)
    unstated = [name for name in ANGLES if name in columns and name not in table.units]
    angles = np.array([columns[name] for name in unstated])

    def poses(unit: float) -> geometry.Poses:
        yaw, pitch, roll = (columns.get(n, 0 * x) * table.units.get(n, unit) for n in ANGLES)
        return geometry.tilt(geometry.ground_to_matrix(np.stack([x, y, yaw], 1), z), pitch, roll)

    if options.angles or not angles.any():
        unit = np.radians(1) if options.angles == "degrees" else 1
        return poses(unit), Doubt(headings=True, assume=True)
    refusal = ""
    if any(table.units.get(name, 1) != 1 for name in ANGLES):
        refusal = f"its header gives no unit for {' and '.join(unstated)}; pass --angles"
    try:
        options.radians(angles)
    except ValueError as error:
        refusal = str(error)
    return poses(1), Doubt(True, False, poses(np.radians(1)), not refusal, refusal)


OPTIONS = "images", "columns", "angles", "depth_scale"
FORMAT = Format("a table of poses", find, read, SUFFIXES, OPTIONS)
