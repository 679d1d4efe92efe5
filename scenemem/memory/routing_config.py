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
    aim: float = 0.0
    """The relation starts as this times the cosine between a cell's direction and a pixel's ray.
    With 0 it is learned from coordinates alone, as in the paper."""
    keys_per_tile: int = 48
    """SMN: keys sampled in each tile of the lattice."""
    ahead: float = 1.75
    """SMN: the nearest cells are taken about a point this far ahead, at a spacing of 0.25."""
    height_scale: float = 3.0
    """SMN: factor on heights going into the key network."""
    height_axis: Literal["camera", "world"] = "camera"
    """SMN: whose vertical `height_scale` stretches. world suits only level cameras; weights of
    format version 1 have it."""
    pose_input: Literal["vector", "matrix"] = "vector"
    """STR-GQN: its cells are placed from GQN's seven numbers, as in the paper; or by one layer on
    the world-to-camera matrix, which starts as a rigid motion."""
    pose_width: int = 128
    """STR-GQN: width of the network that takes the seven numbers."""

    def __post_init__(self) -> None:
        require_within(self, 1, 16384, "cells", "keys_per_tile")
        require_within(
            self, 1, MAX_WIDTH, "key_widths", "position_width", "embedding", "pose_width"
        )
        require_within(self, 0, 1000, "aim")
        if self.aim and not (self.embedding >= 3 and self.sharpness > 0):
            raise ValueError("aim needs an embedding of 3 or more, and a sharpness above 0")

    def meaning(self) -> list[float]:
        """The settings that change what the same weights compute."""
        return [self.sharpness, self.aim] if self.aim else [self.sharpness]
