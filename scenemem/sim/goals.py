"""Tasks of reaching goals in turn, scored by success and SPL (success weighted by path length)."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from gymnasium import spaces
from jaxtyping import Float

from scenemem.sim.examples import examples_of
from scenemem.sim.layouts import spread_points
from scenemem.sim.paths import ShortestPaths
from scenemem.sim.scenes import BALL_RADIUS, Scenes, random_ball_maze
from scenemem.sim.shapes import Shape
from scenemem.sim.worlds import Observation, Outcome, Worlds

COLOURS = {
    "red": (235, 20, 20),
    "green": (20, 220, 40),
    "blue": (30, 50, 240),
    "yellow": (240, 225, 20),
    "magenta": (230, 30, 220),
    "cyan": (20, 225, 230),
}
_OBJECT_RADIUS, _APART = 0.3, 2.0
_PROGRESS_REWARD = 0.1


def empty_maze(rng: np.random.Generator, size: int) -> tuple[Scenes, Float[np.ndarray, "2"]]:
    """Also a place to start. Its one object is absent, and has a place apart from that."""
    scene, start = random_ball_maze(rng, size, balls=1)
    scene.objects["radius"] = 0
    return scene, start


class GoalWorlds(Worlds):
    """Each goal pays 1. Shortest paths enter the scores alone, never a reward."""

    reach: ClassVar[float]

    def __init__(self, count: int, size: int, goals: int, **options: bool) -> None:
        super().__init__(count, size, **options)
        self.found = np.zeros(count, np.int64)
        self._places = np.zeros((count, goals, 2))
        self._shortest, self._walked, self._efficiency = np.zeros((3, count))
        self._paths = [ShortestPaths(self.scenes.layouts[0])] * count

    @property
    def current(self) -> tuple[np.ndarray, np.ndarray]:
        """Indexes each world's goal, which stays the last once all are found."""
        return np.arange(len(self.found)), np.minimum(self.found, self._places.shape[1] - 1)

    def targets(self, world: int) -> tuple[Float[np.ndarray, "target 2"], float]:
        return self._places[self.current][world, None], self.reach

    def scores(self) -> dict[str, Float[np.ndarray, " world"]]:
        goals = self._places.shape[1]
        return {"success": self.found / goals, "spl": self._efficiency / goals}

    @abstractmethod
    def _place_goals(self, world: int, rng: np.random.Generator) -> Float[np.ndarray, "goal 2"]: ...

    def _begin(self, world: int, rng: np.random.Generator) -> None:
        self._places[world] = self._place_goals(world, rng)
        self._paths[world] = ShortestPaths(self.scenes.layouts[world])
        self.found[world] = self._efficiency[world] = 0
        self._set_out(world)

    def _set_out(self, world: int) -> None:
        lengths, _ = self._paths[world].find(self.poses[world, :2], self.targets(world)[0])
        self._shortest[world], self._walked[world] = lengths[0] - self.reach, 0

    def _judge(self, before: Float[np.ndarray, "world 2"]) -> Outcome:
        goals = self._places.shape[1]
        self._walked += np.hypot(*(self.poses[:, :2] - before).T)
        reached = (self._gaps(self.poses[:, :2]) <= self.reach) & (self.found < goals)
        for world in np.flatnonzero(reached).tolist():
            shortest = self._shortest[world]
            self._efficiency[world] += shortest / max(shortest, self._walked[world])
            self.found[world] += 1
            self._set_out(world)
        return reached.astype(np.float64), self.found == goals

    def _gaps(self, places: Float[np.ndarray, "world 2"]) -> Float[np.ndarray, " world"]:
        return np.hypot(*(self._places[self.current] - places).T)


class PointGoalWorlds(GoalWorlds):
    """Reach the x and y in `goal`; nothing marks the place. Coming nearer to it in a straight
    line pays 0.1 a unit. With `maze`, every episode is in the first maze of that seed."""

    reach = 0.4

    def __init__(
        self, count: int, size: int = 11, maze: int | None = None, **options: bool
    ) -> None:
        if maze is not None and not (isinstance(maze, int | np.integer) and maze >= 0):
            raise ValueError(f"maze must be a seed, a whole number from 0, not {maze!r}")
        self._maze = maze
        super().__init__(count, size, goals=1, **options)
        self.observation_space["goal"] = spaces.Box(0, size, (2,))

    def observe(self) -> Observation:
        return super().observe() | {"goal": self._places[:, 0].astype(np.float32)}

    def _draw(self, rng: np.random.Generator) -> tuple[Scenes, Float[np.ndarray, "2"]]:
        if self._maze is None:
            return empty_maze(rng, self.size)
        scene, _ = empty_maze(np.random.default_rng(self._maze), self.size)
        start, scene.objects["position"] = spread_points(rng, scene.layouts[0], 2, 1, BALL_RADIUS)
        return scene, start

    def _place_goals(self, world: int, rng: np.random.Generator) -> Float[np.ndarray, "goal 2"]:
        return self.scenes.objects["position"][world]

    def _judge(self, before: Float[np.ndarray, "world 2"]) -> Outcome:
        progress = self._gaps(before) - self._gaps(self.poses[:, :2])
        rewards, finished = super()._judge(before)
        return rewards + _PROGRESS_REWARD * progress, finished


class ObjectGoalWorlds(GoalWorlds):
    """Go to the object whose shape and colour `goal` numbers, and then to the next.
    `with_example` adds a picture of such an object."""

    reach = 0.7

    def __init__(
        self,
        count: int,
        size: int = 11,
        objects: int = 4,
        goals: int = 4,
        with_example: bool = False,
        **options: bool,
    ) -> None:
        self._objects, kinds = objects, (len(Shape), len(COLOURS))
        if not 1 <= goals <= objects <= np.prod(kinds):
            raise ValueError(
                f"expected 1 <= goals <= objects <= {np.prod(kinds)}, got {goals} and {objects}"
            )
        super().__init__(count, size, goals, **options)
        self._names = np.zeros((count, objects, 2), np.int64)
        self.observation_space["goal"] = spaces.MultiDiscrete(list(kinds))
        if with_example:
            self.observation_space["example"] = self.observation_space["image"]

    def observe(self) -> Observation:
        observation = super().observe() | {"goal": self._names[self.current]}
        if "example" in self.observation_space.spaces:
            observation["example"] = examples_of(self.scenes.objects[self.current])
        return observation

    def _draw(self, rng: np.random.Generator) -> tuple[Scenes, Float[np.ndarray, "2"]]:
        return random_ball_maze(rng, self.size, self._objects, _APART, margin=0.4)

    def _place_goals(self, world: int, rng: np.random.Generator) -> Float[np.ndarray, "goal 2"]:
        kinds = rng.choice(len(Shape) * len(COLOURS), self._objects, replace=False)
        shapes, colours = self._names[world].T[:] = np.divmod(kinds, len(COLOURS))
        objects = self.scenes.objects[world]
        objects["solid"], objects["radius"] = shapes, _OBJECT_RADIUS
        objects["colour"] = np.array(list(COLOURS.values()))[colours]
        objects["yaw"] = rng.uniform(-np.pi, np.pi, self._objects)
        return objects["position"][: self._places.shape[1]]
