"""A memory as a Gymnasium environment, single or vectorised."""

from typing import Any

from gymnasium.vector import AutoresetMode

from scenemem import files
from scenemem.integrations.memory_env.worlds import MemoryWorlds
from scenemem.remember import Memory
from scenemem.sim.envs import Info, WorldsEnv, WorldsVectorEnv, time_limit
from scenemem.sim.worlds import Observation

_TIME_LIMIT = 500


class MemoryEnv(WorldsEnv[MemoryWorlds]):
    """Reach a point in a remembered place. It renders from the memory and collides with its map.

    Observations and actions are those of `point-goal`. `options` are those of `MemoryWorlds`.
    """

    def __init__(
        self,
        memory: Memory | files.PathLike,
        max_episode_steps: int | None = _TIME_LIMIT,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self._limit, self._steps = time_limit(max_episode_steps), 0
        super().__init__(MemoryWorlds(1, memory, **options), render_mode)

    def reset(
        self, *, seed: int | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
        self._steps = 0
        return super().reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, Info]:
        observation, reward, terminated, _, info = super().step(action)
        self._steps += 1
        return observation, reward, terminated, self._steps >= self._limit, info


class MemoryVectorEnv(WorldsVectorEnv[MemoryWorlds]):
    """`num_envs` of `MemoryEnv`, which share their renders."""

    def __init__(
        self,
        memory: Memory | files.PathLike,
        num_envs: int = 1,
        max_episode_steps: int | None = _TIME_LIMIT,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        **options: Any,
    ) -> None:
        worlds = MemoryWorlds(num_envs, memory, **options)
        super().__init__(worlds, max_episode_steps, render_mode, autoreset_mode)
        self.metadata |= {"stride": worlds.stride, "turn": worlds.turn}
