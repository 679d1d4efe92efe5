"""Keys for the attention controller: sampled uniformly in each tile, as new ground is reached."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from scenemem.memory.lattice import Lattice

# Multiples of this vector fill the unit cube evenly (powers of the root of x⁴ = x + 1).
_STRIDE = 1.2207440846057596 ** -np.arange(1.0, 4)
_HASH = np.sqrt([[2, 3, 5], [7, 11, 13]]) % 1


class Nearby(NamedTuple):
    """A fixed number of cells for each point."""

    tiles: Int[np.ndarray, "point tile 2"]
    """Coordinates of the tiles around each point."""
    tile: Int[np.ndarray, "point near"]
    """Each cell's index in `tiles`."""
    cell: Int[np.ndarray, "point near"]
    keys: Float[np.ndarray, "point near 3"]


class ScatteredKeys:
    """A tile's keys depend only on its coordinates, so the order of writes cannot matter."""

    def __init__(self, lattice: Lattice, per_tile: int, near: int) -> None:
        self.lattice, self.per_tile, self.near = lattice, per_tile, near
        if near > per_tile * len(lattice.neighbourhood):
            raise ValueError(f"{near} cells are more than lie within the lattice's reach")

    def of_tiles(self, tiles: Int[np.ndarray, "*batch 2"]) -> Float[np.ndarray, "*batch cell 3"]:
        lattice = self.lattice
        unit = (tiles @ _HASH)[..., None, :] + np.arange(self.per_tile)[:, None] * _STRIDE
        unit -= np.floor(unit)
        size = lattice.tile_size, lattice.tile_size, lattice.top - lattice.floor
        corners = lattice.corner_of(tiles) + np.array([0, 0, lattice.floor])
        return corners[..., None, :] + unit * size

    def nearest(self, points: Float[np.ndarray, "point 3"]) -> Nearby:
        tiles = self.lattice.tile_of(points)[:, None] + self.lattice.neighbourhood
        keys = self.of_tiles(tiles).reshape(len(points), -1, 3)
        offsets = keys - points[:, None]
        distances = np.einsum("pkc,pkc->pk", offsets, offsets)
        index = np.argpartition(distances, self.near - 1)[:, : self.near]
        tile, cell = np.divmod(index, self.per_tile)
        return Nearby(tiles, tile, cell, keys[np.arange(len(points))[:, None], index])
