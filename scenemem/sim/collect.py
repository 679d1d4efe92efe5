"""The ball-collecting task."""

import numpy as np
from jaxtyping import Float

from scenemem.sim.scenes import Scenes, random_ball_maze
from scenemem.sim.worlds import Outcome, Worlds

REACH = 0.5
"""A ball is taken from this distance."""
MAX_BALLS = 1000


class CollectWorlds(Worlds):
    """Collect the red balls, +1 each."""

    def __init__(self, count: int, size: int = 17, balls: int = 15, **options: bool) -> None:
        if not 1 <= balls <= MAX_BALLS:
            raise ValueError(f"the task needs 1 to {MAX_BALLS} balls, not {balls}")
        self._balls = balls
        super().__init__(count, size, **options)

    def targets(self, world: int) -> tuple[Float[np.ndarray, "target 2"], float]:
        balls = self.scenes.objects[world]
        return balls["position"][balls["radius"] > 0], REACH

    def _draw(self, rng: np.random.Generator) -> tuple[Scenes, Float[np.ndarray, "2"]]:
        return random_ball_maze(rng, self.size, self._balls)

    def _judge(self, before: Float[np.ndarray, "world 2"]) -> Outcome:
        radii = self.scenes.objects["radius"]
        offsets = self.scenes.objects["position"] - self.poses[:, None, :2]
        taken = (radii > 0) & (np.square(offsets).sum(-1) <= REACH**2)
        radii[taken] = 0
        return taken.sum(1, dtype=np.float64), np.count_nonzero(radii, axis=1) == 0
