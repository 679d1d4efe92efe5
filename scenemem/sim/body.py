"""The agent's body: a disc that turns, steps forward and slides along walls."""

import math
from enum import IntEnum
from typing import Any

import numpy as np
from gymnasium import spaces
from jaxtyping import Float

from scenemem.kernels import kernel
from scenemem.sim.layouts import FREE

RADIUS = 0.15
STEP = 0.2
TURN = math.radians(20)


class Action(IntEnum):
    FORWARD = 0
    LEFT = 1
    RIGHT = 2
    FORWARD_LEFT = 3
    FORWARD_RIGHT = 4


CONTROLS = np.array([[1, 0], [0, 1], [0, -1], [1, 1], [1, -1]], np.float64)
"""Each action's steps forward and turns anticlockwise."""


def action_space(continuous: bool) -> spaces.Space[Any]:
    return spaces.Box(-1, 1, (2,)) if continuous else spaces.Discrete(len(Action))


def controls(actions: np.ndarray, worlds: int, continuous: bool) -> Float[np.ndarray, "world 2"]:
    if not continuous:
        return chosen(CONTROLS, actions, worlds)
    is_numbers = actions.shape == (worlds, 2) and actions.dtype.kind in "fiu"
    if not is_numbers or not np.isfinite(actions).all():
        raise ValueError(f"expected a speed and a turn for each world, got {actions}")
    return actions.clip(-1, 1) * np.array([0.5, 1]) + (0.5, 0)


def chosen(
    choices: Float[np.ndarray, "action control"], actions: np.ndarray, worlds: int
) -> Float[np.ndarray, "world control"]:
    last, is_whole = len(choices) - 1, actions.shape == (worlds,) and actions.dtype.kind in "iu"
    if not is_whole or actions.min() < 0 or actions.max() > last:
        raise ValueError(f"expected one action from 0 to {last} for each world, got {actions}")
    return choices[actions]


@kernel
def move(layouts: Any, poses: Any, controls: Any) -> None:
    """Turn and step by `controls` (world, 2), each at most 1. `poses` (world, 3) changes."""
    for world in range(len(poses)):
        x, y, yaw = poses[world]
        forward, turn = controls[world]
        yaw = (yaw + TURN * turn + math.pi) % math.tau - math.pi
        # Half steps are shorter than the radius, so the centre never enters a wall.
        half = forward * STEP / 2
        for _ in range(2 if forward else 0):
            x, y = x + half * math.cos(yaw), y + half * math.sin(yaw)
            x, y = push_out(layouts[world], x, y)
        poses[world] = x, y, yaw


@kernel(inline="always")
def push_out(layout: Any, x: float, y: float) -> tuple[float, float]:
    i, j = int(x), int(y)
    beside, above = (i + 1 if x - i > 0.5 else i - 1), (j + 1 if y - j > 0.5 else j - 1)
    # Faces come before the corner, or a seam between two tiles would catch the body.
    for column, row in ((beside, j), (i, above), (beside, above)):
        if layout[row, column] != FREE:
            dx, dy = x - min(max(x, column), column + 1), y - min(max(y, row), row + 1)
            distance = math.hypot(dx, dy)
            if 0 < distance < RADIUS:
                x, y = x + dx * (RADIUS / distance - 1), y + dy * (RADIUS / distance - 1)
    return x, y
