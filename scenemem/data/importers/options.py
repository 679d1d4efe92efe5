"""Settings of an import. Nothing here is slow to load."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from scenemem.data.conventions import Convention
from scenemem.frames import MAX_SIDE

GqnSet = Literal[
    "jaco",
    "mazes",
    "rooms_free_camera_no_object_rotations",
    "rooms_free_camera_with_object_rotations",
    "rooms_ring_camera",
    "shepard_metzler_5_parts",
    "shepard_metzler_7_parts",
]


@dataclass(frozen=True, kw_only=True)
class ImportOptions(Convention):
    size: int | None = None
    """The images' shorter side, a multiple of 16. By default 64, but images that a model can
    take as they are, up to 128 a side, are kept."""
    set: GqnSet | None = None
    """Which of DeepMind's GQN sets it is, where neither its path nor its content shows that."""
    images: Path | None = None
    """The folder of a pose table's images, if they are not beside it."""
    columns: tuple[str, ...] = ()
    """A table's columns, if no header names them: image, time, x, y, z, yaw, pitch, roll, qx, qy,
    qz, qw, or skip."""
    intrinsics: tuple[float, float, float, float] | None = None
    """fx, fy, cx and cy of a table's images in pixels, to centre them and square their pixels."""
    eye_height: float = 0.5
    """The cameras' z, where a pose is only x, y and yaw."""
    overwrite: bool = False
    """Replace the output if it exists."""

    def __post_init__(self) -> None:
        if self.size is not None and not (0 < self.size <= MAX_SIDE and self.size % 16 == 0):
            raise ValueError(f"size must be a multiple of 16 up to {MAX_SIDE}, not {self.size}")
        if self.intrinsics and not all(0 < number < 1e6 for number in self.intrinsics):
            raise ValueError(f"intrinsics must be four positive numbers, not {self.intrinsics}")
