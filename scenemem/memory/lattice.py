"""Where cells lie: square tiles without end along the ground, in a fixed band of heights."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jaxtyping import Float, Int

SIDE = 8
"""Columns of cells along a tile's edge."""


@dataclass(frozen=True)
class Lattice:
    """The memory's geometry, in the units of the poses."""

    spacing: float = 0.25
    """Distance between neighbouring cells along the ground."""
    levels: int = 4
    """Cells in a column."""
    floor: float = 0.0
    """Height of the band's bottom."""
    top: float = 1.0
    """Height of the band's top."""
    reach: float = 6.0
    """How far from a camera cells are written and rendered."""
    clearance: float = 0.0
    """Cameras may be outside the band by its thickness, and by this much more."""

    def __post_init__(self) -> None:
        if not (0 < self.spacing < self.reach <= 256 * self.spacing):
            raise ValueError("the lattice's reach must be between 1 and 256 times its spacing")
        if not (2 <= self.levels <= 64 and self.floor < self.top):
            raise ValueError("the lattice needs 2 to 64 levels, and its top above its floor")

    def resized(self, spacing: float) -> "Lattice":
        """With another spacing, and as many cells within reach."""
        return replace(self, spacing=spacing, reach=self.reach / self.spacing * spacing)

    @property
    def tile_size(self) -> float:
        return SIDE * self.spacing

    @property
    def tiles_in_reach(self) -> int:
        return int(np.ceil(self.reach / self.tile_size - 1e-9))

    @property
    def rise(self) -> float:
        """Distance between levels. The last stays under the top, where walls meet the sky."""
        return (self.top - self.floor) / (self.levels - 0.5)

    @cached_property
    def offsets(self) -> Float[np.ndarray, "cell 3"]:
        """A tile's cells, from the tile's corner at height 0, ordered by x, y and level."""
        ground = (np.arange(SIDE) + 0.5) * self.spacing
        heights = self.floor + np.arange(self.levels) * self.rise
        return np.stack(np.meshgrid(ground, ground, heights, indexing="ij"), -1).reshape(-1, 3)

    @cached_property
    def neighbourhood(self) -> Int[np.ndarray, "tile 2"]:
        """Steps from a camera's tile to every tile that may be within reach."""
        radius = self.tiles_in_reach
        return block(np.full(2, 2 * radius + 1)).reshape(-1, 2) - radius

    def tile_of(self, points: Float[np.ndarray, "*batch xy_or_xyz"]) -> Int[np.ndarray, "*batch 2"]:
        return np.floor(points[..., :2] / self.tile_size).astype(np.int64)

    def corner_of(self, tiles: Int[np.ndarray, "*batch 2"]) -> Float[np.ndarray, "*batch 3"]:
        corners = np.zeros((*tiles.shape[:-1], 3))
        corners[..., :2] = tiles * self.tile_size
        return corners

    def cells_of(self, tiles: Int[np.ndarray, "tile 2"]) -> Float[np.ndarray, "tile cell 3"]:
        return self.corner_of(tiles)[:, None] + self.offsets

    def check_heights(self, heights: Float[np.ndarray, " view"]) -> None:
        margin = self.top - self.floor + self.clearance
        outside = (heights < self.floor - margin) | (heights > self.top + margin)
        if outside.any():
            raise ValueError(
                f"a camera is at height {heights[outside][0]:.4g}, far outside the model's "
                f"heights {self.floor:g} to {self.top:g} (up must be as in its training data)"
            )


def block(shape: Int[np.ndarray, "2"]) -> Int[np.ndarray, "x y 2"]:
    """The coordinates of a rectangle of tiles that starts at (0, 0)."""
    return np.indices(tuple(shape)).transpose(1, 2, 0)
