"""From observations to what an agent knows: a small image, a read of its memory, and its goal."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from jaxtyping import Bool, Float, Int, Int8, UInt8
from torch import Tensor

from scenemem import geometry
from scenemem.agents.policy import TimeStep
from scenemem.models.model import MemoryModel
from scenemem.remember import Memory

GLIMPSE = 32
MOTION = 4
_OWN_KEYS = "image", "pose", "colour"
_RECENT = 0.05  # The newest step's share of a running mean.


class Percept(NamedTuple):
    """Compact enough to keep in replay, so the frozen model runs once for each step.

    What an agent lacks, a code or a goal, has size 0. When the observation names a colour, the
    image and the code have one more channel, which marks where that colour is.
    """

    image: UInt8[Tensor, "*batch 32 32 plane"]
    code: Int8[Tensor, "*batch row column channel"]
    last_action: Int[Tensor, "*batch"]
    """Counted from 0; one past the last at an episode's start."""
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
    first_action: int = 0
    reads: bool = True
    """Without this the memory is written only for its gain."""
    fade: float = 0.0
    stride: float = 1.0
    turn: float = 1.0
    """The length of a full step, and the angle of a full turn."""
    goal_keys: tuple[str, ...] = ()
    """The other observations, which are flattened into the goal."""

    @classmethod
    def of(cls, envs: VectorEnv, model: MemoryModel | None, **settings: Any) -> "Senses":
        """For these spaces, and for the `stride` and `turn` in `envs.metadata`."""
        space, actions = envs.single_observation_space, envs.single_action_space
        if not isinstance(space, spaces.Dict) or not {"image", "pose"} <= space.keys():
            raise ValueError(f"an agent needs observations with an image and a pose, not {space}")
        if not isinstance(actions, spaces.Discrete):
            raise ValueError(f"this agent needs Discrete actions, not {actions}")
        others = tuple(key for key in space if key not in _OWN_KEYS)
        if unfit := [key for key in others if not isinstance(space[key], spaces.Box)]:
            raise ValueError(f"an agent cannot use {', '.join(unfit)}; make each of them a Box")
        units = {name: envs.metadata[name] for name in ("stride", "turn") if name in envs.metadata}
        return cls(model, int(actions.n), int(actions.start), goal_keys=others, **units, **settings)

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
        goal = [seen[key].reshape(worlds, -1) for key in self.goal_keys] or [np.zeros((worlds, 0))]
        last_action = np.where(now.first, self.actions, now.last_action - self.first_action)
        percept = Percept(
            *glimpse(seen["image"], code, seen.get("colour")),
            torch.from_numpy(last_action),
            torch.from_numpy(odometry.motion()).float(),
            torch.from_numpy(np.concatenate(goal, 1)).float(),
        )
        return Sensed(memory, odometry, gain, percept)

    def _moved(
        self, before: Odometry, poses: np.ndarray, first: Bool[np.ndarray, " world"]
    ) -> Odometry:
        poses = geometry.matrix_to_ground(poses) if poses.ndim == 3 else poses.copy()
        step = (poses - before.poses) * ~first[:, None]
        step = np.column_stack([step[:, :2] / self.stride, geometry.wrap(step[:, 2]) / self.turn])
        lately = (before.lately + _RECENT * (step - before.lately)) * ~first[:, None]
        return Odometry(poses, step, lately)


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
