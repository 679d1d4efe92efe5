"""From observations to what an agent knows: a small image, a read of its memory, and its goal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from jaxtyping import Bool, Float, Int, Int8, Shaped, UInt8
from torch import Tensor

from scenemem import geometry
from scenemem.agents.policy import Actions, TimeStep
from scenemem.models.model import MemoryModel
from scenemem.remember import Memory

GLIMPSE = 32
MOTION = 4
_UNITS = "stride", "turn", "up", "scales"
_FURTHEST = 20  # Full steps and turns at once. Beyond that it has been teleported.
_LARGEST = 1e6  # Spreads from the centre, which stands in for infinity.
_RECENT = 0.05  # The newest step's share of a running mean.


class Percept(NamedTuple):
    """Compact enough to keep in replay, so the frozen model runs once for each step.

    What an agent lacks, a code or a goal, has size 0. When the observation names a colour, the
    image and the code have one more channel, which marks where that colour is.
    """

    image: UInt8[Tensor, "*batch 32 32 plane"]
    code: Int8[Tensor, "*batch row column channel"]
    last_action: Shaped[Tensor, "..."]
    """A choice is counted from 0, and is one past the last at an episode's start. Continuous
    actions are `(*batch, action)`, from -1 to 1, and 0 there."""
    motion: Float[Tensor, "*batch 4"]
    goal: Float[Tensor, "*batch feature"]

    def to(self, device: torch.device) -> "Percept":
        return Percept(*(part.to(device) for part in self))


class Odometry(NamedTuple):
    """How an agent has been moving, which tells it when it is stuck or going in circles.

    This stands in for the paper's stack of frames. Motion is in full steps and turns.
    """

    poses: Float[np.ndarray, "world 3"]
    step: Float[np.ndarray, "world 3"]
    lately: Float[np.ndarray, "world 3"]

    def motion(self) -> Float[np.ndarray, "world 4"]:
        """The last step's length, and running means of motion ahead, to the left and in yaw."""
        own = (self.lately[:, 0] + 1j * self.lately[:, 1]) * np.exp(-1j * self.poses[:, 2])
        lately = 2 * np.column_stack([own.real, own.imag, self.lately[:, 2]])
        return np.column_stack([np.hypot(*self.step.T[:2]), lately])


class Sensed(NamedTuple):
    """The recurrent state of `Senses`. The memory is written in place."""

    memory: Memory | None
    odometry: Odometry
    gain: Float[np.ndarray, " world"]
    """The fall in the memory's entropy from the latest frame."""
    percept: Percept


@dataclass(frozen=True)
class Senses:
    """Reads observations with an `image` and a `pose`, and perhaps a `colour` to look for: which
    of red, green and blue it has."""

    model: MemoryModel | None
    actions: int
    """How many choices there are, or numbers in a continuous action."""
    first_action: int = 0
    reads: bool = True
    """Without this the memory is written only for its gain."""
    fade: float = 0.0
    stride: float = 1.0
    turn: float = 1.0
    """The length of a full step, and the angle of a full turn."""
    goal_keys: tuple[str, ...] = ()
    """The other observations, which are flattened into the goal."""
    scales: Mapping[str, Sequence[Sequence[float]]] | None = None
    """The centres and spreads of their numbers, for those that are not already about 1 in size."""
    up: Sequence[float] = (0, 0, 1)
    """In the frame of 4x4 poses."""
    bounds: Sequence[Any] | None = None
    """The lowest and the highest continuous action."""

    @classmethod
    def of(
        cls, envs: VectorEnv, model: MemoryModel | None, continuous: bool = False, **settings: Any
    ) -> "Senses":
        """For these spaces, and for the units in `envs.metadata`. A learner that can also take
        continuous actions says so."""
        space = envs.single_observation_space
        if not isinstance(space, spaces.Dict) or not {"image", "pose"} <= space.keys():
            raise ValueError(f"an agent needs observations with an image and a pose, not {space}")
        actions, others = _actions(envs.single_action_space, continuous), goal_keys(space)
        if unfit := [key for key in others if not isinstance(space[key], spaces.Box)]:
            raise ValueError(f"an agent cannot use {', '.join(unfit)}; make each of them a Box")
        return cls(model, **actions, goal_keys=others, **units_of(envs), **settings)

    @property
    def continuous(self) -> bool:
        return self.bounds is not None

    def check(self, envs: VectorEnv) -> None:
        """Raise ValueError unless these worlds have the actions that it knows."""
        theirs = _actions(envs.single_action_space, continuous=True)
        if any(getattr(self, name) != value for name, value in theirs.items()) or (
            self.continuous != ("bounds" in theirs)
        ):
            raise ValueError(f"this agent learned other actions than {envs.single_action_space}")

    def to_env(self, chosen: Shaped[np.ndarray, "world ..."]) -> Actions:
        """From choices counted from 0, or from numbers that are clipped to -1..1."""
        if self.bounds is None:
            return chosen + self.first_action
        low, high = np.array(self.bounds)
        actions = low + (chosen.reshape(-1, *low.shape) + 1) / 2 * (high - low)
        # Bounds that float32 would round are those of a float64 space.
        exact = np.array_equal(np.array(self.bounds, np.float32), self.bounds)
        return actions.clip(low, high).astype(np.float32 if exact else np.float64)

    def from_env(self, actions: Actions) -> Shaped[np.ndarray, "world ..."]:
        if self.bounds is None:
            return actions.astype(np.int64) - self.first_action
        low, high = np.array(self.bounds)
        chosen = (2 * actions - low - high) / np.where(high > low, high - low, 1)
        return chosen.reshape(len(actions), -1).astype(np.float32)

    def initial_state(self, worlds: int) -> Sensed:
        memory = None if self.model is None else self.model.new_memory(worlds, self.fade, views=0)
        nothing = Percept(*torch.zeros(len(Percept._fields), worlds, 0))
        return Sensed(memory, Odometry(*np.zeros((3, worlds, 3))), np.zeros(worlds), nothing)

    def observe(self, state: Sensed, now: TimeStep) -> Sensed:
        seen, (memory, odometry, gain, _) = now.observation, state
        if missing := {"image", "pose", *self.goal_keys} - seen.keys():
            raise ValueError(f"this agent needs observations with {', '.join(sorted(missing))}")
        worlds = len(now.first)
        code = np.zeros((worlds, 0, 0, 0))
        if memory is not None:
            memory.reset(now.first)
            gain = memory.write(seen["image"], seen["pose"])
            code = memory.read(seen["pose"]) if self.reads else code
        odometry = self._moved(odometry, seen["pose"], now.first)
        goal = [self._scaled(key, seen[key]) for key in self.goal_keys] or [np.zeros((worlds, 0))]
        last_action = self.from_env(now.last_action)
        last_action[now.first] = 0 if self.continuous else self.actions
        colour = None if "colour" in self.goal_keys else seen.get("colour")
        percept = Percept(
            *glimpse(seen["image"], code, colour),
            torch.from_numpy(last_action),
            torch.from_numpy(odometry.motion()).float(),
            torch.from_numpy(np.concatenate(goal, 1)).float(),
        )
        return Sensed(memory, odometry, gain, percept)

    def _scaled(self, key: str, values: np.ndarray) -> Float[np.ndarray, "world number"]:
        """Past a few spreads it is logarithmic, so values that no survey met do no harm."""
        values = values.reshape(len(values), -1)
        if not self.scales or key not in self.scales:
            return values
        centre, spread = np.array(self.scales[key])
        if len(centre) != values.shape[1]:
            raise ValueError(
                f"this agent takes {len(centre)} numbers in {key}, not {values.shape[1]}"
            )
        return np.arcsinh(np.nan_to_num((values - centre) / spread).clip(-_LARGEST, _LARGEST))

    def _moved(
        self, before: Odometry, poses: np.ndarray, first: Bool[np.ndarray, " world"]
    ) -> Odometry:
        poses = on_ground(poses, self.up)
        step = (poses - before.poses) * ~first[:, None]
        step = np.column_stack([step[:, :2] / self.stride, geometry.wrap(step[:, 2]) / self.turn])
        step = step.clip(-_FURTHEST, _FURTHEST)
        lately = (before.lately + _RECENT * (step - before.lately)) * ~first[:, None]
        return Odometry(poses, step, lately)


def goal_keys(space: spaces.Dict) -> tuple[str, ...]:
    marked = space.get("colour") == spaces.MultiBinary(3)
    return tuple(key for key in space if key not in ("image", "pose", marked and "colour"))


def units_of(envs: VectorEnv) -> dict[str, Any]:
    return {name: envs.metadata[name] for name in _UNITS if name in envs.metadata}


def on_ground(poses: Float[np.ndarray, "world ..."], up: Sequence[float]) -> geometry.GroundPoses:
    if poses.ndim == 2:
        return poses.copy()
    return geometry.matrix_to_ground(geometry.upright(up) @ poses)


def _actions(space: spaces.Space[Any], continuous: bool) -> dict[str, Any]:
    if isinstance(space, spaces.Discrete):
        return {"actions": int(space.n), "first_action": int(space.start)}
    if not continuous:
        raise ValueError(f"this agent needs Discrete actions, not {space}; ppo also takes a Box")
    if not (isinstance(space, spaces.Box) and space.is_bounded()):
        raise ValueError(f"this agent needs Discrete actions or a bounded Box, not {space}")
    return {"actions": space.low.size, "bounds": [space.low.tolist(), space.high.tolist()]}


def glimpse(
    images: UInt8[np.ndarray, "world height width 3"],
    codes: Float[np.ndarray, "world row column channel"],
    colour: Int[np.ndarray, "world 3"] | None = None,
) -> tuple[UInt8[Tensor, "world 32 32 plane"], Int8[Tensor, "world row column _"]]:
    large, code = torch.from_numpy(images).permute(0, 3, 1, 2), torch.from_numpy(codes)
    small = F.interpolate(large, GLIMPSE, mode="bilinear", antialias=True).permute(0, 2, 3, 1)
    if colour is not None:
        has = torch.from_numpy(colour).bool()
        small = torch.cat([small, (_likeness(small.float(), has) / 80).clamp_(max=255).byte()], -1)
        code = torch.cat([code, _likeness(code[..., :3], has)], -1) if code.numel() else code
    # tanh fits any model's features into a byte, and is finest near zero.
    return small, code.tanh().mul_(127).round_().to(torch.int8)


def _likeness(
    colours: Float[Tensor, "world row column 3"], has: Bool[Tensor, "world 3"]
) -> Float[Tensor, "world row column 1"]:
    """By how much the primaries that a named colour has outshine the others; squared, so that a
    tinted wall counts for little."""
    planes, shut = colours.permute(3, 0, 1, 2).contiguous(), 1000.0 * has.T[..., None, None]
    margin = (planes + (1000 - shut)).amin(0) - (planes - shut).amax(0)
    return margin.relu_().square_()[..., None]
