"""The small residual U-Net that every encoder, decoder and filling-in network is made of."""

from itertools import pairwise

import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from scenemem.models.config import UNetConfig


def zeroed(layer: nn.Conv2d) -> nn.Conv2d:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = zeroed(nn.Conv2d(width, width, 3, padding=1, bias=False))

    def forward(self, x: Float[Tensor, "batch width h w"]) -> Float[Tensor, "batch width h w"]:
        return x + self.second(F.silu(self.first(x)))


class UNet(nn.Module):
    """Each level halves the resolution, and has `blocks` residual blocks: half of them,
    rounded down, on the way down, and the rest on the way up."""

    def __init__(self, config: UNetConfig) -> None:
        super().__init__()

        def stack(width: int, count: int) -> nn.Sequential:
            return nn.Sequential(*(Residual(width) for _ in range(count)))

        levels = list(zip(config.widths, config.blocks, strict=True))
        self.before = nn.ModuleList(stack(width, count // 2) for width, count in levels)
        self.after = nn.ModuleList(stack(width, count - count // 2) for width, count in levels)
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, 2) for a, b in pairwise(config.widths))
        self.up = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(config.widths))

    def forward(
        self, x: Float[Tensor, "batch width h w"], level: int = 0
    ) -> Float[Tensor, "batch width h w"]:
        x = self.before[level](x)
        if level < len(self.down):
            rows, columns = x.shape[2:]
            even = F.pad(x, (0, columns % 2, 0, rows % 2)) if rows % 2 or columns % 2 else x
            coarse = self.up[level](self.forward(self.down[level](even), level + 1))
            x = x + F.interpolate(coarse, scale_factor=2, mode="bilinear")[..., :rows, :columns]
        return self.after[level](x)
