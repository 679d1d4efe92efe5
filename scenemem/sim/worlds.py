"""What every task shares: a batch of mazes, with one body in each."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces
from jaxtyping import Bool, Float, UInt8

from scenemem.odometry import Drift, Odometers
from scenemem.sim import body, layouts, renderer
from scenemem.sim.drifting import unbounded
from scenemem.sim.scenes import Scenes, concatenate

type Observation = dict[str, np.ndarray]
type Outcome = tuple[Float[np.ndarray, " world"], Bool[np.ndarray, " world"]]
"""Rewards, and whether each task is finished."""


class Simulation(Protocol):
    """A batch of worlds, as the environments use it."""

    poses: Float[np.ndarray, "world 3"]
    observation_space: Any
    action_space: spaces.Space[Any]

    def reset(self, worlds: Sequence[int], rngs: Sequence[np.random.Generator]) -> None: ...
    def step(self, actions: np.ndarray) -> Outcome: ...
    def observe(self) -> Observation: ...
    def images(self) -> UInt8[np.ndarray, "world height width 3"]: ...
    def scores(self) -> dict[str, Float[np.ndarray, " world"]]: ...


class Worlds(ABC):
    """`scenes` and `poses` are the true state, for scoring and pictures.

    With `continuous`, an action is two numbers from -1 to 1: speed, from standing to a full step,
    and the turn. With `with_map`, observations hold the floor plan. With `drift`, their pose is
    that of odometry.
    """

    def __init__(
        self,
        count: int,
        size: int,
        continuous: bool = False,
        with_map: bool = False,
        drift: bool = False,
    ) -> None:
        layouts.check_maze_size(size)
        if count < 1:
            raise ValueError(f"a task needs at least one world, not {count}")
        self.size, self._continuous, self._with_map = size, continuous, with_map
        self.poses = np.zeros((count, 3))
        self.scenes = concatenate([self._draw(np.random.default_rng(0))[0]] * count)
        self.action_space = body.action_space(continuous)
        low, high = np.array([[0, 0, -np.pi], [size, size, np.pi]], np.float32)
        self.observation_space = spaces.Dict(
            image=spaces.Box(0, 255, (64, 64, 3), np.uint8), pose=spaces.Box(low, high)
        )
        if with_map:
            self.observation_space["map"] = spaces.Box(0, 1, (size, size), np.uint8)
        if drift not in (True, False):
            raise ValueError(f"drift is true or false, not {drift!r}; DriftingPose takes amounts")
        self._odometers = Odometers(Drift(), count, (3,)) if drift else None
        if drift:
            self.observation_space["pose"] = unbounded(self.observation_space["pose"])

    def reset(self, worlds: Sequence[int], rngs: Sequence[np.random.Generator]) -> None:
        for world, rng in zip(worlds, rngs, strict=True):
            scene, start = self._draw(rng)
            for batch, part in zip(self.scenes, scene, strict=True):
                batch[world] = part[0]
            self.poses[world] = *start, rng.uniform(-np.pi, np.pi)
            self._begin(world, rng)
        if self._odometers:
            self._odometers.start(worlds, self.poses, rngs)

    def step(self, actions: np.ndarray) -> Outcome:
        controls = body.controls(actions, len(self.poses), self._continuous)
        before = self.poses[:, :2].copy()
        body.move(self.scenes.layouts, self.poses, controls)
        if self._odometers:
            self._odometers.advance(self.poses)
        return self._judge(before)

    def observe(self) -> Observation:
        poses = self._odometers.poses if self._odometers else self.poses
        observation = {"image": self.images(), "pose": poses.astype(np.float32)}
        if self._with_map:
            observation["map"] = (self.scenes.layouts != layouts.FREE).astype(np.uint8)
        return observation

    def images(self) -> UInt8[np.ndarray, "world 64 64 3"]:
        return renderer.render(self.scenes, self.poses, np.arange(len(self.poses)))

    def scores(self) -> dict[str, Float[np.ndarray, " world"]]:
        """Measures of each episode so far, which go to `info`."""
        return {}

    @abstractmethod
    def targets(self, world: int) -> tuple[Float[np.ndarray, "target 2"], float]:
        """The places that would pay now, and from how far."""

    @abstractmethod
    def _draw(self, rng: np.random.Generator) -> tuple[Scenes, Float[np.ndarray, "2"]]:
        """A scene, and a place to start."""

    @abstractmethod
    def _judge(self, before: Float[np.ndarray, "world 2"]) -> Outcome:
        """Called after each move, with the places that it started from."""

    def _begin(self, world: int, rng: np.random.Generator) -> None:  # noqa: B027
        """Called once a world has its new scene."""
