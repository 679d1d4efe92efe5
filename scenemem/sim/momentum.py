"""A body with momentum. Actions push it or spin it, and walls take the speed that they stop."""

import math
from enum import IntEnum
from typing import Any

import numpy as np
from jaxtyping import Float

from scenemem.kernels import kernel
from scenemem.sim.body import RADIUS, push_out

STEP, TURN = 0.4, math.radians(30)
"""The most that it moves and turns in a step."""
KEPT = 0.6
"""The share of its velocity that carries on into the next step."""


class Push(IntEnum):
    FORWARD = 0
    BACK = 1
    STEP_LEFT = 2
    STEP_RIGHT = 3
    LOOK_LEFT = 4
    LOOK_RIGHT = 5


MIRRORED = Push.FORWARD, Push.BACK, Push.STEP_RIGHT, Push.STEP_LEFT, Push.LOOK_RIGHT, Push.LOOK_LEFT
CONTROLS = np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1], [0, 0, -1]], float)
"""Each action's push ahead, to the left and anticlockwise."""

# Each is shorter than the radius, so the centre never enters a wall.
_SUBSTEPS = math.ceil(STEP / RADIUS)


@kernel
def glide(layouts: Any, poses: Any, velocities: Any, controls: Any) -> None:
    """One step. `poses` and `velocities`, both (world, 3) in the maze's frame, change."""
    for world in range(len(poses)):
        x, y, yaw = poses[world]
        ahead, left, spin = controls[world]
        push = (1 - KEPT) * STEP
        dx = KEPT * velocities[world, 0] + push * (ahead * math.cos(yaw) - left * math.sin(yaw))
        dy = KEPT * velocities[world, 1] + push * (ahead * math.sin(yaw) + left * math.cos(yaw))
        turn = KEPT * velocities[world, 2] + (1 - KEPT) * TURN * spin
        for _ in range(_SUBSTEPS):
            x, y = push_out(layouts[world], x + dx / _SUBSTEPS, y + dy / _SUBSTEPS)
        velocities[world] = x - poses[world, 0], y - poses[world, 1], turn
        poses[world] = x, y, (yaw + turn + math.pi) % math.tau - math.pi


def steer(
    pose: Float[np.ndarray, "3"], velocity: Float[np.ndarray, "3"], point: Float[np.ndarray, "2"]
) -> Push:
    """The push that brings the velocity nearest to full speed toward `point`. It never turns."""
    wanted = STEP * np.exp(1j * np.angle(complex(*(point - pose[:2]))))
    lacking = (wanted - KEPT * complex(*velocity[:2])) * np.exp(-1j * pose[2])
    return Push((CONTROLS[:, :2] @ (lacking.real, lacking.imag)).argmax())
