"""The ball-collecting task."""

from typing import Any

import numpy as np
from jaxtyping import Float

from scenemem.kernels import kernel
from scenemem.sim.examples import example
from scenemem.sim.scenes import BALL_COLOUR, BALL_RADIUS, Scenes, random_ball_maze
from scenemem.sim.shapes import Shape
from scenemem.sim.worlds import Observation, Outcome, Worlds

REACH = 0.5
"""A ball is taken from this distance."""
MAX_BALLS = 1000


class CollectWorlds(Worlds):
    """Collect the red balls, +1 each. `with_example` adds a picture of one."""

    def __init__(
        self,
        count: int,
        size: int = 17,
        balls: int = 15,
        with_example: bool = False,
        **options: bool,
    ) -> None:
        if not 1 <= balls <= MAX_BALLS:
            raise ValueError(f"the task needs 1 to {MAX_BALLS} balls, not {balls}")
        self._balls = balls
        super().__init__(count, size, **options)
        if with_example:
            self.observation_space["example"] = self.observation_space["image"]

    def observe(self) -> Observation:
        observation = super().observe()
        if "example" in self.observation_space.spaces:
            ball = example(Shape.BALL, BALL_COLOUR, BALL_RADIUS)
            observation["example"] = np.repeat(ball[None], len(self.poses), 0)
        return observation

    def targets(self, world: int) -> tuple[Float[np.ndarray, "target 2"], float]:
        balls = self.scenes.objects[world]
        return balls["position"][balls["radius"] > 0], REACH

    def _draw(self, rng: np.random.Generator) -> tuple[Scenes, Float[np.ndarray, "2"]]:
        return random_ball_maze(rng, self.size, self._balls)

    def _judge(self, before: Float[np.ndarray, "world 2"]) -> Outcome:
        rewards, finished = np.zeros(len(self.poses)), np.ones(len(self.poses), bool)
        _take_balls(self.scenes.objects, self.poses, rewards, finished)
        return rewards, finished


@kernel
def _take_balls(balls: Any, poses: Any, rewards: Any, finished: Any) -> None:
    for world in range(len(poses)):
        for ball in balls[world]:
            dx, dy = ball.position[0] - poses[world, 0], ball.position[1] - poses[world, 1]
            if ball.radius > 0 and dx * dx + dy * dy <= REACH**2:
                ball.radius = 0
                rewards[world] += 1
            finished[world] &= ball.radius == 0
