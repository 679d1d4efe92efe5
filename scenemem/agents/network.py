"""The dueling Q-network: convolutions on the image, multi-head attention on the memory."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from scenemem.agents.senses import NO_ACTION, State
from scenemem.sim.body import Action

_HEADS, _TOKEN_WIDTH, _WIDTH = 16, 32, 192


class MemoryAttention(nn.Module):
    """Learned queries over 2x2 patches of the code. A patch's key is its place about the agent,
    and a head's score is a term from the content plus a term from the key."""

    def __init__(self, rows: int, columns: int, channels: int) -> None:
        super().__init__()
        tokens = rows // 2 * (columns // 2)
        self.embed = nn.Linear(4 * channels, _TOKEN_WIDTH)
        self.key_embedding = nn.Parameter(0.2 * torch.randn(tokens, _TOKEN_WIDTH))
        self.queries = nn.Linear(_TOKEN_WIDTH, _HEADS, bias=False)
        self.key_scores = nn.Parameter(_spread_heads(rows // 2, columns // 2))

    def forward(
        self, code: Float[Tensor, "batch row column channel"]
    ) -> Float[Tensor, "batch joined"]:
        patches = (
            code.unflatten(1, (-1, 2))
            .unflatten(3, (-1, 2))
            .transpose(2, 3)
            .flatten(3)
            .flatten(1, 2)
        )
        tokens = F.relu(self.embed(patches.float().mul_(1 / 32)) + self.key_embedding)
        weights = (self.queries(tokens).mT + self.key_scores).softmax(-1)
        return (weights @ tokens).flatten(1)


def _spread_heads(rings: int, bearings: int) -> Float[Tensor, "head token"]:
    """Heads start out looking near and far in eight directions, not all at the same average."""
    ring, bearing = torch.cartesian_prod(
        *((torch.arange(n) + 0.5) / n for n in (rings, bearings))
    ).T
    near, way = torch.cartesian_prod(torch.tensor([0.25, 0.75]), (torch.arange(8) + 0.5) / 8).T[
        ..., None
    ]
    return 6 * torch.cos(2 * torch.pi * (bearing - way)) - 12 * (ring - near).square()


class QNetwork(nn.Module):
    def __init__(self, code_shape: tuple[int, int, int]) -> None:
        super().__init__()
        self.code_shape = code_shape
        self.sight = nn.Sequential(
            nn.Conv2d(3, 16, 4, 4), nn.ReLU(), nn.Conv2d(16, 32, 3, 2, padding=1), nn.ReLU()
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.attention = MemoryAttention(*code_shape)
        self.join = nn.Linear(32 * 4 * 4 + _HEADS * _TOKEN_WIDTH, _WIDTH)
        self.last_action = nn.Embedding(NO_ACTION + 1, _WIDTH)
        nn.init.normal_(self.last_action.weight, std=0.05)
        self.moved = nn.Parameter(0.2 * torch.randn(_WIDTH))
        self.body = nn.Sequential(
            nn.LayerNorm(_WIDTH),
            nn.ReLU(),
            nn.Linear(_WIDTH, _WIDTH),
            nn.LayerNorm(_WIDTH),
            nn.ReLU(),
        )
        self.head = nn.Linear(_WIDTH, 1 + len(Action))

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    def forward(self, state: State) -> Float[Tensor, "batch action"]:
        image = state.image.float().mul_(1 / 128).sub_(0.8).permute(0, 3, 1, 2)
        seen = self.sight(image).permute(0, 2, 3, 1).flatten(1)
        joined = self.join(torch.cat([seen, self.attention(state.code)], 1))
        hidden = self.body(
            joined + self.last_action(state.last_action) + state.moved[:, None] * self.moved
        )
        # Advantages are small beside values, and bf16 would round them away.
        with torch.autocast(hidden.device.type, enabled=False):
            value, advantages = self.head(hidden.float()).split([1, len(Action)], 1)
        return value + advantages - advantages.mean(1, keepdim=True)
