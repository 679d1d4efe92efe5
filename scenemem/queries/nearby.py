"""The ground about one camera, at a cost that does not grow with the scene."""

from typing import Any

import cv2
import numpy as np
import torch
from jaxtyping import Float

from scenemem.geometry import Poses
from scenemem.kept import voxels
from scenemem.kept.place import Place
from scenemem.kernels import kernel
from scenemem.memory.lattice import SIDE, block
from scenemem.memory.plan import Nearby
from scenemem.memory.tiles import Tiles
from scenemem.memory.windows import own_windows
from scenemem.queries.field_ground import SEEN, level_at, probability
from scenemem.queries.field_model import FieldModel

_BLUR = 0.7
_RIM = 3  # Cells at a window's edge, where filling in lacks its context.

_RADIUS = 32  # Squares from the camera to the edge of what is read.
CELLS_A_SQUARE = 1.8
_MOST_SAMPLES = 4  # Along the side of a square.
_DEEPEST = 20  # Cells under a camera in which to look for the floor.
_KNEE = 0.6  # The share of the way down to it in which there can be obstacles.
_FREE_WEIGHT, _SEEN_VOXELS = 0.2, 0.05
_PRIOR = 0.3, 0.1  # The chance of an obstacle on unseen ground, and the evidence that it is worth.


def in_field(model: FieldModel, tiles: Tiles, world: int, pose: Poses) -> Nearby:
    """What a render from `pose` would fill in. Squares are columns of cells, from the eye up."""
    lattice, level = model.config.lattice, level_at(model, None)
    window = own_windows(lattice, pose[None], np.array([world]))
    field = model.surroundings(tiles, window).field.cells[0]
    # No ray reaches a wall's inside, so its density there is patchy.
    logits = cv2.GaussianBlur(field[:, :, level:, 0].mean(-1).cpu().numpy(), (3, 3), _BLUR)
    occupancy = probability(torch.from_numpy(logits)).numpy()
    values = tiles.take(tiles.find(window.worlds, window.corners + block(window.shape)))
    evidence = model.evidence(values[:, :, level :: lattice.levels]).unflatten(2, (SIDE, SIDE))
    seen = (evidence.transpose(1, 2).reshape(logits.shape) >= SEEN).cpu().numpy()
    inner = (slice(_RIM, -_RIM),) * 2
    first = window.corners[0] * SIDE + _RIM
    angle = np.radians(model.controller.camera.field_of_view)
    return Nearby(occupancy[inner], seen[inner], first, angle)


def in_voxels(place: Place, pose: Poses, upright: Poses, spacing: float) -> Nearby:
    """A square is as much an obstacle as its likeliest height, from the camera down to its knee."""
    cells, turn, side = place.voxels, upright[:3, :3], 2 * _RADIUS + 1
    camera = turn @ pose[:3, 3]
    first = np.floor(camera[:2] / spacing).astype(np.int64) - _RADIUS
    sums = np.zeros((2, side, side), np.float32)
    if place.settled:
        # In cells: the first sample, and the steps to the next along x, along y and downward.
        each = min(max(round(spacing / cells.spacing), 1), _MOST_SAMPLES)
        start = np.append((first + 0.5 / each) * spacing, camera[2]) @ turn / cells.spacing
        steps = np.array([[spacing / each / cells.spacing]] * 2 + [[-1.0]]) * turn
        spans = steps * np.array([[each * side], [each * side], [_DEEPEST]])
        low, high = (
            np.floor((start + part.sum(0)) / voxels.SIDE).astype(np.int64)
            for part in (spans.clip(max=0), spans.clip(min=0))
        )
        blocks = np.moveaxis(np.indices(tuple(high - low + 1)), 0, -1) + low
        slots = cells.tiles.find(np.array(cells.scene), blocks)
        sampled = cells.tiles.values.numpy(), slots, start - low * voxels.SIDE, steps
        eye = _floor_depth(sampled, each)
        _read_columns(sampled, each, 1 + int(max(min(_KNEE * eye, eye - 2.5), 0)), sums)
    evidence, (chance, worth) = sums.sum(0), _PRIOR
    occupancy = (sums[0] + chance * worth) / (evidence + worth)
    lens = place.usual_lens(place.camera[1] if place.camera else (1, 1))[0]
    return Nearby(occupancy, evidence > _SEEN_VOXELS, first, 2 * np.arctan(0.5 / lens[0]))


@kernel(inline="always")
def _evidence(cells: Any, u: int, v: int, drop: int) -> tuple[float, float]:
    (values, slots, start, steps), side = cells, voxels.SIDE
    i = int(start[0] + u * steps[0, 0] + v * steps[1, 0] + drop * steps[2, 0])
    j = int(start[1] + u * steps[0, 1] + v * steps[1, 1] + drop * steps[2, 1])
    k = int(start[2] + u * steps[0, 2] + v * steps[1, 2] + drop * steps[2, 2])
    slot, cell = (
        slots[i // side, j // side, k // side],
        (i % side * side + j % side) * side + k % side,
    )
    return values[slot, cell, voxels.HIT], values[slot, cell, voxels.FREE] * _FREE_WEIGHT


@kernel
def _floor_depth(cells: Any, each: int) -> int:
    """Cells from the camera down to the level that has the most surface under open space."""
    surfaces = np.zeros(_DEEPEST)
    for u in range(each * _RADIUS // 2, each * _RADIUS * 3 // 2, 2 * each):
        for v in range(each * _RADIUS // 2, each * _RADIUS * 3 // 2, 2 * each):
            hit, free = _evidence(cells, u, v, 0)
            for drop in range(1, _DEEPEST if free > hit else 0):
                hit, free = _evidence(cells, u, v, drop)
                surfaces[drop] += hit / (hit + free + 0.3)
    return int(surfaces.argmax())


@kernel
def _read_columns(cells: Any, each: int, drops: int, sums: Float[np.ndarray, "2 x y"]) -> None:
    for x, y in np.ndindex(sums.shape[1:]):
        likeliest = -1.0
        for drop in range(drops):
            hit = free = 0.0
            for u, v in np.ndindex(each, each):
                more = _evidence(cells, each * x + u, each * y + v, drop)
                hit, free = hit + more[0], free + more[1]
            chance = hit / (hit + free + 0.3) + 1e-4 * min(free, 1.0)
            if chance > likeliest:
                likeliest, sums[0, x, y], sums[1, x, y] = chance, hit, free
