"""A memory from above: the density that rays meet, read as a floor plan."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from scipy.ndimage import gaussian_filter
from torch import Tensor

from scenemem.memory.interpolate import interpolate
from scenemem.memory.lattice import SIDE, block
from scenemem.memory.plan import FloorPlan, check_plan_size
from scenemem.memory.ray import density
from scenemem.memory.tiles import EMPTY, Tiles
from scenemem.memory.windows import Windows
from scenemem.queries.field_model import FieldModel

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


def level_at(model: FieldModel, height: float | None) -> int:
    """The level above the floor that is nearest to a camera's height, by default the usual one."""
    lattice, height = model.config.lattice, model.eye_height.item() if height is None else height
    return int(np.clip(round((height - lattice.floor) / lattice.rise), 1, lattice.levels - 1))


def occupancy(
    model: FieldModel, tiles: Tiles, world: int, points: Float[np.ndarray, "point 2"], level: int
) -> tuple[Float[np.ndarray, " point"], Bool[np.ndarray, " point"]]:
    """Also whether each was seen. The cost follows the ground asked about, however far apart."""
    lattice, found = model.config.lattice, torch.zeros(len(points), 6)
    blocks, which = np.unique(lattice.tile_of(points) // _BLOCK, axis=0, return_inverse=True)
    members = np.split(which.argsort(), np.bincount(which).cumsum()[:-1])
    for index, cells in _blocks(model, tiles, world, blocks, level):
        corner = (blocks[index] * _BLOCK - _MARGIN) * lattice.tile_size
        places = (points[members[index]] - corner) / lattice.spacing - 0.5
        places = model.tensor(np.pad(places.T, ((1, 0), (0, 0))))
        found[members[index]] = interpolate(cells[None], places).cpu()
    evidence = found[:, 4].numpy()
    return np.where(evidence < _GLIMPSED, 0.5, probability(found[:, 5]).numpy()), evidence >= SEEN


def ground(model: FieldModel, tiles: Tiles, world: int, level: int) -> Ground:
    """All that a world has seen. It is kept until the cells or the weights change."""
    key = model.digest(), level
    if tiles.cache.get(world, [None])[0] == key:
        return tiles.cache[world][1]
    lattice, (coordinates, _) = model.config.lattice, tiles.contents(world)
    if not len(coordinates):
        raise ValueError("the memory is empty; write some views first")
    blocks, side = np.unique(coordinates // _BLOCK, axis=0), _BLOCK * SIDE
    shape = (np.ptp(blocks, axis=0) + 1) * side
    check_plan_size(shape)
    cells = torch.zeros(*shape, 6, device=model.device)
    inner = slice(_MARGIN * SIDE, -_MARGIN * SIDE)
    for index, filled in _blocks(model, tiles, world, blocks, level):
        x, y = (blocks[index] - blocks.min(0)) * side
        cells[x : x + side, y : y + side] = filled[inner, inner]
    low = coordinates.min(0)
    x, y = (low - blocks.min(0) * _BLOCK) * SIDE
    width, height = (np.ptp(coordinates, axis=0) + 1) * SIDE
    cropped = cells[x : x + width, y : y + height].contiguous()
    tiles.cache[world] = key, Ground(cropped, low * lattice.tile_size, lattice.spacing)
    return tiles.cache[world][1]


def floor_plan(seen: Ground) -> FloorPlan:
    known = probability(seen.cells[..., 5]).masked_fill(seen.cells[..., 4] < SEEN, torch.nan)
    return FloorPlan(known.T.cpu().numpy(), seen.corner.copy(), seen.spacing)


def probability(logits: Float[Tensor, "*cell"]) -> Float[Tensor, "*cell"]:
    return 1 - torch.exp(-_DEPTH * density(logits))


def _blocks(
    model: FieldModel, tiles: Tiles, world: int, blocks: Int[np.ndarray, "block 2"], level: int
) -> Iterator[tuple[int, Float[Tensor, "x y 6"]]]:
    """The index and the cells, margin included, of each block that holds anything."""
    shape = np.full(2, _BLOCK + 2 * _MARGIN)
    corners = blocks * _BLOCK - _MARGIN
    slots = tiles.find(np.array(world), corners[:, None, None] + block(shape))
    used = np.flatnonzero((slots != EMPTY).any((1, 2)))
    for start in range(0, len(used), _AT_ONCE):
        chosen = used[start : start + _AT_ONCE]
        windows = Windows(np.full(len(chosen), world), corners[chosen], shape, chosen)
        field = model.surroundings(tiles, windows).field.cells
        # No ray reaches a wall's inside, so its density there is patchy.
        logits = (
            field[..., slice(max(level - 1, 1), level + 2) if level else slice(1), 0]
            .mean(-1)
            .cpu()
            .numpy()
        )
        smooth = model.tensor(gaussian_filter(logits, 1.0, axes=(1, 2)))[..., None]
        evidence = model.evidence(tiles.take(slots[chosen])).unflatten(3, (SIDE, SIDE, -1))
        evidence = evidence[..., level].transpose(2, 3).reshape(*field.shape[:3], 1)
        yield from zip(
            chosen.tolist(), torch.cat([field[..., level, :4], evidence, smooth], -1), strict=True
        )
