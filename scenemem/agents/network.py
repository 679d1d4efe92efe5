"""The dueling Q-network: convolutions on the image, multi-head attention on the memory."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from jaxtyping import Float, UInt8
from torch import Tensor, nn

from scenemem.agents.senses import NO_ACTION, State
from scenemem.sim.body import Action

_HEADS, _TOKEN_WIDTH, _SIGHT_WIDTH, _GOAL_WIDTH, _WIDTH = 16, 32, 16, 32, 192
_MOST_INPUTS = 2**19


class Sight(nn.Module):
    """Features of a 32x32 image. `attuned` is added to the first layer's."""

    width = 32 * 4 * 4

    def __init__(self, planes: int = 3) -> None:
        super().__init__()
        self.first = nn.Conv2d(planes, _SIGHT_WIDTH, 4, 4)
        self.second = nn.Conv2d(_SIGHT_WIDTH, 32, 3, 2, padding=1)

    def forward(
        self,
        image: UInt8[Tensor, "batch 32 32 plane"],
        attuned: Float[Tensor, "batch first"] | None = None,
    ) -> Float[Tensor, "batch width"]:
        hidden = self.first(image.permute(0, 3, 1, 2).float().mul(1 / 128).sub_(0.8))
        if attuned is not None:
            hidden = hidden + attuned[..., None, None]
        return self.second(hidden.relu_()).relu_().permute(0, 2, 3, 1).flatten(1)


class MemoryAttention(nn.Module):
    """Learned queries over 2x2 patches of the code. A patch's key is its place about the agent,
    and a head's score is a term from the content plus a term from the key.

    `attuned` scales the keys and shifts the contents, so that a goal can say where and what.
    """

    width = _HEADS * _TOKEN_WIDTH

    def __init__(self, rows: int, columns: int, channels: int, gain: float = 4.0) -> None:
        super().__init__()
        tokens, self._gain = rows // 2 * (columns // 2), gain
        self.embed = nn.Linear(4 * channels, _TOKEN_WIDTH, bias=False)
        self.key_embedding = nn.Parameter(0.2 * torch.randn(tokens, _TOKEN_WIDTH))
        self.queries = nn.Parameter(0.1 * torch.randn(_HEADS, _TOKEN_WIDTH))
        self.key_scores = nn.Parameter(_spread_heads(rows // 2, columns // 2))

    def forward(
        self,
        code: Float[Tensor, "batch row column channel"],
        attuned: Float[Tensor, "batch two_tokens"] | None = None,
    ) -> Float[Tensor, "batch width"]:
        batch, rows, columns, _ = code.shape
        pairs = code[:, : rows // 2 * 2, : columns // 2 * 2].reshape(
            batch, rows // 2, 2, columns // 2, -1
        )
        patches = pairs.transpose(2, 3).flatten(3).flatten(1, 2).float()
        keys: Tensor = self.key_embedding
        if attuned is not None:
            scale, shift = attuned[:, None].chunk(2, -1)
            keys = torch.addcmul(shift, keys, 1 + 3 * scale)
        tokens = F.linear(patches, self._gain * self.embed.weight).add_(keys).relu_()
        weights = (F.linear(tokens, self.queries).mT + self.key_scores).softmax(-1)
        return (weights @ tokens).flatten(1)


def _spread_heads(rings: int, bearings: int) -> Float[Tensor, "head token"]:
    """Heads start out looking near and far in eight directions, not all at the same average."""
    ring, bearing = torch.cartesian_prod(
        *((torch.arange(n) + 0.5) / n for n in (rings, bearings))
    ).T
    heads = torch.cartesian_prod(torch.tensor([0.25, 0.75]), (torch.arange(8) + 0.5) / 8)
    near, way = heads.T[..., None]
    return 6 * torch.cos(2 * torch.pi * (bearing - way)) - 12 * (ring - near).square()


class QNetwork(nn.Module):
    def __init__(self, code_shape: Sequence[int], goal_size: int, planes: int = 3) -> None:
        super().__init__()
        if max(math.prod(code_shape), goal_size, planes) > _MOST_INPUTS:
            raise ValueError(f"an agent takes at most {_MOST_INPUTS:,} numbers of each kind")
        self.sizes = {"code_shape": tuple(code_shape), "goal_size": goal_size, "planes": planes}
        rows, columns, channels = code_shape
        self.sight = Sight(planes)
        self.attention = MemoryAttention(rows, columns, channels, 4 / 127) if channels else None
        self.goal = None
        if goal_size:
            self.goal = nn.Sequential(
                nn.Linear(goal_size, _GOAL_WIDTH),
                nn.ReLU(),
                nn.Linear(_GOAL_WIDTH, _SIGHT_WIDTH + 2 * _TOKEN_WIDTH + _WIDTH),
            )
        self.join = nn.Linear(Sight.width + (MemoryAttention.width if channels else 0), _WIDTH)
        self.last_action = nn.Embedding(NO_ACTION + 1, _WIDTH)
        nn.init.normal_(self.last_action.weight, std=0.05)
        self.motion = nn.Parameter(0.15 * torch.randn(4, _WIDTH))
        self.body = nn.Sequential(
            nn.LayerNorm(_WIDTH),
            nn.ReLU(),
            nn.Linear(_WIDTH, _WIDTH),
            nn.LayerNorm(_WIDTH),
            nn.ReLU(),
        )
        self.head = nn.Linear(_WIDTH, 1 + len(Action))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    def forward(self, state: State) -> Float[Tensor, "batch action"]:
        hidden = self.features(state)
        # Advantages are small beside values, and bf16 would round them away.
        with torch.autocast(hidden.device.type, enabled=False):
            value, advantages = self.head(hidden.float()).split([1, len(Action)], 1)
        return value + advantages - advantages.mean(1, keepdim=True)

    def features(self, state: State) -> Float[Tensor, "batch width"]:
        known = self.last_action(state.last_action) + state.motion @ self.motion
        for_sight = for_memory = None
        if self.goal is not None:
            sizes = _SIGHT_WIDTH, 2 * _TOKEN_WIDTH, _WIDTH
            for_sight, for_memory, goal = self.goal(state.goal).split(sizes, 1)
            known = known + goal
        seen = self.sight(state.image, for_sight)
        if self.attention is not None:
            seen = torch.cat([seen, self.attention(state.code, for_memory)], 1)
        return self.body(self.join(seen) + known)
