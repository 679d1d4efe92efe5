"""How odometry errs, and how its steps chain onto other poses."""

import math
from dataclasses import dataclass

import numpy as np

from scenemem import geometry


@dataclass(frozen=True)
class Drift:
    """The deviations of odometry's errors, which add up from step to step."""

    step: float = 0.02
    """Along each axis, as a share of the step's length."""
    turn: float = math.radians(0.5)
    """In radians a step, however little the camera moves."""

    def __post_init__(self) -> None:
        if not (0 <= self.step <= 1 and 0 <= self.turn <= 0.2):
            raise ValueError(
                "a drift's step is a share from 0 to 1, and its turn 0 to 0.2 radians; "
                f"got {self.step} and {self.turn}"
            )

    def erred(self, start: np.ndarray, end: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """`end`, as odometry that was right at `start` would give it. The errors lie on the ground
        and about the z axis, as with wheels or an inertial unit."""
        is_matrix = end.shape[-1] == 4
        step = (end - start)[..., :2, 3] if is_matrix else (end - start)[..., :2]
        errors = rng.standard_normal((*step.shape[:-1], 3)) * (self.step, self.step, self.turn)
        errors[..., :2] *= np.linalg.norm(step, axis=-1, keepdims=True)
        if not is_matrix:
            return end + errors
        motion = geometry.ground_motion(errors)
        return geometry.compose(motion[..., :3, :3] @ end[..., :3, :3], (motion + end)[..., :3, 3])


def carried(pose: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Where a camera at `pose` gets by the step from `start` to `end`, taken in its own frame.

    All three are x, y and yaw, or all are 4x4 matrices.
    """
    if pose.shape[-1] == 4:
        return pose @ np.linalg.solve(start, end)
    step, turn = end - start, pose[..., 2] - start[..., 2]
    cos, sin = np.cos(turn), np.sin(turn)
    x, y = cos * step[..., 0] - sin * step[..., 1], sin * step[..., 0] + cos * step[..., 1]
    return np.stack([pose[..., 0] + x, pose[..., 1] + y, geometry.wrap(end[..., 2] + turn)], -1)
