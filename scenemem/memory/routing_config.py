"""Sizes of the routing attention, apart from its code so that `--help` needs no torch."""

from dataclasses import dataclass
from typing import Literal

from scenemem.config import require_within

MAX_WIDTH = 4096


@dataclass(frozen=True)
class RoutingConfig:
    """The routing attention of `smn-attention` and `strgqn`."""

    cells: int = 384
    """Cells that one view attends to: the nearest in SMN, all there are in STR-GQN."""
    key_widths: tuple[int, ...] = (64, 64)
    position_width: int = 64
    embedding: int = 16
    sharpness: float = 4.0
    """Factor on the relation before the softmax."""
    keys_per_tile: int = 48
    """SMN: keys sampled in each tile of the lattice."""
    ahead: float = 1.75
    """SMN: the nearest cells are taken about a point this far ahead, at a spacing of 0.25."""
    height_scale: float = 3.0
    """SMN: factor on heights going into the key network."""
    height_axis: Literal["camera", "world"] = "camera"
    """SMN: whose vertical `height_scale` stretches. world suits only level cameras; weights of
    format version 1 have it."""
    pose_width: int = 128
    """STR-GQN: width of the network that places its cells."""

    def __post_init__(self) -> None:
        require_within(self, 1, 16384, "cells", "keys_per_tile")
        require_within(
            self, 1, MAX_WIDTH, "key_widths", "position_width", "embedding", "pose_width"
        )
