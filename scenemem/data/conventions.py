"""The ways that other programs' poses differ from ours, for importing and for checking."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from scenemem import geometry
from scenemem.geometry import Poses

_FLIP_Y_AND_Z = np.array([1, -1, -1, 1])


@dataclass(frozen=True, kw_only=True)
class Convention:
    """How a file's poses are meant. None stands for what is usual in its format."""

    axes: Literal["opencv", "opengl"] | None = None
    """opencv: y down, z forward. opengl: y up, z backward. The default is the format's own."""
    world_to_camera: bool = False
    """The poses map the world into the camera's frame."""
    mirror_yaw: bool = False
    """Yaw grows the other way round."""
    quaternion: Literal["xyzw", "wxyz"] | None = None
    """The order of a quaternion's numbers. By default a table's header tells, or else xyzw."""
    angles: Literal["radians", "degrees"] | None = None
    """Of yaw, pitch and roll in tables and arrays."""

    def apply(self, poses: Poses) -> Poses:
        """From matrices as a file has them to ours."""
        geometry.check_rigid(poses)
        if self.quaternion:
            poses = _reorder(poses, -1 if self.quaternion == "wxyz" else 1)
        if self.world_to_camera:
            poses = geometry.invert(poses)
        if self.axes == "opengl":
            poses = poses * _FLIP_Y_AND_Z
        return _mirror_yaw(poses) if self.mirror_yaw else poses

    def undo(self, poses: Poses) -> Poses:
        """The matrices as the file had them, with the quaternions as they were understood."""
        poses = _mirror_yaw(poses) if self.mirror_yaw else poses
        poses = Convention(axes=self.axes).apply(poses)
        return geometry.invert(poses) if self.world_to_camera else poses

    def with_axes(self, usual: Literal["opencv", "opengl"]) -> "Convention":
        return replace(self, axes=self.axes or usual)

    def radians(self, angles: np.ndarray) -> np.ndarray:
        if self.angles is None and np.abs(angles).max(initial=0) > 2.01 * np.pi:
            raise ValueError(
                f"an angle of {angles.flat[np.abs(angles).argmax()]:g} is more than a full turn "
                "in radians; pass --angles degrees, or --angles radians if they do wind on"
            )
        return np.radians(angles) if self.angles == "degrees" else angles


def _mirror_yaw(poses: Poses) -> Poses:
    mirrored = poses.copy()
    mirrored[..., :3, :3] *= np.outer([1, -1, 1], [-1, 1, 1])
    return mirrored


def _reorder(poses: Poses, shift: int) -> Poses:
    from scipy.spatial.transform import Rotation  # It is slow to import, and --help needs none.

    numbers = Rotation.from_matrix(poses[..., :3, :3].reshape(-1, 3, 3)).as_quat()
    rotations = Rotation.from_quat(np.roll(numbers, shift, axis=1)).as_matrix()
    return geometry.compose(rotations.reshape(*poses.shape[:-2], 3, 3), poses[..., :3, 3])
