"""The tasks as Gymnasium environments. A single environment is a batch of one."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from scenemem.sim.collect import CollectWorlds
from scenemem.sim.goals import ObjectGoalWorlds, PointGoalWorlds
from scenemem.sim.image_goal import ImageGoalWorlds
from scenemem.sim.map_goal import MapGoalWorlds
from scenemem.sim.worlds import Observation, Simulation, Worlds

type Info = dict[str, Any]

_WORLDS: dict[str, Any] = {
    "collect": CollectWorlds,
    "point-goal": PointGoalWorlds,
    "object-goal": ObjectGoalWorlds,
    "image-goal": ImageGoalWorlds,
    "map-goal": MapGoalWorlds,
}
_METADATA = {"render_modes": ["rgb_array"], "render_fps": 20}


def _checked(render_mode: str | None) -> str | None:
    if render_mode not in (None, "rgb_array"):
        raise ValueError(f'render_mode must be None or "rgb_array", not {render_mode!r}')
    return render_mode


def time_limit(max_episode_steps: int | None) -> float:
    """As in `gymnasium.make`, -1 is no limit."""
    if max_episode_steps is None or max_episode_steps == -1:
        return np.inf
    if max_episode_steps < 1:
        raise ValueError(f"max_episode_steps must be at least 1, not {max_episode_steps}")
    return max_episode_steps


def _of_world(batch: dict[str, np.ndarray], world: int) -> dict[str, Any]:
    return {name: values[world] for name, values in batch.items()}


class WorldsEnv[W: Simulation](gymnasium.Env[Observation, Any]):
    metadata = _METADATA

    def __init__(self, worlds: W, render_mode: str | None) -> None:
        self.worlds = worlds
        self.observation_space = self.worlds.observation_space
        self.action_space, self.render_mode = self.worlds.action_space, _checked(render_mode)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        super().reset(seed=seed)
        self.worlds.reset([0], [self.np_random])
        return _of_world(self.worlds.observe(), 0), _of_world(self.worlds.scores(), 0)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        rewards, finished = self.worlds.step(np.array([action]))
        observation, info = _of_world(self.worlds.observe(), 0), _of_world(self.worlds.scores(), 0)
        return observation, float(rewards[0]), bool(finished[0]), False, info

    def render(self) -> Any:
        return self.worlds.images()[0] if self.render_mode else None


class WorldsVectorEnv[W: Simulation](VectorEnv[Observation, np.ndarray, np.ndarray]):
    """World i of seed s equals a single environment of seed s + i, episode after episode."""

    def __init__(
        self,
        worlds: W,
        max_episode_steps: int | None,
        render_mode: str | None,
        autoreset_mode: AutoresetMode | str,
    ) -> None:
        self.worlds, num_envs = worlds, len(worlds.poses)
        self.num_envs, self.render_mode = num_envs, _checked(render_mode)
        self.metadata = _METADATA | {"autoreset_mode": AutoresetMode(autoreset_mode)}
        self.metadata["scores"] = list(self.worlds.scores())
        self.single_observation_space = self.worlds.observation_space
        self.single_action_space = self.worlds.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._limit = time_limit(max_episode_steps)
        self._rngs: list[np.random.Generator] = []
        self._steps = np.zeros(num_envs, np.int64)
        self._ended = np.zeros(num_envs, bool)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        """`seed` is the first world's, or a list with one for each."""
        everyone = np.ones(self.num_envs, bool)
        mask = np.array((options or {}).get("reset_mask", everyone))
        if mask.dtype != bool or mask.shape != everyone.shape:
            raise ValueError(
                f"reset_mask must be {self.num_envs} booleans, not {mask.dtype} {mask.shape}"
            )
        seeds: list[Any] = np.array(seed, object).ravel().tolist()
        if not np.ndim(seed):  # type: ignore[arg-type]
            seeds = [None if seed is None else seeds[0] + world for world in range(self.num_envs)]
        if len(seeds) != self.num_envs:
            raise ValueError(f"expected a seed for each of {self.num_envs} worlds, got {seed}")
        seeds = [int(each) if isinstance(each, np.integer) else each for each in seeds]
        super().reset(seed=seeds[0])
        mask = mask if self._rngs else everyone
        self._rngs = [
            self._rngs[world]
            if self._rngs and (each is None or not mask[world])
            else seeding.np_random(each)[0]
            for world, each in enumerate(seeds)
        ]
        self._restart(mask)
        return self.worlds.observe(), self._info(mask)

    def step(
        self, actions: np.ndarray
    ) -> tuple[Observation, np.ndarray, np.ndarray, np.ndarray, Info]:
        mode = self.metadata["autoreset_mode"]
        if not self._rngs or (mode == AutoresetMode.DISABLED and self._ended.any()):
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        rewards, terminated = self.worlds.step(np.asarray(actions))
        self._steps += 1
        rewards[self._ended] = terminated[self._ended] = 0
        self._restart(self._ended.copy())
        truncated = self._steps >= self._limit
        self._ended = terminated | truncated
        ending = self._end_now() if mode == AutoresetMode.SAME_STEP and self._ended.any() else {}
        info = self._info(np.ones(self.num_envs, bool)) | ending
        return self.worlds.observe(), rewards, terminated, truncated, info

    def render(self) -> Any:
        return tuple(self.worlds.images()) if self.render_mode else None

    def _info(self, mask: np.ndarray) -> Info:
        scores = self.worlds.scores()
        return {name: values * mask for name, values in scores.items()} | {
            f"_{name}": mask.copy() for name in scores
        }

    def _end_now(self) -> Info:
        ended, observation = self._ended.copy(), self.worlds.observe()
        final = np.full(self.num_envs, None, object)
        final[ended] = [_of_world(observation, world) for world in np.flatnonzero(ended).tolist()]
        info = {"final_obs": final, "final_info": self._info(ended)}
        self._restart(ended)
        return info | {f"_{name}": ended.copy() for name in info}

    def _restart(self, mask: np.ndarray) -> None:
        worlds = np.flatnonzero(mask).tolist()
        self.worlds.reset(worlds, [self._rngs[world] for world in worlds])
        self._steps[mask] = self._ended[mask] = 0


class MazeEnv(WorldsEnv[Worlds]):
    """A task in a new maze every episode. `options` go to the task's `Worlds`."""

    def __init__(self, task: str, render_mode: str | None = None, **options: Any) -> None:
        super().__init__(_WORLDS[task](1, **options), render_mode)


class MazeVectorEnv(WorldsVectorEnv[Worlds]):
    def __init__(
        self,
        task: str,
        num_envs: int = 1,
        max_episode_steps: int | None = 1000,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        worlds = _WORLDS[task](num_envs, **options)
        super().__init__(worlds, max_episode_steps, render_mode, autoreset_mode)
