"""Layers that any agent's network can use: for the image, and for the memory's code."""

import torch
import torch.nn.functional as F
from jaxtyping import Float, UInt8
from torch import Tensor, nn

TOKEN_WIDTH, SIGHT_WIDTH = 32, 16
_HEADS = 16


class Sight(nn.Module):
    """Features of a 32x32 image. `attuned` is added to the first layer's."""

    width = 32 * 4 * 4

    def __init__(self, planes: int = 3) -> None:
        super().__init__()
        self.first = nn.Conv2d(planes, SIGHT_WIDTH, 4, 4)
        self.second = nn.Conv2d(SIGHT_WIDTH, 32, 3, 2, padding=1)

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

    width = _HEADS * TOKEN_WIDTH

    def __init__(self, rows: int, columns: int, channels: int, gain: float = 4.0) -> None:
        super().__init__()
        tokens, self._gain = rows // 2 * (columns // 2), gain
        self.embed = nn.Linear(4 * channels, TOKEN_WIDTH, bias=False)
        self.key_embedding = nn.Parameter(0.2 * torch.randn(tokens, TOKEN_WIDTH))
        self.queries = nn.Parameter(0.1 * torch.randn(_HEADS, TOKEN_WIDTH))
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
