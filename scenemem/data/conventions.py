"""The ways that other programs' poses differ from ours, for importing and for checking."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from scenemem import geometry
from scenemem.geometry import Poses

Axes = Literal["opencv", "opengl", "ros", "ned", "unity", "unreal"]
Heading = Literal["+x", "+y", "-x", "-y"]

# Where OpenCV's right, down and forward lie among each camera's axes; and the signs that make a
# left-handed world right-handed while its up stays up.
_AXES = {
    "opencv": ("+x +y +z", (1, 1, 1)),
    "opengl": ("+x -y -z", (1, 1, 1)),
    "ros": ("-y -z +x", (1, 1, 1)),
    "ned": ("+y +z +x", (1, 1, 1)),
    "unity": ("+x -y +z", (1, 1, -1)),
    "unreal": ("+y -z +x", (1, -1, 1)),
}


@dataclass(frozen=True, kw_only=True)
class Convention:
    """How a file's poses are meant. None stands for what is usual in its format."""

    axes: Axes | None = None
    """The camera's x, y and z. opencv: right, down, forward. opengl: right, up, back. ros: forward,
    left, up. ned: forward, right, down. unity: right, up, forward. unreal: forward, right, up.
    The default is the format's own, or where it has none, what the pictures show."""
    world_to_camera: bool = False
    """The poses map the world into the camera's frame."""
    mirror_yaw: bool = False
    """Yaw grows the other way round."""
    yaw_zero: Heading | None = None
    """Where the camera looks at a yaw of 0, if not along +x."""
    quaternion: Literal["xyzw", "wxyz"] | None = None
    """The order of a quaternion's numbers. By default a table's header tells, or its pictures."""
    angles: Literal["radians", "degrees"] | None = None
    """Of yaw, pitch and roll in tables and arrays."""

    def apply(self, poses: Poses) -> Poses:
        """From matrices as a file has them to ours."""
        geometry.check_rigid(poses)
        if self.quaternion:
            poses = _reorder(poses, -1 if self.quaternion == "wxyz" else 1)
        if self.world_to_camera:
            poses = geometry.invert(poses)
        if self.axes not in (None, "opencv"):
            world, camera = _changes(self.axes)
            poses = world @ poses @ camera
        return _turned(_mirror_yaw(poses) if self.mirror_yaw else poses, self._quarters)

    def undo(self, poses: Poses) -> Poses:
        """The matrices as the file had them, with the quaternions as they were understood."""
        poses = _turned(poses, -self._quarters)
        world, camera = _changes(self.axes)
        poses = world @ (_mirror_yaw(poses) if self.mirror_yaw else poses) @ camera.T
        return geometry.invert(poses) if self.world_to_camera else poses

    def flags(self, instead_of: "Convention") -> str:
        """The import options that differ."""
        changes = []
        for name in ("axes", "quaternion", "world_to_camera", "mirror_yaw", "yaw_zero", "angles"):
            value, flag = getattr(self, name), name.replace("_", "-")
            if value is not None and value != getattr(instead_of, name):
                forms = {True: f"--{flag}", False: f"--no-{flag}"}
                changes.append(
                    forms.get(value, f"--{flag}{'=' if '-' in str(value) else ' '}{value}")
                )
        return " ".join(changes)

    @property
    def _quarters(self) -> int:
        return get_args(Heading).index(self.yaw_zero or "+x")

    def radians(self, angles: np.ndarray) -> np.ndarray:
        if self.angles is None and np.abs(angles).max(initial=0) > 2.01 * np.pi:
            raise ValueError(
                f"an angle of {angles.flat[np.abs(angles).argmax()]:g} is more than a full turn "
                "in radians; pass --angles degrees, or --angles radians if they do wind on"
            )
        return np.radians(angles) if self.angles == "degrees" else angles


def _changes(axes: Axes | None) -> tuple[np.ndarray, np.ndarray]:
    """What multiplies a pose from the left, and from the right."""
    directions, signs = _AXES[axes or "opencv"]
    camera = np.diag([0.0, 0, 0, 1])
    for column, (sign, axis) in enumerate(map(tuple, directions.split())):
        camera["xyz".index(axis), column] = int(f"{sign}1")
    return np.diag([*signs, 1.0]), camera


def _turned(poses: Poses, quarters: int) -> Poses:
    """Each camera about its own place."""
    if not quarters:
        return poses
    turn = geometry.ground_motion(np.array([0, 0, quarters * np.pi / 2]))[:3, :3].round()
    return geometry.compose(turn @ poses[..., :3, :3], poses[..., :3, 3])


def _mirror_yaw(poses: Poses) -> Poses:
    mirrored = poses.copy()
    mirrored[..., :3, :3] *= np.outer([1, -1, 1], [-1, 1, 1])
    return mirrored


def _reorder(poses: Poses, shift: int) -> Poses:
    from scipy.spatial.transform import Rotation  # It is slow to import, and --help needs none.

    numbers = Rotation.from_matrix(poses[..., :3, :3].reshape(-1, 3, 3)).as_quat()
    rotations = Rotation.from_quat(np.roll(numbers, shift, axis=1)).as_matrix()
    return geometry.compose(rotations.reshape(*poses.shape[:-2], 3, 3), poses[..., :3, 3])
