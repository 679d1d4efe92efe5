"""Between stacks of planes, on which arithmetic is fast, and channels-last maps, on which
convolutions are. A matrix product changes the layout for free."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from scenemem.memory.heads import Head

type Planes = Float[Tensor, "batch plane row column"]


class FromPlanes(nn.Linear):
    def forward(self, planes: Planes) -> Planes:
        mapped = torch.baddbmm(
            self.bias, planes.flatten(2).mT, self.weight.T.expand(len(planes), -1, -1)
        )
        return mapped.unflatten(1, planes.shape[2:]).permute(0, 3, 1, 2)


class ToPlanes(nn.Linear, Head):
    """It starts out giving zeros."""

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, maps: Planes) -> Planes:
        pixels = maps.permute(0, 2, 3, 1).flatten(1, 2)
        planes = torch.baddbmm(self.bias[:, None], self.weight.expand(len(maps), -1, -1), pixels.mT)
        return planes.float().unflatten(2, maps.shape[2:])


def split_pixels(planes: Planes, side: int = 2) -> Float[Tensor, "batch pixel plane row column"]:
    """Each block's pixels, row by row, along an axis of their own."""
    blocks = planes.unflatten(3, (-1, side)).unflatten(2, (-1, side))
    return blocks.permute(0, 3, 5, 1, 2, 4).flatten(1, 2)


def join_pixels(blocks: Float[Tensor, "batch 4 plane row column"]) -> Planes:
    return blocks.unflatten(1, (2, 2)).permute(0, 3, 4, 1, 5, 2).flatten(4).flatten(2, 3)


def smoothed(planes: Planes) -> Planes:
    """The mean over 3x3 pixels, with the border repeated."""
    padded = F.pad(planes, (1, 1, 1, 1), mode="replicate")
    rows = padded[..., :-2, :] + padded[..., 1:-1, :] + padded[..., 2:, :]
    return (rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]) * (1 / 9)
