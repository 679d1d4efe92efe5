"""Weights that commute with the eight turns and reflections of a square.

A floor plan has no preferred direction, so a network on it need not learn each direction anew.
Its hidden channels come in groups of eight, one for each symmetry, and a symmetry of the input
permutes each group. Plain convolutions do that if their weights are symmetric; they stay so if
every gradient is. Training thus learns from eight copies of each scene at the price of one.
"""

from functools import cache
from typing import Literal

import torch
from torch import Tensor

type Channels = Literal["plain", "groups", "patch"]
"""How an axis answers a symmetry: not at all, in groups of eight, or as a 2x2 patch's cells."""


def symmetrise(weight: Tensor, outputs: Channels, inputs: Channels) -> None:
    """Average a bias, a matrix or a convolution's kernel over the eight symmetries, in place."""
    orbit, share = _orbits(weight.shape, outputs, inputs, weight.device)
    rows = weight.movedim(1, -1) if weight.ndim > 1 else weight
    means = torch.zeros_like(share).scatter_add_(0, orbit, rows.flatten()).mul_(share)
    rows.copy_(means.index_select(0, orbit).view(rows.shape))


@cache
def _orbits(
    shape: torch.Size, outputs: Channels, inputs: Channels, device: torch.device
) -> tuple[Tensor, Tensor]:
    """Each entry's set of entries that must be equal, channels last; and 1 over each set's size."""

    def apply(tensor: Tensor, turns: int) -> Tensor:
        """Turn by quarter turns; with none, reflect."""
        for axis, channels in enumerate((outputs, inputs)[: tensor.ndim]):
            if channels == "groups":
                groups = tensor.unflatten(axis, (-1, 2, 4))
                groups = groups.roll(turns, axis + 2) if turns else groups.flip(axis + 1, axis + 2)
                tensor = groups.flatten(axis, axis + 2)
            elif channels == "patch":
                patches = tensor.unflatten(axis, (2, 2, -1))
                tensor = _move(patches, axis, turns).flatten(axis, axis + 2)
        return _move(tensor, 2, turns) if tensor.ndim == 4 else tensor

    names = torch.arange(shape.numel(), device=device).view(shape)
    for turns in (0, 1, 2):
        names = torch.minimum(names, apply(names, turns))
    names = names.movedim(1, -1) if names.ndim > 1 else names
    _, orbit, sizes = names.flatten().unique(return_inverse=True, return_counts=True)
    return orbit, 1 / sizes


def _move(tensor: Tensor, axis: int, turns: int) -> Tensor:
    return tensor.rot90(turns, (axis, axis + 1)) if turns else tensor.flip(axis + 1)
