"""Bodies that seek points in one remembered place."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np
from gymnasium import spaces
from jaxtyping import Float, UInt8

from scenemem import files, geometry
from scenemem.config import require_positive, require_within
from scenemem.integrations.memory_env.ground import Ground
from scenemem.integrations.memory_env.panoramas import Panoramas
from scenemem.kept.view import Size
from scenemem.memory.plan import FloorPlan
from scenemem.models.base import SceneModel
from scenemem.models.weights import load_memory
from scenemem.remember import Memory
from scenemem.sim import body
from scenemem.sim.worlds import Observation, Outcome

# Lengths are in the proportions of `point-goal`, and equal to its own in a memory of `smn-maze`.
_CELLS_A_STRIDE = 0.8, 4.0  # The fewest and the most.
_STRIDES_ACROSS = 40
_RADIUS, _REACH = 0.75, 2.0  # Strides.
_APART = 2.5  # Reaches from a start to its goal, at least.
_PROGRESS_REWARD = 0.02  # For each stride.
_SHAKE = 0.25, 0.25, 0.1  # Deviations of the camera's x and y in strides, and its yaw in turns.
_EXPOSURE, _TINT = 0.1, 0.04  # Deviations of the logarithms of an episode's gains.


class MemoryWorlds:
    """Reach the x and y in `goal`. Coming nearer along the map's shortest way pays a little.

    Args:
        memory: Of `smn` or `smn-any`, or its file. It must not change while this is in use.
        stride: A step's length, in the memory's units; by default it suits the place.
        turn: A turn's angle, in radians.
        radius: The body's; by default 0.75 strides.
        reach: The distance from which a goal is reached; by default 2 strides.
        continuous: An action is a speed and a turn, each from -1 to 1.
        variation: Scales the random changes in the camera's pose and exposure; 0 for none.
        size: The images' height and width. By default the memory's own, up to 160x120 pixels.
        lattice: The distance between panoramas; by default 1.5 strides, or 2 radii if that is less.
        cache: MiB of panoramas to keep. With 0, each frame is rendered at its own pose.
    """

    def __init__(
        self,
        count: int,
        memory: Memory | files.PathLike,
        stride: float | None = None,
        turn: float = body.TURN,
        radius: float | None = None,
        reach: float | None = None,
        continuous: bool = False,
        variation: float = 1.0,
        size: Size | None = None,
        lattice: float | None = None,
        cache: float = 1024,
    ) -> None:
        if count < 1:
            raise ValueError(f"a task needs at least one world, not {count}")
        memory = memory if isinstance(memory, Memory) else load_memory(memory)
        plan = memory.floor_plan()
        self.stride = _usual_stride(memory, plan) if stride is None else stride
        self.radius = _RADIUS * self.stride if radius is None else radius
        self.reach = _REACH * self.stride if reach is None else reach
        self.lattice = min(1.5 * self.stride, 2 * self.radius) if lattice is None else lattice
        self.turn, self.variation, self.cache = turn, variation, cache
        require_positive(self, "stride", "turn", "radius", "reach", "lattice")
        require_within(self, 0, 10, "variation")
        require_within(self, 0, 2**20, "cache")
        self.ground = Ground(plan, self.radius)
        if (span := np.ptp(self.ground.places, axis=0).max()) <= 2 * max(self.reach, self.stride):
            raise ValueError(
                f"the free ground that this memory knows spans only {span:.3g}, which is too "
                f"little for a stride of {self.stride:.3g} and a reach of {self.reach:.3g}"
            )
        self._render, size = self._renderer(memory, size)

        self.action_space, self._continuous = body.action_space(continuous), continuous
        left, right, bottom, top = plan.extent
        bounds = np.array([[left, bottom, -math.pi], [right, top, math.pi]])
        # Far from the origin, as in a map's own coordinates, float32 would lose the steps.
        self._dtype = np.float32 if np.abs(bounds).max() < 1e4 * self.stride else np.float64
        low, high = bounds.astype(self._dtype)
        self.observation_space = spaces.Dict(
            image=spaces.Box(0, 255, (*size, 3), np.uint8),
            pose=spaces.Box(low, high, dtype=self._dtype),
        )
        self.observation_space["goal"] = spaces.Box(low[:2], high[:2], dtype=self._dtype)

        self.poses = np.tile([*self.ground.places[0], 0], (count, 1))
        self.goals, self._reached = self.poses[:, :2].copy(), np.zeros(count, bool)
        self._ways = np.zeros((count, len(self.ground.places)), np.float32)
        self._shakes, self._gains = np.zeros((2, count, 3))
        self._noise = [np.random.default_rng(0)] * count

    def reset(self, worlds: Sequence[int], rngs: Sequence[np.random.Generator]) -> None:
        places = self.ground.places
        for world, rng in zip(worlds, rngs, strict=True):
            goal = int(rng.integers(len(places)))
            gaps = np.hypot(*(places - places[goal]).T)
            start = rng.choice(places[gaps >= min(_APART * self.reach, gaps.max())])
            self.poses[world] = *start, rng.uniform(-math.pi, math.pi)
            self.goals[world], self._ways[world] = places[goal], self.ground.ways_to(goal)
            self._reached[world] = False
            # A stream of its own, so that no later episode depends on this one's length.
            noise = self._noise[world] = np.random.default_rng(rng.integers(2**63))
            self._gains[world] = noise.normal(0, _EXPOSURE) + noise.normal(0, _TINT, 3)
            self._shakes[world] = noise.standard_normal(3)

    def step(self, actions: np.ndarray) -> Outcome:
        forward, turn = body.controls(actions, len(self.poses), self._continuous).T
        places, yaws = self.poses[:, :2], geometry.wrap(self.poses[:, 2] + self.turn * turn)
        before = self.ground.way_from(places, self._ways)
        shifts = (self.stride * forward * [np.cos(yaws), np.sin(yaws)]).T.copy()
        places = self.ground.moved(places, shifts)
        self.poses = np.column_stack([places, yaws])
        self._shakes = np.array([noise.standard_normal(3) for noise in self._noise])

        progress = (before - self.ground.way_from(places, self._ways)) / self.stride
        arrives = (np.hypot(*(self.goals - places).T) <= self.reach) & ~self._reached
        self._reached |= arrives
        return arrives + _PROGRESS_REWARD * progress, self._reached.copy()

    def observe(self) -> Observation:
        pose, goal = self.poses.astype(self._dtype), self.goals.astype(self._dtype)
        return {"image": self.images(), "pose": pose, "goal": goal}

    def images(self) -> UInt8[np.ndarray, "world height width 3"]:
        """The camera is shaken, and the body's own pose is not."""
        shakes = self.variation * self._shakes * _SHAKE * (self.stride, self.stride, self.turn)
        places = self.ground.moved(self.poses[:, :2], shakes[:, :2].copy())
        images = self._render(np.column_stack([places, self.poses[:, 2] + shakes[:, 2]]))
        gains = map(np.diag, np.exp(self.variation * self._gains))
        return np.stack(list(map(cv2.transform, images, gains, strict=True)))

    def scores(self) -> dict[str, Float[np.ndarray, " world"]]:
        return {"success": self._reached.astype(float)}

    def _renderer(
        self, memory: Memory, size: Size | None
    ) -> tuple[Callable[..., np.ndarray], Size]:
        with memory.using() as inputs:
            lens, own = memory.model.usual_camera(memory.state, int(inputs.scenes))
            size = inputs.cameras(np.zeros(3), size=size)[0].size or own
        if not self.cache:
            return partial(memory.render, size=size), size
        return Panoramas(memory, lens, size, self.ground, self.lattice, self.cache * 2**20), size


def _usual_stride(memory: Memory, plan: FloorPlan) -> float:
    """The cells of `smn` were sized for its places. Those of `smn-any` follow how near the walls
    came, and can be far finer than a step, so there the free ground's extent decides."""
    fewest, most = _CELLS_A_STRIDE
    across = 0 if isinstance(memory.model, SceneModel) else (plan.occupancy < 0.5).sum() ** 0.5
    return float(plan.spacing * np.clip(across / _STRIDES_ACROSS, fewest, most))
