"""Turns any Gymnasium environment's true pose into that of drifting odometry."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space

from scenemem import geometry
from scenemem.odometry import Drift, Odometers

type Info = dict[str, Any]
type Observation = dict[str, Any]

TRUE_POSE = "true_pose"
_STREAM = 1  # Keeps the errors apart from whatever the environment draws from the same seed.


def unbounded(pose: Any) -> spaces.Box:
    """Odometry can end up anywhere."""
    return spaces.Box(-geometry.MAX_DISTANCE, geometry.MAX_DISTANCE, pose.shape, pose.dtype)


class DriftingPose(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """The observation's pose starts each episode true, and then drifts. `info["true_pose"]` has
    the truth. Given a vector environment, it makes a `VectorDriftingPose`.

    Args:
        step: The deviation of each step's error along x and y, as a share of its length.
        turn: The deviation of each step's error in yaw, in radians.
        pose: The observation's key for x, y and yaw, or a camera-to-world matrix with z up.
    """

    def __new__(cls, env: Any = None, *args: Any, **options: Any) -> Any:
        if isinstance(env, VectorEnv):
            return VectorDriftingPose(env, *args, **options)
        return super().__new__(cls)

    def __init__(
        self, env: Any, step: float = Drift.step, turn: float = Drift.turn, pose: str = "pose"
    ) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, step=step, turn=turn, pose=pose)
        super().__init__(env)
        self.observation_space, self._key = _space(env.observation_space, pose), pose
        self._odometers = Odometers(Drift(step, turn), 1, env.observation_space[pose].shape)
        self._rng, self._ended = np.random.default_rng(), False

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._rng, self._ended = _seeded(seed, self._rng), False
        return self._drifted(observation, info, starts=True)

    def step(self, action: Any) -> tuple[Observation, Any, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        # An episode that was over and no longer is has been reset from within, as by `Autoreset`.
        starts, self._ended = self._ended and not (terminated or truncated), terminated or truncated
        observation, info = self._drifted(observation, info, starts)
        return observation, reward, terminated, truncated, info

    def _drifted(self, observation: Any, info: Info, starts: bool) -> tuple[Observation, Info]:
        true = np.asarray(observation[self._key])
        if starts:
            self._odometers.start([0], true[None], [self._rng])
        else:
            self._odometers.advance(true[None])
        drifted = self._odometers.poses[0].astype(true.dtype)
        return observation | {self._key: drifted}, info | {TRUE_POSE: true}


class VectorDriftingPose(VectorWrapper):
    """`DriftingPose` under any autoreset mode. World i of seed s drifts as one of seed s + i."""

    def __init__(
        self, env: VectorEnv, step: float = Drift.step, turn: float = Drift.turn, pose: str = "pose"
    ) -> None:
        super().__init__(env)
        space = self.single_observation_space = _space(env.single_observation_space, pose)
        self.observation_space, self._key = batch_space(space, self.num_envs), pose
        self._odometers = Odometers(Drift(step, turn), self.num_envs, space[pose].shape or ())
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self._rngs = np.random.default_rng().spawn(self.num_envs)
        self._everyone = np.ones(self.num_envs, bool)
        self._resets_next, self._started = ~self._everyone, False

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Observation, Info]:
        # Gymnasium's vector environments take the mask out of the options.
        mask = np.array((options or {}).get("reset_mask", self._everyone))
        observation, info = self.env.reset(seed=seed, options=options)
        mask, self._started = mask if self._started else self._everyone, True
        for world in np.flatnonzero(mask).tolist() if seed is not None else ():
            own = seed[world] if np.ndim(seed) else seed + world
            self._rngs[world] = _seeded(own, self._rngs[world])
        self._resets_next &= ~mask
        return self._drifted(observation, info, mask)

    def step(self, actions: Any) -> tuple[Observation, Any, Any, Any, Info]:
        observation, reward, terminated, truncated, info = self.env.step(actions)
        ended, starts, true = terminated | truncated, self._resets_next, observation[self._key]
        self._resets_next = ended & (self._mode == AutoresetMode.NEXT_STEP)
        if self._mode == AutoresetMode.SAME_STEP and ended.any():
            final, starts = info["final_obs"].copy(), ended
            last = [final[i][self._key] if ended[i] else true[i] for i in range(self.num_envs)]
            self._odometers.advance(np.array(last))
            for i in np.flatnonzero(ended):
                final[i] = final[i] | {self._key: self._odometers.poses[i].astype(true.dtype)}
            info = info | {"final_obs": final}
        else:
            self._odometers.advance(true)
        observation, info = self._drifted(observation, info, starts)
        return observation, reward, terminated, truncated, info

    def _drifted(self, observation: Any, info: Info, starts: Any) -> tuple[Observation, Info]:
        true, worlds = observation[self._key], np.flatnonzero(starts).tolist()
        self._odometers.start(worlds, true, [self._rngs[world] for world in worlds])
        drifted = {self._key: self._odometers.poses.astype(true.dtype)}
        return observation | drifted, info | {
            TRUE_POSE: true,
            f"_{TRUE_POSE}": self._everyone.copy(),
        }


def _seeded(seed: int | None, otherwise: np.random.Generator) -> np.random.Generator:
    return otherwise if seed is None else np.random.default_rng([seed, _STREAM])


def _space(space: Any, key: str) -> spaces.Dict:
    pose = space.get(key) if isinstance(space, spaces.Dict) else None
    if pose is None or pose.shape not in ((3,), (4, 4)) or np.dtype(pose.dtype).kind != "f":
        raise ValueError(
            f"the observation needs a key {key!r} with x, y and yaw or a 4x4 matrix, as floats; "
            "pass pose=KEY for another name"
        )
    return spaces.Dict(dict(space) | {key: unbounded(pose)})
