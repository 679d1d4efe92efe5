"""From observations to what an agent knows: a small image and a read of its memory."""

from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Bool, Float, Int, Int8, UInt8
from torch import Tensor

from scenemem.models.base import SceneModel
from scenemem.sim.body import STEP, Action

GLIMPSE = 32
NO_ACTION = len(Action)


class State(NamedTuple):
    """Compact enough to keep in replay, so the frozen model runs once for each step."""

    image: UInt8[Tensor, "*batch 32 32 3"]
    code: Int8[Tensor, "*batch row column channel"]
    last_action: Int[Tensor, "*batch"]
    moved: Float[Tensor, "*batch"]
    """How far that action took the agent, in full steps: less than 1 against a wall."""

    def to(self, device: torch.device) -> "State":
        return State(*(part.to(device) for part in self))


class Senses:
    """Keeps one memory for each world of a vector environment."""

    def __init__(self, model: SceneModel, worlds: int) -> None:
        self.memory = model.new_memory(batch=worlds)
        self._places = np.zeros((worlds, 2), np.float32)

    def observe(
        self,
        observation: dict[str, Any],
        first: Bool[np.ndarray, " world"],
        actions: Int[np.ndarray, " world"],
    ) -> tuple[State, Float[Tensor, " world"]]:
        """Write the frames; also gives the entropy's fall. `first` marks new episodes."""
        images, poses = (
            torch.from_numpy(observation["image"]),
            torch.from_numpy(observation["pose"]),
        )
        self.memory.reset(first)
        gain = self.memory.write(images, poses).cpu()
        # tanh fits any model's features into a byte, and is finest near zero.
        code = self.memory.read(poses).tanh_().mul_(127).round_().to("cpu", torch.int8)
        small = F.interpolate(images.permute(0, 3, 1, 2), GLIMPSE, mode="bilinear", antialias=True)
        last_action = torch.from_numpy(np.where(first, NO_ACTION, actions))
        before, self._places = self._places, observation["pose"][:, :2]
        moved = torch.from_numpy(np.hypot(*(self._places - before).T) / STEP * ~first)
        return State(small.permute(0, 2, 3, 1), code, last_action, moved), gain
