"""The tasks' names and time limits. This needs neither torch nor numba."""

from typing import Literal

import gymnasium

Task = Literal["collect", "point-goal", "object-goal", "image-goal", "map-goal"]

IDS: dict[Task, str] = {
    "collect": "scenemem/Collect-v0",
    "point-goal": "scenemem/PointGoal-v0",
    "object-goal": "scenemem/ObjectGoal-v0",
    "image-goal": "scenemem/ImageGoal-v0",
    "map-goal": "scenemem/MapGoal-v0",
}
TIME_LIMITS = {
    "collect": 1000,
    "point-goal": 500,
    "object-goal": 1000,
    "image-goal": 500,
    "map-goal": 100,
}


def register() -> None:
    for task, name in IDS.items():
        gymnasium.register(
            name,
            entry_point="scenemem.sim.envs:MazeEnv",
            vector_entry_point="scenemem.sim.envs:MazeVectorEnv",
            max_episode_steps=TIME_LIMITS[task],
            kwargs={"task": task},
        )
