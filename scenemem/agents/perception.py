"""The trunk of every agent's network: convolutions on the image, attention on the memory."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from scenemem.agents.layers import SIGHT_WIDTH, TOKEN_WIDTH, MemoryAttention, Sight
from scenemem.agents.senses import MOTION, Percept

WIDTH = 192
_GOAL_WIDTH = 32
_MOST_INPUTS = 2**19


def sizes_of(example: Percept) -> dict[str, Any]:
    """What `Perception` needs to know of percepts like these."""
    return {
        "code_shape": tuple(example.code.shape[1:]),
        "goal_size": example.goal.shape[1],
        "planes": example.image.shape[3],
    }


class Perception(nn.Module):
    def __init__(
        self,
        actions: int,
        code_shape: Sequence[int],
        goal_size: int,
        planes: int = 3,
        continuous: bool = False,
    ) -> None:
        super().__init__()
        if max(math.prod(code_shape), actions, goal_size, planes) > _MOST_INPUTS:
            raise ValueError(f"an agent takes at most {_MOST_INPUTS:,} numbers of each kind")
        rows, columns, channels = code_shape
        self.sight = Sight(planes)
        self.attention = MemoryAttention(rows, columns, channels, 4 / 127) if channels else None
        self.goal = None
        if goal_size:
            self.goal = nn.Sequential(
                nn.Linear(goal_size, _GOAL_WIDTH),
                nn.ReLU(),
                nn.Linear(_GOAL_WIDTH, SIGHT_WIDTH + 2 * TOKEN_WIDTH + WIDTH),
            )
        self.join = nn.Linear(Sight.width + (MemoryAttention.width if channels else 0), WIDTH)
        self.last_action: nn.Linear | nn.Embedding = (
            nn.Linear(actions, WIDTH, bias=False)
            if continuous
            else nn.Embedding(actions + 1, WIDTH)
        )
        nn.init.normal_(self.last_action.weight, std=0.05)
        self.motion = nn.Parameter(0.15 * torch.randn(MOTION, WIDTH))
        self.body = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.ReLU(),
            nn.Linear(WIDTH, WIDTH),
            nn.LayerNorm(WIDTH),
            nn.ReLU(),
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @property
    def device(self) -> torch.device:
        return self.motion.device

    def features(self, state: Percept) -> Float[Tensor, "batch width"]:
        known = self.last_action(state.last_action) + state.motion @ self.motion
        for_sight = for_memory = None
        if self.goal is not None:
            sizes = SIGHT_WIDTH, 2 * TOKEN_WIDTH, WIDTH
            for_sight, for_memory, goal = self.goal(state.goal).split(sizes, 1)
            known = known + goal
        seen = self.sight(state.image, for_sight)
        if self.attention is not None:
            seen = torch.cat([seen, self.attention(state.code, for_memory)], 1)
        return self.body(self.join(seen) + known)
