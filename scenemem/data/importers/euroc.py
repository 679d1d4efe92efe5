"""EuRoC's layout: the first camera, with the body's true poses at their own rate."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from scenemem import geometry
from scenemem.data.importers import pairing, tables
from scenemem.data.importers.capture import Capture, Format, left_out
from scenemem.data.importers.folders import ImageFinder, entry
from scenemem.data.importers.footage import read_listing
from scenemem.data.importers.options import ImportOptions
from scenemem.data.importers.trajectory import from_quaternions
from scenemem.data.lens import Lens

_TRUTHS = "state_groundtruth_estimate0", "vicon0", "mocap0"


def find(folder: Path) -> list[Path]:
    camera = entry(folder, "cam0", "sensor.yaml") and entry(folder, "cam0", "data.csv")
    truth = (entry(folder, name, "data.csv") for name in _TRUTHS) if camera else ()
    return list(filter(None, truth))[:1]


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    camera = path.parent.parent / "cam0"
    rows = [row[:8] for row in tables.read_rows(path) if row[0][:1].isdigit()]
    if not rows or min(map(len, rows)) < 8:
        raise ValueError("expected rows of a time, a position and a quaternion")
    numbers = np.array(rows, np.float64)
    stamps, names = read_listing(camera / "data.csv")
    paired = pairing.by_time(numbers[:, 0] * 1e-9, stamps)
    sensed = paired.blend(from_quaternions(numbers[:, [5, 6, 7, 4]], numbers[:, 1:4]))
    try:
        sensor = _sensor(camera)
        to_body = _to_body(_sensor(path.parent)) if entry(path.parent, "sensor.yaml") else np.eye(4)
        poses, lens = sensed @ geometry.invert(to_body) @ _to_body(sensor), _lens(sensor)
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise ValueError(f"a sensor.yaml is damaged or lacks an entry ({error!r})") from error
    found = list(map(ImageFinder(camera / "data"), (names[index] for index in paired.images)))
    there = np.array([image is not None for image in found], bool)
    lost = [names[i] for i in np.setdiff1d(np.arange(len(names)), paired.images[there])]
    notes = left_out(path, "for want of an image or a pose", lost)
    yield Capture(list(filter(None, found)), poses[there], [lens] * there.sum(), notes=notes)


def _sensor(folder: Path) -> Any:
    lines = tables.read_lines(folder / "sensor.yaml")
    # OpenCV writes a first line and tags that are not YAML's.
    return yaml.safe_load(re.sub(r"^%YAML.*|!!opencv-matrix", "", "\n".join(lines)))


def _to_body(sensor: Any) -> np.ndarray:
    return np.array(sensor["T_BS"]["data"], np.float64).reshape(4, 4)


def _lens(sensor: Any) -> Lens:
    camera, bend = sensor.get("camera_model", "pinhole"), sensor.get("distortion_model", "none")
    if camera != "pinhole" or bend not in ("radial-tangential", "radtan", "equidistant", "none"):
        raise ValueError(f"a {camera} camera with {bend} distortion cannot be imported")
    factors = np.array(sensor.get("distortion_coefficients", ()), np.float64)
    width, height = sensor["resolution"]
    return Lens.from_opencv(width, height, sensor["intrinsics"], factors, bend == "equidistant")


FORMAT = Format("EuRoC", find, read)
