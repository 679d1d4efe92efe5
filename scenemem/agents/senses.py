"""From observations to what an agent knows: a small image, a read of its memory, and its goal."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int, Int8, UInt8
from torch import Tensor

from scenemem import geometry
from scenemem.sim.body import STEP, TURN, Action
from scenemem.sim.goals import COLOURS
from scenemem.sim.shapes import Shape
from scenemem.sim.worlds import Observation

GLIMPSE = 32
NO_ACTION = len(Action)
_HAS_PRIMARY = torch.tensor(list(COLOURS.values())) > 128
_RECENT = 0.05  # The newest step's share of a running mean.


class State(NamedTuple):
    """Compact enough to keep in replay, so the frozen model runs once for each step.

    What an agent lacks, a code or a goal, has size 0. When the goal names a colour, the image
    and the code have one more channel, which marks where that colour is.
    """

    image: UInt8[Tensor, "*batch 32 32 plane"]
    code: Int8[Tensor, "*batch row column channel"]
    last_action: Int[Tensor, "*batch"]
    motion: Float[Tensor, "*batch 4"]
    """As `Odometer` gives it."""
    goal: Float[Tensor, "*batch feature"]
    """Only the last feature tells left from right."""

    def to(self, device: torch.device) -> "State":
        return State(*(part.to(device) for part in self))


class Odometer:
    """How an agent has been moving, which tells it when it is stuck or going in circles.

    This stands in for the paper's stack of frames.
    """

    def __init__(self, worlds: int) -> None:
        self._last, self._lately = np.zeros((worlds, 3)), np.zeros((worlds, 3))

    def __call__(
        self, poses: Float[np.ndarray, "world 3"], first: Bool[np.ndarray, " world"]
    ) -> Float[np.ndarray, "world 4"]:
        """The last step's length, and running means of the motion ahead, to the left, and in
        yaw; all in full steps and turns."""
        step, self._last = (poses - self._last) * ~first[:, None], poses
        step = np.column_stack([step[:, :2] / STEP, geometry.wrap(step[:, 2]) / TURN])
        self._lately = (self._lately + _RECENT * (step - self._lately)) * ~first[:, None]
        own = (self._lately[:, 0] + 1j * self._lately[:, 1]) * np.exp(-1j * poses[:, 2])
        lately = 2 * np.column_stack([own.real, own.imag, self._lately[:, 2]])
        return np.column_stack([np.hypot(*step.T[:2]), lately])


def sense(
    observation: Observation,
    odometer: Odometer,
    actions: Int[np.ndarray, " world"],
    first: Bool[np.ndarray, " world"],
) -> State:
    """`actions` led to `observation`, except where `first` marks a new episode."""
    images = torch.from_numpy(observation["image"]).permute(0, 3, 1, 2)
    small = F.interpolate(images, GLIMPSE, mode="bilinear", antialias=True).permute(0, 2, 3, 1)
    code = torch.from_numpy(observation.get("memory", np.zeros((len(first), 0, 0, 0))))
    if "goal" in observation and observation["goal"].dtype.kind == "i":
        has = _HAS_PRIMARY[observation["goal"][:, 1]]
        small = torch.cat([small, (_likeness(small.float(), has) / 80).clamp_(max=255).byte()], -1)
        code = torch.cat([code, _likeness(code[..., :3], has)], -1) if code.numel() else code
    return State(
        small,
        # tanh fits any model's features into a byte, and is finest near zero.
        code.tanh().mul_(127).round_().to(torch.int8),
        torch.from_numpy(np.where(first, NO_ACTION, actions)),
        torch.from_numpy(odometer(observation["pose"], first)).float(),
        torch.from_numpy(_goal_features(observation)).float(),
    )


def _likeness(
    colours: Float[Tensor, "world row column 3"], has: Bool[Tensor, "world 3"]
) -> Float[Tensor, "world row column 1"]:
    """By how much the primaries that a named colour has outshine the others; squared, so that a
    tinted wall counts for little."""
    planes, shut = colours.permute(3, 0, 1, 2).contiguous(), 1000.0 * has.T[..., None, None]
    margin = (planes + (1000 - shut)).amin(0) - (planes - shut).amax(0)
    return margin.relu_().square_()[..., None]


def _goal_features(observation: Observation) -> Float[np.ndarray, "world feature"]:
    goal, pose = observation.get("goal"), observation["pose"]
    if goal is None:
        return np.zeros((len(pose), 0))
    if goal.dtype.kind == "i":
        shape, colour = np.eye(len(Shape))[goal[:, 0]], np.eye(len(COLOURS))[goal[:, 1]]
        return np.column_stack([shape, 2 * colour, np.zeros(len(pose))])
    dx, dy = (goal - pose[:, :2]).T
    distance, bearing = np.hypot(dx, dy), np.arctan2(dy, dx) - pose[:, 2]
    return np.column_stack([distance / 3 - 1, 3 / (1 + distance), np.cos(bearing), np.sin(bearing)])
