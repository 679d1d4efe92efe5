"""A Gymnasium vector environment as a Stable-Baselines3 `VecEnv`."""

from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.vec_env import VecEnv

from scenemem.remember import Memory

_SINGLE = {"observation_space": "single_observation_space", "action_space": "single_action_space"}
_ENDING = "final_obs", "final_info"


class AsVecEnv(VecEnv):
    """Needs same-step autoreset. All worlds are then written in one call, several times faster
    than one wrapper for each.

    Worlds that share one simulator share its attributes and methods too: those can be read for
    any world, and set or called only for all.
    """

    def __init__(self, envs: VectorEnv) -> None:
        if envs.metadata.get("autoreset_mode") not in (AutoresetMode.SAME_STEP, "SameStep"):
            raise ValueError("make the environments with autoreset_mode=AutoresetMode.SAME_STEP")
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata = envs.metadata | self.metadata

    def reset(self) -> Any:
        seed: Any = self._seeds[0]
        if self._seeds != [None if seed is None else seed + i for i in range(self.num_envs)]:
            seed = list(self._seeds)
        options = self._options
        alike = all(_equal(each, options[0]) for each in options)
        observation, info = self.envs.reset(seed=seed, options=dict(options[0]) or None)
        self.reset_infos = [_of_world(info, world) for world in range(self.num_envs)]
        for world in () if alike else range(1, self.num_envs):
            only = {"reset_mask": np.arange(self.num_envs) == world}
            observation, info = self.envs.reset(seed=seed, options=options[world] | only)
            self.reset_infos[world] = _of_world(info, world)
        self._reset_seeds()
        self._reset_options()
        return observation

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observation, reward, terminated, truncated, info = self.envs.step(self._actions)
        infos = [_of_world(info, world) for world in range(self.num_envs)]
        for world, each in enumerate(infos):
            if "final_obs" in each:
                last, final = (each.pop(name, {}) for name in _ENDING)
                self.reset_infos[world], infos[world] = each, final | {"terminal_observation": last}
            infos[world]["TimeLimit.truncated"] = bool(truncated[world] and not terminated[world])
        return observation, reward.astype(np.float32), terminated | truncated, infos

    def close(self) -> None:
        self.envs.close()

    def get_images(self) -> list[Any]:
        return list(self.envs.render() or [None] * self.num_envs)

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        name, worlds = _SINGLE.get(attr_name, attr_name), self._get_indices(indices)
        if (holder := self._holder(name)) is None:
            values = self._separate(name).get_attr(name)
            return [values[world] for world in worlds]
        value = getattr(holder, name)
        return [value[world] if isinstance(value, Memory) else value for world in worlds]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        inner, holder = self.envs.unwrapped, self._holder(attr_name)
        if holder is None and isinstance(inner, SyncVectorEnv):
            for world in self._get_indices(indices):
                inner.envs[world].set_wrapper_attr(attr_name, value)
            return
        self._require_all(indices, f"set {attr_name}")
        if holder is None and isinstance(inner, AsyncVectorEnv):
            inner.set_attr(attr_name, [value] * self.num_envs)
        else:
            setattr(holder or inner, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> Any:
        inner, worlds = self.envs.unwrapped, self._get_indices(indices)
        if method_name == "render":
            images = self.get_images()
            return [images[world] for world in worlds]
        holder = self._holder(method_name)
        if holder is None and isinstance(inner, SyncVectorEnv):
            return [inner.envs[i].get_wrapper_attr(method_name)(*args, **kwargs) for i in worlds]
        self._require_all(indices, f"call {method_name}")
        if holder is None:
            return list(self._separate(method_name).call(method_name, *args, **kwargs))
        return [getattr(holder, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        inner = self.envs.unwrapped
        outside = any(isinstance(layer, wrapper_class) for layer in self._layers())
        return [
            outside
            or (isinstance(inner, SyncVectorEnv) and is_wrapped(inner.envs[i], wrapper_class))
            for i in self._get_indices(indices)
        ]

    def _layers(self) -> list[Any]:
        layers: list[Any] = [self.envs]
        while layers[-1] is not self.envs.unwrapped:
            layers.append(layers[-1].env)
        return layers

    def _holder(self, name: str) -> Any:
        """The outermost layer with this attribute, if any has it."""
        return next((layer for layer in self._layers() if hasattr(layer, name)), None)

    def _separate(self, name: str) -> SyncVectorEnv | AsyncVectorEnv:
        inner = self.envs.unwrapped
        # An error inside a worker process would end it.
        if not isinstance(inner, SyncVectorEnv | AsyncVectorEnv) or not all(
            inner.call("has_wrapper_attr", name)
        ):
            raise AttributeError(f"the environments have no attribute {name!r}")
        return inner

    def _require_all(self, indices: Any, deed: str) -> None:
        if sorted(self._get_indices(indices)) != list(range(self.num_envs)):
            raise ValueError(f"these worlds are run together, so {deed} for all of them at once")


def _equal(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_equal(first[k], second[k]) for k in first)
    return first is second or np.array_equal(first, second)


def _of_world(info: dict[str, Any], world: int) -> dict[str, Any]:
    return {
        name: _of_world(values, world) if isinstance(values, dict) else values[world]
        for name, values in info.items()
        if f"_{name}" in info and info[f"_{name}"][world]
    }
