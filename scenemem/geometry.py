"""Poses as float64 camera-to-world matrices: OpenCV camera axes in a world with z up."""

from typing import Any

import numpy as np
from jaxtyping import Float

type Poses = Float[np.ndarray, "*batch 4 4"]
type GroundPoses = Float[np.ndarray, "*batch 3"]
"""x, y and yaw in radians; yaw 0 looks along +x and grows anticlockwise."""

MAX_DISTANCE = 1e8
"""Limit on every coordinate. Here float64 still resolves a millionth of a cell."""

# Loose enough for matrices printed with three decimals.
_RIGID_TOLERANCE = 5e-3
_LOOKING_ALONG_X = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])


def ground_motion(ground: GroundPoses) -> Poses:
    """The motion that turns about the z axis by yaw and then shifts by x and y."""
    cos, sin = np.cos(ground[..., 2]), np.sin(ground[..., 2])
    motion = np.zeros((*ground.shape[:-1], 4, 4))
    motion[..., 0, 0] = motion[..., 1, 1] = cos
    motion[..., 0, 1], motion[..., 1, 0] = -sin, sin
    motion[..., 2, 2] = motion[..., 3, 3] = 1
    motion[..., :2, 3] = ground[..., :2]
    return motion


def ground_to_matrix(ground: GroundPoses, eye_height: float | np.ndarray) -> Poses:
    """Level cameras at `eye_height`."""
    poses = ground_motion(np.asarray(ground, np.float64)) @ _LOOKING_ALONG_X
    poses[..., 2, 3] = eye_height
    return poses


def compose(
    rotations: Float[np.ndarray, "*batch 3 3"], positions: Float[np.ndarray, "*batch 3"]
) -> Poses:
    poses = np.tile(np.eye(4), (*positions.shape[:-1], 1, 1))
    poses[..., :3, :3], poses[..., :3, 3] = rotations, positions
    return poses


def tilt(poses: Poses, pitch: Any, roll: Any = 0.0) -> Poses:
    """Raise each camera's gaze by `pitch`, then lower its right side by `roll`."""
    for angle, a, b in ((pitch, 1, 2), (roll, 0, 1)):
        turn = np.tile(np.eye(4), (*np.shape(angle), 1, 1))
        turn[..., a, a] = turn[..., b, b] = np.cos(angle)
        turn[..., b, a], turn[..., a, b] = np.sin(angle), -np.sin(angle)
        poses = poses @ turn
    return poses


def upright(up: Any) -> Float[np.ndarray, "4 4"]:
    """The smallest turn that brings the direction `up` onto +z."""
    x, y, z = np.asarray(up, np.float64) / np.linalg.norm(up)
    if z < 1e-9 - 1:
        return np.diag([1.0, -1, -1, 1])
    cross = np.array([[0, 0, -x], [0, 0, -y], [x, y, 0]])
    return compose(np.eye(3) + cross + cross @ cross / (1 + z), np.zeros(3))


def matrix_to_ground(poses: Poses) -> GroundPoses:
    """Where each camera stands and heads, without its height, pitch and roll."""
    # The right axis still gives a heading when the camera looks straight up or down.
    forward, right = poses[..., :2, 2], poses[..., :2, 0]
    steep = np.hypot(forward[..., 0], forward[..., 1]) < 1e-3
    yaw = np.where(
        steep,
        np.arctan2(right[..., 0], -right[..., 1]),
        np.arctan2(forward[..., 1], forward[..., 0]),
    )
    return np.stack([poses[..., 0, 3], poses[..., 1, 3], yaw], axis=-1)


def wrap(angles: Any) -> Any:
    """The same angles, from -π to π."""
    return (angles + np.pi) % (2 * np.pi) - np.pi


def invert(poses: Poses) -> Poses:
    inverse = poses.copy()
    inverse[..., :3, :3] = poses[..., :3, :3].swapaxes(-1, -2)
    inverse[..., :3, 3:] = -inverse[..., :3, :3] @ poses[..., :3, 3:]
    return inverse


def random_ground_motion(rng: np.random.Generator, reach: float) -> Float[np.ndarray, "4 4"]:
    """A turn by any angle, then a shift of up to `reach` along each ground axis."""
    return ground_motion(rng.uniform(-1, 1, 3) * (reach, reach, np.pi))


def mirror(poses: Poses, about_x: float = 0.0) -> Poses:
    """The poses that go with left-right flipped images, in a world reflected at x = `about_x`."""
    flip = np.array([-1.0, 1, 1, 1])
    mirrored = poses * flip[:, None] * flip
    mirrored[..., 0, 3] += 2 * about_x
    return mirrored


def check_rigid(poses: Poses) -> None:
    """Raise ValueError unless every matrix is a finite rigid motion within `MAX_DISTANCE`."""
    if not np.isfinite(poses).all():
        raise ValueError("a pose holds NaN or infinity")
    if not np.abs(poses).max(initial=0) <= MAX_DISTANCE:
        raise ValueError(f"a pose lies more than {MAX_DISTANCE:,.0f} units from the origin")
    if np.abs(poses[..., 3, :] - (0, 0, 0, 1)).max(initial=0) > _RIGID_TOLERANCE:
        raise ValueError("a pose is no rigid motion: its last row is not 0 0 0 1 (transposed?)")
    rotations = poses[..., :3, :3]
    if np.abs(rotations @ rotations.swapaxes(-1, -2) - np.eye(3)).max(initial=0) > _RIGID_TOLERANCE:
        raise ValueError("a pose is no rigid motion: its rotation scales or shears")
    if (np.linalg.det(rotations) < 0).any():
        raise ValueError("a pose is no rigid motion: its rotation mirrors")
