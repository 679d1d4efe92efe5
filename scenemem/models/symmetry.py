"""Weights that commute with the eight turns and reflections of a square.

A floor plan has no preferred direction, so a network on it need not learn each direction anew.
Its hidden channels come in groups of eight, one for each symmetry, and a symmetry of the input
permutes each group. Plain convolutions do that if their weights are symmetric; they stay so if
every gradient is. Training thus learns from eight copies of each scene at the price of one.
"""

from typing import Literal

from torch import Tensor

Channels = Literal["plain", "groups", "patch"]
"""How an axis answers a symmetry: not at all, in groups of eight, or as the cells of a 2x2 patch."""


def symmetrise(weight: Tensor, outputs: Channels, inputs: Channels) -> Tensor:
    """Average a bias, a matrix or a convolution's kernel over the eight symmetries."""

    def apply(tensor: Tensor, turns: int) -> Tensor:
        """Turn by quarter turns; with none, reflect."""
        for axis, channels in enumerate((outputs, inputs)[: tensor.ndim]):
            if channels == "groups":
                groups = tensor.unflatten(axis, (-1, 2, 4))
                groups = groups.roll(turns, axis + 2) if turns else groups.flip(axis + 1, axis + 2)
                tensor = groups.flatten(axis, axis + 2)
            elif channels == "patch":
                tensor = _move(tensor.unflatten(axis, (2, 2, -1)), axis, turns).flatten(
                    axis, axis + 2
                )
        return _move(tensor, 2, turns) if tensor.ndim == 4 else tensor

    for turns in (0, 1, 2):
        weight = weight + apply(weight, turns)
    return weight / 8


def _move(tensor: Tensor, axis: int, turns: int) -> Tensor:
    return tensor.rot90(turns, (axis, axis + 1)) if turns else tensor.flip(axis + 1)
