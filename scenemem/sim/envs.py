"""`scenemem/Collect-v0` for Gymnasium. The single environment is a batch of one."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from scenemem.sim.body import Action
from scenemem.sim.collect import CollectWorlds

Observation = dict[str, np.ndarray]
_METADATA = {"render_modes": ["rgb_array"], "render_fps": 20}


def _observation_space(size: int) -> spaces.Space[Any]:
    low, high = np.array([[0, 0, -np.pi], [size, size, np.pi]], np.float32)
    return spaces.Dict(image=spaces.Box(0, 255, (64, 64, 3), np.uint8), pose=spaces.Box(low, high))


class CollectEnv(gymnasium.Env[Observation, int]):
    """Collect the red balls, +1 each, in a new maze every episode."""

    metadata = _METADATA

    def __init__(self, size: int = 17, balls: int = 15, render_mode: str | None = None) -> None:
        self.worlds = CollectWorlds(1, size, balls)
        self.observation_space = _observation_space(size)
        self.action_space = spaces.Discrete(len(Action))  # type: ignore[assignment]
        self.render_mode = render_mode

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        self.worlds.reset([0], [self.np_random])
        return self._observe(), {}

    def step(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        taken, finished = self.worlds.step(np.array([action]))
        return self._observe(), float(taken[0]), bool(finished[0]), False, {}

    def render(self) -> Any:
        return self._observe()["image"] if self.render_mode else None

    def _observe(self) -> Observation:
        return {name: batch[0] for name, batch in self.worlds.observe().items()}


class CollectVectorEnv(VectorEnv[Observation, np.ndarray, np.ndarray]):
    """World i of seed s equals a single environment of seed s + i, episode after episode."""

    metadata = _METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        max_episode_steps: int = 1000,
        size: int = 17,
        balls: int = 15,
        render_mode: str | None = None,
    ) -> None:
        self.worlds = CollectWorlds(num_envs, size, balls)
        self.num_envs, self.render_mode = num_envs, render_mode
        self.single_observation_space = _observation_space(size)
        self.single_action_space = spaces.Discrete(len(Action))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._limit = max_episode_steps
        self._rngs: list[np.random.Generator] = []
        self._steps = np.zeros(num_envs, np.int64)
        self._ended = np.zeros(num_envs, bool)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None or not self._rngs:
            seeds = (None if seed is None else seed + world for world in range(self.num_envs))
            self._rngs = [seeding.np_random(each)[0] for each in seeds]
        self._restart(np.asarray((options or {}).get("reset_mask", [True] * self.num_envs)))
        return self.worlds.observe(), {}

    def step(
        self, actions: np.ndarray
    ) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if not self._rngs:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        rewards, terminated = self.worlds.step(np.asarray(actions))
        self._steps += 1
        rewards[self._ended] = terminated[self._ended] = 0
        self._restart(self._ended.copy())
        truncated = self._steps >= self._limit
        self._ended = terminated | truncated
        return self.worlds.observe(), rewards, terminated, truncated, {}

    def render(self) -> Any:
        return tuple(self.worlds.observe()["image"]) if self.render_mode else None

    def _restart(self, mask: np.ndarray) -> None:
        worlds = np.flatnonzero(mask).tolist()
        self.worlds.reset(worlds, [self._rngs[world] for world in worlds])
        self._steps[mask] = self._ended[mask] = 0
