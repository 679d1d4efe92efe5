"""Maps for `map-goal` that come from a scene memory, after the navigator's tour of each maze."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy.ndimage import map_coordinates

from scenemem.agents.navigator.policy import Navigator
from scenemem.agents.play import Play
from scenemem.memory.plan import FloorPlan
from scenemem.models.model import MemoryModel
from scenemem.remember import Memory
from scenemem.sim.map_goal import SIZE, Trial
from scenemem.sim.wrappers import make_task

TOUR_STEPS = 600


class Tours(NamedTuple):
    memory: Memory
    """A scene for each maze."""
    walls: Bool[np.ndarray, "maze y x"]


def tour(
    model: MemoryModel, mazes: Sequence[int], size: int = SIZE, steps: int = TOUR_STEPS
) -> Tours:
    """The navigator explores the mazes of these seeds from its images and poses alone."""
    trials = [Trial(maze, distance=0) for maze in mazes]
    envs = make_task(
        "map-goal", len(trials), size=size, camera=True, trials=trials, max_episode_steps=steps
    )
    play = Play(envs, Navigator(model, envs.single_action_space, views=0, every=2))
    poses = [play.now.observation["pose"], *(play.step().observation["pose"] for _ in range(steps))]
    memory, paths = play.state.memory, np.stack(poses, 1)[..., :2]
    walls = [tile_map(memory[scene].floor_plan(), path, size) for scene, path in enumerate(paths)]
    return Tours(memory, np.array(walls))


def tile_map(
    plan: FloorPlan, path: Float[np.ndarray, "step 2"], size: int
) -> Bool[np.ndarray, "y x"]:
    """Unit tiles from the origin. Floor is where a centre was seen free, or `path` went."""
    centres = np.indices((size, size)) + 0.5
    cells = (centres - plan.corner[::-1, None, None]) / plan.spacing - 0.5
    occupancy = np.nan_to_num(plan.occupancy, nan=1)
    walls = map_coordinates(occupancy, cells, order=1, cval=1) > 0.5
    x, y = path[((path >= 0) & (path < size)).all(1)].astype(int).T
    walls[y, x] = False
    return walls
