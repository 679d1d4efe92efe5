"""The parts of any observation, as the flat numbers that agents take."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from jaxtyping import Float

MOST = 1024
"""Numbers from one key. A larger Box is averaged down, and a longer choice is one number."""

type Numbers = Float[np.ndarray, "world number"]


def leaves(whole: Any, space: spaces.Space[Any], name: str = "") -> Iterator[tuple[str, Any]]:
    """The parts of an observation, or of its space. Nested ones are named as in `robot.pose`."""
    if not isinstance(space, spaces.Dict | spaces.Tuple):
        yield name or "observation", whole
        return
    parts: Any = space.spaces
    for key, part in parts.items() if isinstance(parts, Mapping) else enumerate(parts):
        yield from leaves(whole[key], part, f"{name}.{key}" if name else str(key))


def flat_space(space: spaces.Space[Any]) -> spaces.Box | None:
    """The space of `flatten`'s numbers; None for a kind that has none, such as text."""
    if isinstance(space, spaces.Box):
        low, high = flatten(np.stack([space.low, space.high]), space)
        return spaces.Box(low, high, dtype=np.float64)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        size = flatten(np.zeros((1, *(space.shape or ())), int), space).shape[1]
        return spaces.Box(-np.inf, np.inf, (size,), np.float64)
    return None


def flatten(values: np.ndarray, space: spaces.Space[Any]) -> Numbers:
    """A choice becomes one-hot."""
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        if counts.sum(dtype=float) <= MOST:
            choices = (values - space.start).reshape(len(values), -1).T
            hot = [each[:, None] == np.arange(n) for each, n in zip(choices, counts, strict=True)]
            return np.concatenate(hot, 1).astype(float)
    values = values.astype(float)
    while values[0].size > MOST:
        axis = 1 + int(np.argmax(values.shape[1:]))
        values = np.add.reduceat(values / 2, np.arange(0, values.shape[axis], 2), axis)
    return values.reshape(len(values), -1)


def place(poses: Float[np.ndarray, "world ..."]) -> Numbers:
    """Where each camera is and which way it looks. Without it, a goal's x and y mean nothing."""
    if poses.ndim == 3:
        return np.column_stack([poses[:, :3, 3], poses[:, :3, 2]])
    return np.column_stack([poses[:, :2], np.cos(poses[:, 2]), np.sin(poses[:, 2])])


def toward(points: Float[np.ndarray, "world 2"], poses: Float[np.ndarray, "world 3"]) -> Numbers:
    """How far each point is, and the cosine and sine of its bearing from the heading."""
    dx, dy = (points - poses[:, :2]).T
    bearing = np.arctan2(dy, dx) - poses[:, 2]
    return np.column_stack([np.hypot(dx, dy), np.cos(bearing), np.sin(bearing)])
