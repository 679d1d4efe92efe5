"""A memory from above: the density that rays meet, read as a floor plan."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from scipy.ndimage import gaussian_filter
from torch import Tensor

from scenemem.memory.interpolate import interpolate
from scenemem.memory.lattice import SIDE, block
from scenemem.memory.ray import density
from scenemem.memory.tiles import EMPTY, Tiles
from scenemem.memory.windows import Windows

if TYPE_CHECKING:
    from scenemem.models.smn import RaySmn

MAX_CELLS = 4096**2
"""Limit on a floor plan, which is a dense grid."""
SEEN = 0.25
"""The evidence from which a place counts as seen. One clear view gives 1."""

_GLIMPSED = 0.003  # With less, a place is too far from anything seen for a guess.
_BLOCK, _MARGIN, _AT_ONCE = 6, 1, 16  # Tiles filled in together, and around them; blocks.
_DEPTH = 3.0  # A place is as much an obstacle as this many cells of its density are opaque.


class Ground(NamedTuple):
    """What a level ray at eye height meets, on a grid of cells."""

    cells: Float[Tensor, "x y 6"]
    """The density's logit, colour (3), evidence, and the logit's mean over the cells around."""
    corner: Float[np.ndarray, "2"]
    spacing: float


class FloorPlan(NamedTuple):
    occupancy: Float[np.ndarray, "y x"]
    """The probability of an obstacle; NaN where nothing was seen."""
    corner: Float[np.ndarray, "2"]
    """x and y of the grid's lower left corner."""
    spacing: float

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """For matplotlib's `imshow`, with `origin="lower"`."""
        (left, bottom), (rows, columns) = self.corner, self.occupancy.shape
        return left, left + columns * self.spacing, bottom, bottom + rows * self.spacing


def occupancy(
    model: "RaySmn", tiles: Tiles, world: int, points: Float[np.ndarray, "point 2"]
) -> tuple[Float[np.ndarray, " point"], Bool[np.ndarray, " point"]]:
    """Also whether each was seen. The cost follows the ground asked about, however far apart."""
    lattice, found = model.config.lattice, torch.zeros(len(points), 6)
    blocks, which = np.unique(lattice.tile_of(points) // _BLOCK, axis=0, return_inverse=True)
    members = np.split(which.argsort(), np.bincount(which).cumsum()[:-1])
    for index, cells in _blocks(model, tiles, world, blocks):
        corner = (blocks[index] * _BLOCK - _MARGIN) * lattice.tile_size
        places = (points[members[index]] - corner) / lattice.spacing - 0.5
        places = model.tensor(np.pad(places.T, ((1, 0), (0, 0))))
        found[members[index]] = interpolate(cells[None], places).cpu()
    evidence = found[:, 4].numpy()
    return np.where(evidence < _GLIMPSED, 0.5, _probability(found).numpy()), evidence >= SEEN


def ground(model: "RaySmn", tiles: Tiles, world: int) -> Ground:
    """All that a world has seen. It is kept until the next write."""
    if ("ground", world) in tiles.cache:
        return tiles.cache["ground", world]
    lattice, (coordinates, _) = model.config.lattice, tiles.contents(world)
    if not len(coordinates):
        raise ValueError("the memory is empty; write some views first")
    blocks, side = np.unique(coordinates // _BLOCK, axis=0), _BLOCK * SIDE
    shape = (np.ptp(blocks, axis=0) + 1) * side
    if shape.astype(float).prod() > MAX_CELLS:
        raise ValueError(
            f"the memory spans {shape[0]:,} by {shape[1]:,} cells, and a plan can have "
            f"{MAX_CELLS:,}; ask occupancy() about the parts that you need"
        )
    cells = torch.zeros(*shape, 6, device=model.device)
    inner = slice(_MARGIN * SIDE, -_MARGIN * SIDE)
    for index, filled in _blocks(model, tiles, world, blocks):
        x, y = (blocks[index] - blocks.min(0)) * side
        cells[x : x + side, y : y + side] = filled[inner, inner]
    low = coordinates.min(0)
    x, y = (low - blocks.min(0) * _BLOCK) * SIDE
    width, height = (np.ptp(coordinates, axis=0) + 1) * SIDE
    cropped = cells[x : x + width, y : y + height].contiguous()
    tiles.cache["ground", world] = Ground(cropped, low * lattice.tile_size, lattice.spacing)
    return tiles.cache["ground", world]


def floor_plan(seen: Ground) -> FloorPlan:
    known = _probability(seen.cells).masked_fill(seen.cells[..., 4] < SEEN, torch.nan)
    return FloorPlan(known.T.cpu().numpy(), seen.corner, seen.spacing)


def _probability(cells: Float[Tensor, "*cell 6"]) -> Float[Tensor, "*cell"]:
    return 1 - torch.exp(-_DEPTH * density(cells[..., 5]))


def _blocks(
    model: "RaySmn", tiles: Tiles, world: int, blocks: Int[np.ndarray, "block 2"]
) -> Iterator[tuple[int, Float[Tensor, "x y 6"]]]:
    """The index and the cells, margin included, of each block that holds anything."""
    lattice, shape = model.config.lattice, np.full(2, _BLOCK + 2 * _MARGIN)
    eye = (model.eye_height.item() - lattice.floor) / lattice.rise
    level = int(np.clip(round(eye), 1, lattice.levels - 1))
    corners = blocks * _BLOCK - _MARGIN
    slots = tiles.find(np.array(world), corners[:, None, None] + block(shape))
    used = np.flatnonzero((slots != EMPTY).any((1, 2)))
    for start in range(0, len(used), _AT_ONCE):
        chosen = used[start : start + _AT_ONCE]
        windows = Windows(np.full(len(chosen), world), corners[chosen], shape, chosen)
        field = model.surroundings(tiles, windows).field.cells
        # No ray reaches a wall's inside, so its density there is patchy.
        logits = field[..., max(level - 1, 1) : level + 2, 0].mean(-1).cpu().numpy()
        smooth = model.tensor(gaussian_filter(logits, 1.0, axes=(1, 2)))[..., None]
        evidence = model.evidence(tiles.take(slots[chosen])).unflatten(3, (SIDE, SIDE, -1))
        evidence = evidence[..., level].transpose(2, 3).reshape(*field.shape[:3], 1)
        yield from zip(
            chosen.tolist(), torch.cat([field[..., level, :4], evidence, smooth], -1), strict=True
        )
