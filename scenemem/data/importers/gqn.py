"""DeepMind's GQN sets, as `.tfrecord` files or converted to `.pt` and `.pt.gz`.

A camera is x, y, z, yaw and pitch. The sets do not agree on the direction of yaw.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

import numpy as np
from jaxtyping import Float

from scenemem import geometry
from scenemem.data.importers import tfrecord
from scenemem.data.importers.capture import Capture, Format
from scenemem.data.importers.folders import files_ending
from scenemem.data.importers.options import GqnSet, ImportOptions
from scenemem.data.importers.pickles import load_pairs
from scenemem.data.importers.pictures import Picture, decode

type Cameras = Float[np.ndarray, "view 5"]

_CLOCKWISE = "shepard_metzler_5_parts", "shepard_metzler_7_parts"
_CONFIRMED = *_CLOCKWISE, "mazes", "rooms_ring_camera"
_BY_PIXELS_AND_VIEWS = {
    (84, 300): "mazes",
    (64, 11): "jaco",
    (128, 10): "rooms_free_camera_with_object_rotations",
}


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    name: str | None = options.set or _named_by(path)
    for number, (frames, numbers) in enumerate(_pairs(path)):
        pictures, cameras = _pictures(frames), np.array(numbers, np.float64)
        if cameras.size != 5 * len(pictures) or not cameras.size:
            raise ValueError(
                f"scene {number} has {len(pictures)} frames but {cameras.size} camera numbers; "
                "GQN has 5 for each frame"
            )
        cameras = cameras.reshape(-1, 5)
        if not np.isfinite(cameras).all():
            raise ValueError(f"scene {number}: a pose holds NaN or infinity")
        name = name or _shown_by(pictures, cameras)
        note = f"{name} publishes no direction of yaw; anticlockwise is assumed. Run scenemem check"
        notes = [note] * (name not in _CONFIRMED)
        yield Capture(pictures, _poses(cameras, name in _CLOCKWISE), notes=notes)


def _pairs(path: Path) -> Iterator[tuple[Any, Any]]:
    if ".tfrecord" not in path.name.lower():
        yield from load_pairs(path)
        return
    for example in tfrecord.examples(path):
        if not {"frames", "cameras"} <= example.keys():
            raise ValueError(f"expected GQN's frames and cameras, found {', '.join(example)}")
        yield list(example["frames"]), list(example["cameras"])


def _pictures(frames: Any) -> list[Picture]:
    if isinstance(frames, list) and all(isinstance(frame, bytes) for frame in frames):
        return frames
    frames = np.asarray(frames)
    if frames.dtype.kind == "S":
        return frames.ravel().tolist()
    if frames.ndim not in (4, 5) or (frames.ndim == 5 and len(frames) > 1):
        raise ValueError(f"expected JPEG strings or one scene's images, got shape {frames.shape}")
    if frames.dtype.kind == "f":
        frames = (frames * (255 if frames.max() <= 1 else 1)).round().astype(np.uint8)
    frames = frames.reshape(-1, *frames.shape[-3:])
    return list(frames if frames.shape[-1] == 3 else np.moveaxis(frames, 1, -1))


def _poses(cameras: Cameras, clockwise: bool) -> geometry.Poses:
    x, y, z, yaw, pitch = cameras.T
    level = geometry.ground_to_matrix(np.stack([x, y, -yaw if clockwise else yaw], 1), z)
    return geometry.tilt(level, pitch)


def _named_by(path: Path) -> str | None:
    """The nearest folder, or the file, with a set's name."""
    for part in (path.name, *(parent.name for parent in path.absolute().parents[:2])):
        for name in get_args(GqnSet):
            if part.lower().startswith(name) and not part[len(name) :][:1].isalpha():
                return name
    return None


def _shown_by(pictures: list[Picture], cameras: Cameras) -> str:
    if np.allclose(cameras[:, :3], -10 / 3 * _poses(cameras, clockwise=True)[:, :3, 2], atol=0.01):
        return _CLOCKWISE[0]
    if name := _BY_PIXELS_AND_VIEWS.get((decode(pictures[0]).shape[1], len(pictures))):
        return name
    raise ValueError(
        "it does not show which GQN set it is, and their directions of yaw differ; "
        f"pass --set with one of {', '.join(get_args(GqnSet))}"
    )


_SUFFIXES = ".tfrecord", ".tfrecords", ".pt", ".pt.gz"
FORMAT = Format(
    "GQN", lambda folder: files_ending(folder, _SUFFIXES), read, _SUFFIXES, ("set",), packed=True
)
