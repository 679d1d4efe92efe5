"""The image-goal task: tour a maze, then go to where a picture was taken."""

import numpy as np
from jaxtyping import Float

from scenemem.sim import cameras, renderer
from scenemem.sim.goals import GoalWorlds, empty_maze
from scenemem.sim.scenes import Scenes
from scenemem.sim.worlds import Observation, Outcome

_CHOICES = 64  # Views that are drawn with the maze; the goal is the first that suits.
_APART, _OPEN = 2.0, 1.0  # The least distance from the body, and to the wall that it faces.


class ImageGoalWorlds(GoalWorlds):
    """For `tour` steps `picture` is black, and nothing pays. Then it shows the goal's view."""

    reach = 0.5

    def __init__(self, count: int, size: int = 11, tour: int = 300, **options: bool) -> None:
        if tour < 1:
            raise ValueError(f"the tour needs at least one step, not {tour}")
        super().__init__(count, size, goals=1, **options)
        self._tour, self._steps = tour, np.zeros(count, np.int64)
        self._views = np.zeros((count, _CHOICES, 3))
        self.observation_space["picture"] = self.observation_space["image"]
        self._pictures = np.zeros((count, 64, 64, 3), np.uint8)

    def observe(self) -> Observation:
        return super().observe() | {"picture": self._pictures.copy()}

    def targets(self, world: int) -> tuple[Float[np.ndarray, "target 2"], float]:
        places, reach = super().targets(world)
        return places[: int(self._steps[world] >= self._tour)], reach

    def _draw(self, rng: np.random.Generator) -> tuple[Scenes, Float[np.ndarray, "2"]]:
        return empty_maze(rng, self.size)

    def _place_goals(self, world: int, rng: np.random.Generator) -> Float[np.ndarray, "goal 2"]:
        scene = Scenes(*(part[world, None] for part in self.scenes))
        self._views[world] = cameras.scattered(rng, scene, _CHOICES)
        self._steps[world] = self._pictures[world] = 0
        return np.full((1, 2), np.inf)

    def _set_out(self, world: int) -> None:
        if self._steps[world] >= self._tour:
            super()._set_out(world)

    def _judge(self, before: Float[np.ndarray, "world 2"]) -> Outcome:
        outcome = super()._judge(before)
        self._steps += 1
        for world in np.flatnonzero(self._steps == self._tour).tolist():
            views, which = self._views[world], np.full(_CHOICES, world)
            ahead = renderer.true_depth(self.scenes, views, which, size=3)[:, 1, 1]
            gaps = np.hypot(*(views[:, :2] - self.poses[world, :2]).T)
            view = views[(np.minimum(gaps / _APART, 1) + np.minimum(ahead / _OPEN, 1)).argmax()]
            self._pictures[world] = renderer.render(self.scenes, view[None], which[:1])[0]
            self._places[world] = view[:2]
            self._set_out(world)
        return outcome
