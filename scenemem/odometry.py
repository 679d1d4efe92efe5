"""How odometry errs, and how its steps chain onto other poses."""

import math
from collections.abc import Sequence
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


USUAL_DRIFT = Drift()


class Odometers:
    """One for each of a batch of worlds. Their errors lie on the ground and about the z axis, as
    with wheels or an inertial unit. A pose has `shape`: (3,) or (4, 4)."""

    def __init__(self, drift: Drift, worlds: int, shape: tuple[int, ...]) -> None:
        self.drift = drift
        self.poses, self._true = np.zeros((2, worlds, *shape))
        self._rngs: dict[int, np.random.Generator] = {}

    def start(
        self, worlds: Sequence[int], true: np.ndarray, rngs: Sequence[np.random.Generator]
    ) -> None:
        """Set some worlds to the truth, which has a row for every world. Nothing is drawn from
        `rngs` themselves."""
        for world, rng in zip(worlds, rngs, strict=True):
            self.poses[world] = self._true[world] = true[world]
            self._rngs[world] = rng.spawn(1)[0]

    def advance(self, true: np.ndarray) -> None:
        drift, is_matrix = self.drift, true.shape[-1] == 4
        steps = (true - self._true)[:, :2, 3] if is_matrix else (true - self._true)[:, :2]
        errors = np.array([self._rngs[world].standard_normal(3) for world in range(len(true))])
        errors *= drift.step, drift.step, drift.turn
        errors[:, :2] *= np.linalg.norm(steps, axis=1, keepdims=True)
        if is_matrix:
            motion = geometry.ground_motion(errors)
            felt = geometry.compose(motion[:, :3, :3] @ true[:, :3, :3], (motion + true)[:, :3, 3])
        else:
            felt = true + errors
        self.poses, self._true = carried(self.poses, self._true, felt), true.astype(np.float64)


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
