"""The task of reaching a goal that is marked on a map, with no camera."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from jaxtyping import Bool, Float, Int

from scenemem.kernels import kernel
from scenemem.sim import body, momentum, paths
from scenemem.sim.layouts import FREE, Layout
from scenemem.sim.scenes import Scenes, random_ball_maze
from scenemem.sim.worlds import Observation, Outcome, Worlds

REACH = 0.5
"""A goal is the centre of a tile, and is reached from this distance."""
SIZE, FARTHEST = 13, 15

_SIDES = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])


class Trial(NamedTuple):
    """An episode that is the same whoever plays it, and whatever map they are given."""

    maze: int
    """The seed of the environment whose first maze it is in."""
    distance: int
    """With 0 there is no goal, and the body may tour the maze until its time is up."""
    number: int = 0
    """Which of that maze's goals at that distance."""
    walls: Bool[np.ndarray, "y x"] | None = None
    """A map to show in place of the true one."""


class MapGoalWorlds(Worlds):
    """Every step costs 1. Distances are in tiles, along the shortest way from side to side.

    Args:
        distance: From the start to the goal; by default any from 1 to 15 that the size allows.
        landmarks: If not 0, `goal` shows every so many tiles of the shortest way, in turn.
        flips: The share of the inner tiles that the map has wrong.
        camera: Adds `image` to the observation.
        trials: One for each world, in place of random episodes.
    """

    def __init__(
        self,
        count: int,
        size: int = SIZE,
        distance: int | None = None,
        landmarks: int = 0,
        flips: float = 0.0,
        camera: bool = False,
        trials: Sequence[Trial] = (),
    ) -> None:
        if size > paths.MAX_SIZE:
            raise ValueError(f"map-goal needs a maze of size {paths.MAX_SIZE} or less, not {size}")
        super().__init__(count, size, with_map=True)
        widest = 2 * (size - 3)  # From corner to corner, which every maze has room for.
        if distance not in (None, *range(1, widest + 1)):
            raise ValueError(f"at size {size}, distance must be 1 to {widest}, not {distance}")
        if landmarks not in range(widest + 1):
            raise ValueError(f"at size {size}, landmarks must be 0 to {widest}, not {landmarks}")
        if not 0 <= flips <= 1:
            raise ValueError(f"flips must be from 0 to 1, not {flips}")
        if len(trials) not in (0, count) or any(not 0 <= t.distance <= widest for t in trials):
            raise ValueError(f"expected {count} trials, with distances from 0 to {widest}")
        self._distances = [int(distance)] if distance else range(1, min(FARTHEST, widest) + 1)
        self._landmarks, self._flips, self._trials = int(landmarks), flips, trials

        self.velocities = np.zeros((count, 3))
        self.maps = np.zeros((count, size, size), np.uint8)
        self.marks = [np.zeros((2, 2))] * count
        """For each world: its start, any landmarks, and its goal."""
        self._starts, self._goals = np.zeros((2, count, 2))
        self._next = np.zeros(count, np.int64)
        self._touring, self._done = np.zeros((2, count), bool)
        self._walked, self._spl = np.zeros((2, count))

        self.action_space = spaces.Discrete(len(momentum.Push))
        # Sliding round a corner can add a little to a step.
        fastest = 2 * np.array([momentum.STEP, momentum.STEP, momentum.TURN], np.float32)
        parts = dict(self.observation_space) | {
            "velocity": spaces.Box(-fastest, fastest),
            "start": spaces.Box(0, size, (2,)),
            "goal": spaces.Box(0, size, (2,)),
        }
        self.observation_space = spaces.Dict(
            {name: part for name, part in parts.items() if camera or name != "image"}
        )

    def reset(self, worlds: Sequence[int], rngs: Sequence[np.random.Generator]) -> None:
        if self._trials:
            rngs = [np.random.default_rng(self._trials[world].maze) for world in worlds]
        super().reset(worlds, rngs)

    def step(self, actions: np.ndarray) -> Outcome:
        controls = body.chosen(momentum.CONTROLS, actions, len(self.poses))
        before = self.poses[:, :2].copy()
        momentum.glide(self.scenes.layouts, self.poses, self.velocities, controls)
        return self._judge(before)

    def observe(self) -> Observation:
        parts = {
            "pose": self.poses,
            "velocity": self.velocities,
            "start": self._starts,
            "goal": self._goals,
        }
        observation = {name: part.astype(np.float32) for name, part in parts.items()}
        if "image" in self.observation_space.spaces:
            observation["image"] = self.images()
        return observation | {"map": self.maps.copy()}

    def scores(self) -> dict[str, Float[np.ndarray, " world"]]:
        return {"success": self._done.astype(np.float64), "spl": self._spl.copy()}

    def targets(self, world: int) -> tuple[Float[np.ndarray, "target 2"], float]:
        return self._goals[world, None], REACH

    def _draw(self, rng: np.random.Generator) -> tuple[Scenes, Float[np.ndarray, "2"]]:
        scene, start = random_ball_maze(rng, self.size, balls=1)
        scene.objects["radius"] = 0
        return scene, start

    def _begin(self, world: int, rng: np.random.Generator) -> None:
        layout, distance = self.scenes.layouts[world], int(rng.choice(self._distances))
        walls = layout != FREE
        if self._trials:
            maze, distance, number, shown = self._trials[world]
            rng = np.random.default_rng([maze, 1 + distance, number])
            walls = walls if shown is None else shown
        route = _draw_route(rng, layout, distance)
        apart = self._landmarks or len(route)
        self.marks[world] = route[[0, *range(apart, distance, apart), distance]] + 0.5
        self._starts[world], self._goals[world] = self.marks[world][:2]
        self.poses[world] = *self._starts[world], rng.uniform(-np.pi, np.pi)

        self.maps[world] = walls
        self.maps[world, 1:-1, 1:-1] ^= rng.random((self.size - 2,) * 2) < self._flips
        self.maps[world][*route[[0, -1]].T[::-1]] = 0  # A mark on a map shows that it is floor.
        self._next[world], self._touring[world], self._done[world] = 1, not distance, False
        self.velocities[world] = self._walked[world] = self._spl[world] = 0

    def _judge(self, before: Float[np.ndarray, "world 2"]) -> Outcome:
        places = self.poses[:, :2]
        self._walked += np.hypot(*(places - before).T)
        reached = np.hypot(*(self._goals - places).T) <= REACH
        for world in np.flatnonzero(reached & ~self._done & ~self._touring).tolist():
            marks = self.marks[world]
            self._next[world] += 1
            if self._next[world] < len(marks):
                self._goals[world] = marks[self._next[world]]
                continue
            lengths, _ = paths.ShortestPaths(self.scenes.layouts[world]).find(marks[0], marks[-1:])
            shortest = lengths[0] - REACH
            self._done[world] = True
            self._spl[world] = shortest / max(shortest, self._walked[world])
        return np.full(len(places), -1.0), self._done.copy()


def _draw_route(
    rng: np.random.Generator, layout: Layout, distance: int
) -> Int[np.ndarray, "tile 2"]:
    """x and y along a shortest way between two random tiles. It keeps near the straight line."""
    for goal in rng.permutation(np.argwhere(layout.T == FREE)):
        distances = _distances_from(layout, *goal)
        if len(starts := np.argwhere(distances == distance)[:, ::-1].copy()):
            break
    return _descend(distances, starts[rng.integers(len(starts))], goal)


@kernel
def _distances_from(layout: Any, x: int, y: int) -> Any:
    """A breadth-first search. Walls get -1."""
    distances, queue = np.full(layout.shape, -1), [(x, y)]
    distances[y, x] = 0
    for x, y in queue:
        for side in range(4):
            i, j = x + _SIDES[side, 0], y + _SIDES[side, 1]
            if layout[j, i] == FREE and distances[j, i] < 0:
                distances[j, i] = distances[y, x] + 1
                queue.append((i, j))
    return distances


@kernel
def _descend(distances: Any, start: Any, goal: Any) -> Any:
    x, y = start[0], start[1]
    route = np.empty((distances[y, x] + 1, 2), np.int64)
    for tile in range(len(route)):
        route[tile, 0], route[tile, 1], least = x, y, np.inf
        for side in range(4):
            i, j = route[tile, 0] + _SIDES[side, 0], route[tile, 1] + _SIDES[side, 1]
            gap = (i - goal[0]) ** 2 + (j - goal[1]) ** 2
            if distances[j, i] == len(route) - tile - 2 and gap < least:
                x, y, least = i, j, gap
    return route
