"""For Stable-Baselines3: features of an image and a memory's code, and its kind of vector env."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from jaxtyping import Float
from torch import Tensor, nn

from scenemem.agents.network import MemoryAttention, Sight
from scenemem.agents.senses import GLIMPSE
from scenemem.extras import needs

with needs("sb3"):
    from stable_baselines3.common.preprocessing import get_flattened_obs_dim
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
    from stable_baselines3.common.vec_env import VecEnv


class SceneFeatures(BaseFeaturesExtractor):
    """Our agents' view of `image` and `memory`, of which either may be absent, and the
    observations named in `others`, flattened. Use it with "MultiInputPolicy"."""

    def __init__(self, space: spaces.Dict, width: int = 192, others: tuple[str, ...] = ()) -> None:
        super().__init__(space, width)
        self.sight = Sight() if "image" in space.spaces else None
        self.attention = None
        if "memory" in space.spaces:
            self.attention = MemoryAttention(*space["memory"].shape)  # type: ignore[misc]
        self.others = others
        inputs = sum(part.width for part in (self.sight, self.attention) if part is not None)
        inputs += sum(get_flattened_obs_dim(space[name]) for name in others)
        self.join = nn.Sequential(nn.Linear(inputs, width), nn.LayerNorm(width), nn.ReLU())

    def forward(self, observation: dict[str, Tensor]) -> Float[Tensor, "batch width"]:
        parts = [observation[name].flatten(1) for name in self.others]
        if self.sight is not None:
            small = F.adaptive_avg_pool2d(observation["image"], GLIMPSE)
            parts.append(self.sight(255 * small.permute(0, 2, 3, 1)))
        if self.attention is not None:
            parts.append(self.attention(observation["memory"].tanh()))
        return self.join(torch.cat(parts, 1))


class AsVecEnv(VecEnv):
    """A Gymnasium vector environment with same-step autoreset, as a Stable-Baselines3 `VecEnv`.

    All worlds are then written in one call, several times faster than one wrapper for each.
    """

    def __init__(self, envs: VectorEnv) -> None:
        if envs.metadata.get("autoreset_mode") != AutoresetMode.SAME_STEP:
            raise ValueError("make the environments with autoreset_mode=AutoresetMode.SAME_STEP")
        self.envs = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Any:
        observation, _ = self.envs.reset(seed=self._seeds[0])
        self._reset_seeds()
        return observation

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        observation, reward, terminated, truncated, info = self.envs.step(self._actions)
        infos = [_of_world(info, world) for world in range(self.num_envs)]
        for each, timed_out in zip(infos, truncated & ~terminated, strict=True):
            each["TimeLimit.truncated"] = bool(timed_out)
            if "final_obs" in each:
                each |= each.pop("final_info") | {"terminal_observation": each.pop("final_obs")}
        return observation, reward.astype(np.float32), terminated | truncated, infos

    def close(self) -> None:
        self.envs.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.envs, attr_name) for _ in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise NotImplementedError("the worlds share one environment; set it on .envs")

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> Any:
        raise NotImplementedError("the worlds share one environment; call it on .envs")


def _of_world(info: dict[str, Any], world: int) -> dict[str, Any]:
    return {
        name: _of_world(values, world) if isinstance(values, dict) else values[world]
        for name, values in info.items()
        if f"_{name}" in info and info[f"_{name}"][world]
    }
