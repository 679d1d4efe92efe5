"""The dueling Q-network: convolutions on the image, multi-head attention on the memory."""

import math
from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn

from scenemem.agents.layers import SIGHT_WIDTH, TOKEN_WIDTH, MemoryAttention, Sight
from scenemem.agents.senses import MOTION, Percept

_GOAL_WIDTH, _WIDTH = 32, 192
_MOST_INPUTS = 2**19


class QNetwork(nn.Module):
    def __init__(
        self, actions: int, code_shape: Sequence[int], goal_size: int, planes: int = 3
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
                nn.Linear(_GOAL_WIDTH, SIGHT_WIDTH + 2 * TOKEN_WIDTH + _WIDTH),
            )
        self.join = nn.Linear(Sight.width + (MemoryAttention.width if channels else 0), _WIDTH)
        self.last_action = nn.Embedding(actions + 1, _WIDTH)
        nn.init.normal_(self.last_action.weight, std=0.05)
        self.motion = nn.Parameter(0.15 * torch.randn(MOTION, _WIDTH))
        self.body = nn.Sequential(
            nn.LayerNorm(_WIDTH),
            nn.ReLU(),
            nn.Linear(_WIDTH, _WIDTH),
            nn.LayerNorm(_WIDTH),
            nn.ReLU(),
        )
        self.head = nn.Linear(_WIDTH, 1 + actions)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    def forward(self, state: Percept) -> Float[Tensor, "batch action"]:
        hidden = self.features(state)
        # Advantages are small beside values, and bf16 would round them away.
        with torch.autocast(hidden.device.type, enabled=False):
            value, advantages = self.head(hidden.float()).tensor_split([1], 1)
        return value + advantages - advantages.mean(1, keepdim=True)

    def features(self, state: Percept) -> Float[Tensor, "batch width"]:
        known = self.last_action(state.last_action) + state.motion @ self.motion
        for_sight = for_memory = None
        if self.goal is not None:
            sizes = SIGHT_WIDTH, 2 * TOKEN_WIDTH, _WIDTH
            for_sight, for_memory, goal = self.goal(state.goal).split(sizes, 1)
            known = known + goal
        seen = self.sight(state.image, for_sight)
        if self.attention is not None:
            seen = torch.cat([seen, self.attention(state.code, for_memory)], 1)
        return self.body(self.join(seen) + known)
