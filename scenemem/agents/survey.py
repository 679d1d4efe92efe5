"""An environment's units, measured in a little random play, so that an agent's inputs suit it."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from jaxtyping import Float

from scenemem import geometry
from scenemem.agents.config import FIRST_TRAINING_SEED
from scenemem.agents.play import Play
from scenemem.agents.policy import RandomPolicy
from scenemem.agents.senses import goal_keys, on_ground
from scenemem.frames import as_poses

_EPISODES, _STEPS = 48, 16  # Many starts, since a goal changes only between episodes.
_FULL = 0.9  # The quantile of the moves that is a full step. The rest may be falls or jumps.


def survey(envs: VectorEnv) -> dict[str, Any]:
    """`stride`, `turn`, `up` and `scales`, as `Senses.of` takes them from the metadata."""
    space: Any = envs.single_observation_space
    keys, steps, firsts = goal_keys(space), [], []
    for start in range(0, _EPISODES, envs.num_envs):
        play = Play(envs, RandomPolicy(envs.single_action_space), FIRST_TRAINING_SEED + start)
        for step in range(_STEPS + 1):
            now = play.step() if step else play.now
            steps.append({key: now.observation[key].copy() for key in ("pose", *keys)})
            firsts.append(now.first)
    seen = {key: np.stack([each[key] for each in steps]) for key in steps[0]}
    scales = {key: _scale(np.concatenate(seen[key]), space[key]) for key in keys}
    return _motion(seen["pose"], np.stack(firsts)) | {"scales": scales}


def _motion(poses: Float[np.ndarray, "step world ..."], first: np.ndarray) -> dict[str, Any]:
    up = _up(as_poses(poses, eye_height=0))
    if poses.ndim == 3 and np.abs(poses[first][:, 2]).max() > 2 * math.tau:
        raise ValueError(
            f"a pose's third number is {np.abs(poses[first][:, 2]).max():.3g} at the start of an "
            "episode; it must be the yaw, in radians"
        )
    ground = on_ground(np.concatenate(poses), up).reshape(*first.shape, 3)
    moves = np.diff(ground, axis=0)[~first[1:]]
    lengths, angles = np.hypot(*moves.T[:2]), np.abs(geometry.wrap(moves[:, 2]))
    return {"stride": _full(lengths, 0), "turn": _full(angles, 1e-4), "up": up}


def _up(poses: geometry.Poses) -> list[float]:
    """Where the images' tops point on average; a coordinate axis if one is near."""
    mean = -poses.reshape(-1, 4, 4)[:, :3, 1].mean(0)
    axis = np.abs(mean).argmax()
    # A camera that is pitched leans off the axis, but its right stays level.
    if np.abs(poses[..., axis, 0]).mean() < 0.1 or not mean.any():
        return (np.eye(3)[axis] * np.copysign(1, mean[axis])).tolist()
    return (mean / np.linalg.norm(mean)).tolist()


def _full(moves: Float[np.ndarray, " move"], least: float) -> float:
    moves = moves[moves > max(least, 1e-3 * moves.max(initial=0))]
    return float(np.quantile(moves, _FULL)) if len(moves) else 1.0


def _scale(samples: Float[np.ndarray, "sample ..."], space: spaces.Box) -> list[list[float]]:
    """Each number's centre and spread. One that never changed spreads by its own size."""
    finite = np.ma.masked_invalid(samples.reshape(len(samples), -1).astype(float))
    centre, spread = finite.mean(0).filled(0), finite.std(0).filled(0)
    guess = np.minimum(
        np.maximum(np.abs(centre), 1), (space.high - space.low.astype(float)).ravel()
    )
    spread = np.where(spread > 1e-12 * np.abs(centre), spread, guess)
    return [centre.tolist(), np.where(spread > 0, spread, 1).tolist()]
