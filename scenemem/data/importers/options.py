"""Settings of an import. Nothing here is slow to load."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Literal

from scenemem.data.conventions import Axes, Convention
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

PARTICULAR = {
    "set": "DeepMind's GQN sets",
    "images": "poses whose images lie elsewhere",
    "columns": "tables of poses",
    "angles": "tables and arrays of poses",
    "depth_scale": "depth in image files",
    "topic": "ROS bags",
}
"""Options that only some formats use, and what each is for."""


@dataclass(frozen=True, kw_only=True)
class ImportOptions(Convention):
    size: int | None = None
    """Store images ready for smn: as one centred pinhole with this shorter side, a multiple of 16.
    By default they keep their shape and their own intrinsics."""
    max_side: int = 640
    """Shrink images whose longer side is more than this."""
    set: GqnSet | None = None
    """Which of DeepMind's GQN sets it is, where neither its path nor its content shows that."""
    images: Path | None = None
    """The folder or the video of a scene's images, if they are not beside it."""
    columns: tuple[str, ...] = ()
    """A table's columns, if no header names them: image, frame, time, x, y, z, yaw, pitch,
    roll, qx, qy, qz, qw, or skip."""
    intrinsics: tuple[float, float, float, float] | None = None
    """fx, fy, cx and cy in pixels, as OpenCV gives them, where the files state none."""
    depth_scale: float | None = None
    """How many steps of an integer depth image make one unit of the poses: 1000 for millimetres."""
    topic: tuple[str, ...] = ()
    """Which of a bag's topics to use, where it has several of images or of poses."""
    eye_height: float = 0.5
    """The cameras' z, where a pose is only x, y and yaw."""
    overwrite: bool = False
    """Replace the output if it exists."""

    def __post_init__(self) -> None:
        if self.size is not None and not (0 < self.size <= MAX_SIDE and self.size % 16 == 0):
            raise ValueError(f"size must be a multiple of 16 up to {MAX_SIDE}, not {self.size}")
        if self.intrinsics and not all(0 < number < 1e6 for number in self.intrinsics):
            raise ValueError(f"intrinsics must be four positive numbers, not {self.intrinsics}")
        if not 0 < self.max_side <= MAX_SIDE:
            raise ValueError(f"max_side must be 1 to {MAX_SIDE}, not {self.max_side}")
        if self.depth_scale is not None and not 0 < self.depth_scale < 1e9:
            raise ValueError(f"depth_scale must be a positive number, not {self.depth_scale}")
        if self.images is not None:
            object.__setattr__(self, "images", Path(self.images).expanduser())

    def convention(self, usual: Axes) -> Convention:
        given = {field.name: getattr(self, field.name) for field in fields(Convention)}
        return replace(Convention(**given), axes=self.axes or usual)
