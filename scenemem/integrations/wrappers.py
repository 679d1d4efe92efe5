"""Give any Gymnasium environment, single or vectorised, a scene memory."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from scenemem.integrations.sensors import Getter, Sensors
from scenemem.models.base import SceneModel
from scenemem.remember import Memory

Info = dict[str, Any]
Observation = dict[str, Any]

GAIN = "entropy_gain"


class _Remembering:
    """What the single and the vector wrapper share."""

    def __init__(
        self,
        env: gymnasium.Env[Any, Any] | VectorEnv,
        model: SceneModel,
        *,
        image: Getter = "image",
        pose: Getter = "pose",
        key: str | None = "memory",
        fade: float = 0.0,
        curiosity: float = 0.0,
        curiosity_cap: float = 0.3,
    ) -> None:
        self.frames, self.key = Sensors(env, image, pose), key
        self._curiosity, self._cap = curiosity, curiosity_cap
        if self.frames.image_size != model.config.image_size:
            raise ValueError(
                f"the images are {self.frames.image_size}, but the model takes "
                f"{model.config.image_size}; render at that size, pass "
                "image=lambda observation, info: ... to resize them, or train a model on this size"
            )
        if isinstance(env, VectorEnv):
            batch, space = env.num_envs, env.single_observation_space
        else:
            batch, space = None, env.observation_space
        self.memory = model.new_memory(batch, fade)
        self._whole = None if isinstance(space, spaces.Dict) else "observation"
        if self.frames.whole_is_image:
            self._whole = "image"
        parts: Any = {self._whole: space} if self._whole else dict(space)  # type: ignore[call-overload]
        if key in parts:
            raise ValueError(f"the observation already has {key!r}; pass key=ANOTHER_NAME")
        if key:
            shape = model.new_memory().read(np.zeros(3)).shape
            parts[key] = spaces.Box(-np.inf, np.inf, shape, np.float32)
        self.space: spaces.Dict = spaces.Dict(parts)

    def write(self, memory: Memory, images: np.ndarray, poses: np.ndarray) -> tuple[Any, Any]:
        """The gain, and the code if one is wanted."""
        return memory.write(images, poses), memory.read(poses) if self.key else None

    def joined(self, observation: Any, code: np.ndarray | None) -> Observation:
        parts = {self._whole: observation} if self._whole else dict(observation)
        return parts | ({self.key: code} if self.key else {})

    def bonus(self, gain: Any) -> Any:
        return np.clip(self._curiosity * gain, 0, self._cap)


class SceneMemoryWrapper(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Writes each frame to `self.memory`, which is cleared for each episode.

    The observation becomes a dict that also holds the memory's code, and `info["entropy_gain"]`
    is the fall in entropy. Given a vector environment, it makes a `VectorSceneMemoryWrapper`.

    Args:
        image: The observation's key for the image, or a function of observation and info.
            An observation that is just an image needs neither.
        pose: The same for the pose: x, y and yaw, or a 4x4 camera-to-world matrix.
        key: The name of the code in the observation. With None, no code is read.
        fade: The share of a cell's contents that each new view of it replaces.
        curiosity: Reward added for each nat of gain.
        curiosity_cap: The most that is added in one step.
    """

    def __new__(cls, env: Any = None, *args: Any, **options: Any) -> Any:
        if isinstance(env, VectorEnv):
            return VectorSceneMemoryWrapper(env, *args, **options)
        return super().__new__(cls)

    def __init__(self, env: Any, model: SceneModel, **options: Any) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(
            self, model=model, _disable_deepcopy=True, **options
        )
        super().__init__(env)
        self._shared = _Remembering(env, model, **options)
        self.memory, self.observation_space = self._shared.memory, self._shared.space

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        observation, info = self.env.reset(seed=seed, options=options)
        self.memory.reset()
        return self._observe(observation, info)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        observation, info = self._observe(observation, info)
        reward = float(reward) + float(self._shared.bonus(info[GAIN]))
        return observation, reward, terminated, truncated, info

    def _observe(self, observation: Any, info: Info) -> tuple[Observation, Info]:
        gain, code = self._shared.write(self.memory, *self._shared.frames(observation, info))
        return self._shared.joined(observation, code), info | {GAIN: gain}


class VectorSceneMemoryWrapper(VectorWrapper):
    """`SceneMemoryWrapper` for all worlds at once, under any autoreset mode.

    Functions for `image` and `pose` get the batched observation and info.
    """

    def __init__(self, env: VectorEnv, model: SceneModel, **options: Any) -> None:
        super().__init__(env)
        self._shared = _Remembering(env, model, **options)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self.memory, self.single_observation_space = self._shared.memory, self._shared.space
        self.observation_space = batch_space(self._shared.space, self.num_envs)
        self._everyone = np.ones(self.num_envs, bool)
        self._resets_next = ~self._everyone
        key = self._shared.key
        self._code: Any = (
            create_empty_array(self._shared.space[key], self.num_envs) if key else None
        )

    def reset(self, *, seed: Any = None, options: Info | None = None) -> tuple[Observation, Info]:
        # Gymnasium's vector environments take the mask out of the options.
        mask = np.array((options or {}).get("reset_mask", self._everyone))
        observation, info = self.env.reset(seed=seed, options=options)
        self.memory.reset(mask)
        self._resets_next &= ~mask
        info = self._write(observation, info, mask)
        return self._shared.joined(observation, self._code), info

    def step(self, actions: Any) -> tuple[Observation, Any, Any, Any, Info]:
        observation, reward, terminated, truncated, info = self.env.step(actions)
        ended, restarted = terminated | truncated, self._resets_next
        self._resets_next = ended & (self._mode == AutoresetMode.NEXT_STEP)
        if self._mode == AutoresetMode.SAME_STEP and ended.any():
            info, restarted = self._finish(observation, info, ended), ended
            reward = reward + self._shared.bonus(info["final_info"][GAIN])
        self.memory.reset(restarted)
        info = self._write(observation, info, self._everyone)
        reward = reward + self._shared.bonus(info[GAIN]) * ~restarted
        return self._shared.joined(observation, self._code), reward, terminated, truncated, info

    def _write(self, observation: Any, info: Info, mask: np.ndarray) -> Info:
        images, poses = self._shared.frames(observation, info)
        gain = np.zeros(self.num_envs)
        gain[mask], code = self._shared.write(self.memory[mask], images[mask], poses[mask])
        if mask.all():
            self._code = code
        elif code is not None:
            self._code = self._code.copy()
            self._code[mask] = code
        return info | {GAIN: gain, f"_{GAIN}": mask.copy()}

    def _finish(self, observation: Any, info: Info, ended: np.ndarray) -> Info:
        """Write the last frames of episodes that have already been reset."""
        space, final = self.env.single_observation_space, info["final_obs"].copy()
        current = iterate(self.env.observation_space, observation)
        last = [final[world] if ended[world] else each for world, each in enumerate(current)]
        empty: Any = create_empty_array(space, self.num_envs)
        batch = concatenate(space, last, empty)
        final_info = self._write(batch, info["final_info"], ended)
        for world in np.flatnonzero(ended):
            code = None if self._code is None else self._code[world]
            final[world] = self._shared.joined(final[world], code)
        return info | {"final_obs": final, "final_info": final_info}
