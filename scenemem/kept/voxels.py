"""Cells in cubic blocks that grow in all three directions, and the fusion of depth into them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from scenemem.kept.sampling import fast
from scenemem.kept.view import View
from scenemem.memory.tiles import Tiles

_BITS = 3
SIDE = 2**_BITS
CHANNELS = 6
WALKED, HIT, FREE = 3, 4, 5
"""A cell holds colour (3) weighted by HIT, on -2 to 2; whether a camera has been there; and the
evidence that a surface is there, and that none is."""

OFFSETS = np.indices((SIDE,) * 3).reshape(3, -1).T
_CORNERS = np.indices((2,) * 3).reshape(3, -1).T
_NEIGHBOURS = np.indices((3,) * 3).reshape(3, -1).T - 1
_LONGEST_STEP, _PASSED = 16, 1.0  # In cells; and the evidence that it leaves.
_REACH, _SKY_REACH = 80, 24  # Cells.
_AROUND = _REACH // SIDE + 1
_SEEN, _UNSEEN = 0.15, 0.002  # Evidence: from which a cell counts as seen; and that of the prior.
_FREE_WEIGHT = 0.2  # A cell is seen through from many more places than its surface is hit from.
_DOUBT = 0.08  # Space this close in front of a surface, as a share of its depth, is left alone.


def evidence(values: Float[Tensor, "block cell channel"]) -> Float[Tensor, "block cell"]:
    return values[..., HIT] + values[..., FREE]


def chance_of_surface(
    values: Float[np.ndarray, "*cell channel"], trust_trail: bool = True
) -> tuple[Float[np.ndarray, "*cell"], Bool[np.ndarray, "*cell"]]:
    """Also whether each was seen. With no evidence it is a half; where a camera has been, 0."""
    hit, free = values[..., HIT], values[..., FREE]
    chance = (hit + _UNSEEN / 2) / (hit + _FREE_WEIGHT * free + _UNSEEN)
    untrodden = (5 * (1 - values[..., WALKED]) - 0.01).clip(0, 1) if trust_trail else np.float32(1)
    return chance * untrodden, hit + free > _SEEN


def new_blocks(scenes: int, fade: float) -> Tiles:
    """They stay on the host, where the kernels are."""
    return Tiles(scenes, SIDE**3, CHANNELS, evidence, torch.device("cpu"), fade, axes=3)


@dataclass(frozen=True)
class Voxels:
    """One scene's cells. Cell (i, j, k) has its centre at (i + 0.5, j + 0.5, k + 0.5) spacings."""

    tiles: Tiles
    scene: int
    spacing: float

    def fuse(self, view: View) -> None:
        first = np.floor(view.pose[:3, 3] / (SIDE * self.spacing)).astype(np.int64) - _AROUND
        position = view.pose[:3, 3] / self.spacing - first * SIDE
        camera = position, np.ascontiguousarray(view.pose[:3, :3]), view.lens
        with np.errstate(divide="ignore"):
            depth = 1 / (view.nearness * np.float32(self.spacing))
        depth = np.minimum(depth, np.float32(1e6))
        weight = view.confidence * (view.confidence + np.float32(0.05))
        slots = np.zeros((2 * _AROUND + 1,) * 3, np.int64)
        _mark(*camera, depth, slots)
        blocks = np.argwhere(slots)
        slots[*blocks.T] = self.tiles.touch(np.full(len(blocks), self.scene), blocks + first)
        values = self.tiles.values.numpy()
        _carve(*camera, depth, weight, blocks, slots, values, self.tiles.fade)
        _deposit(*camera, depth, weight, view.image, slots, values, self.tiles.fade)

    def tread(self, points: Float[np.ndarray, "point 3"]) -> None:
        """Mark the eight cells around each place where a camera has been."""
        self._raise(points / self.spacing - 0.5, _CORNERS, WALKED, 1)
        self._raise(points / self.spacing - 0.5, _CORNERS, FREE, _PASSED)

    def pass_between(self, start: Float[np.ndarray, "3"], end: Float[np.ndarray, "3"]) -> None:
        """A camera probably went straight between two close places, with some room about it."""
        cells = np.linalg.norm(end - start) / self.spacing
        points = (
            np.linspace(end, start, 1 + int(cells) if cells < _LONGEST_STEP else 1) / self.spacing
        )
        self._raise(points - 0.5, _CORNERS, FREE, _PASSED)
        self._raise(points, _NEIGHBOURS, FREE, 0.9 * _SEEN)

    def _raise(
        self, points: Float[np.ndarray, "point 3"], around: np.ndarray, channel: int, least: float
    ) -> None:
        slots, cells = self._find(np.floor(points).astype(np.int64)[:, None] + around, create=True)
        values = self.tiles.values.numpy()
        values[slots, cells, channel] = np.maximum(values[slots, cells, channel], least)

    def _find(
        self, cells: Int[np.ndarray, "*point 3"], create: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's block's slot, and its number within that block."""
        cells = cells.reshape(-1, 3)
        blocks = cells >> _BITS
        # Neighbouring points mostly share a block, and each run of them needs one search.
        starts = np.ones(len(blocks), bool)
        starts[1:] = (blocks[1:] != blocks[:-1]).any(1)
        search = self.tiles.touch if create else self.tiles.find
        slots = search(np.full(starts.sum(), self.scene), blocks[starts])[starts.cumsum() - 1]
        return slots, (cells & (SIDE - 1)) @ (SIDE**2, SIDE, 1)

    def at(self, cells: Int[np.ndarray, "*point 3"]) -> Float[np.ndarray, "*point channel"]:
        return self.tiles.values.numpy()[self._find(cells)].reshape(*cells.shape[:-1], CHANNELS)

    def nearest(self, points: Float[np.ndarray, "*point 3"]) -> Float[np.ndarray, "*point channel"]:
        return self.at(np.floor(points / self.spacing).astype(np.int64))

    def interpolated(
        self, points: Float[np.ndarray, "point 3"]
    ) -> Float[np.ndarray, "point channel"]:
        first, past = np.divmod(points / self.spacing - 0.5, 1)
        weights = np.where(_CORNERS, past[:, None], 1 - past[:, None]).prod(2, dtype=np.float32)
        return np.einsum("pk,pkc->pc", weights, self.at(first.astype(np.int64)[:, None] + _CORNERS))

    def contents(
        self,
    ) -> tuple[Float[np.ndarray, "block cell 3"], Float[np.ndarray, "block cell channel"]]:
        """Each cell's centre, and a copy of its values."""
        blocks, slots = self.tiles.contents(self.scene)
        return self._centres(blocks), self.tiles.values.numpy()[slots]

    def absorb(self, other: "Voxels") -> None:
        """Add cells of any spacing. Each of these takes the mean of the other's over its extent."""
        blocks, slots = other.tiles.contents(other.scene)
        if other.spacing == self.spacing:
            self.tiles.add(np.full(len(blocks), self.scene), blocks, other.tiles.take(slots))
            return
        ratio = other.spacing / self.spacing
        steps = np.linspace(0, 1, int(ratio) + 2)
        inside = np.stack(np.meshgrid(steps, steps, steps), -1).reshape(-1, 3)
        covered = np.floor((blocks[:, None] + inside) * ratio).astype(np.int64).reshape(-1, 3)
        covered = np.unique(covered, axis=0)
        for start in range(0, len(covered), 64):
            part = covered[start : start + 64]
            points = self._centres(part) + (_CORNERS[:, None, None] - 0.5) * self.spacing / 2
            values = other.nearest(points).mean(0)
            used = values.any((1, 2))
            self.tiles.add(
                np.full(used.sum(), self.scene), part[used], torch.from_numpy(values[used])
            )

    def _centres(self, blocks: Int[np.ndarray, "block 3"]) -> Float[np.ndarray, "block cell 3"]:
        return (blocks[:, None] * SIDE + OFFSETS + 0.5) * self.spacing


@fast
def _ray(rotation: Any, lens: Any, u: float, v: float) -> tuple[float, float, float]:
    x, y = (u - lens[2]) / lens[0], (v - lens[3]) / lens[1]
    return (
        rotation[0, 0] * x + rotation[0, 1] * y + rotation[0, 2],
        rotation[1, 0] * x + rotation[1, 1] * y + rotation[1, 2],
        rotation[2, 0] * x + rotation[2, 1] * y + rotation[2, 2],
    )


@fast
def _mark(position: Any, rotation: Any, lens: Any, depth: Any, marks: Any) -> None:
    """The blocks that rays cross, up to just behind their surfaces."""
    (rows, columns), (x, y, z) = depth.shape, position
    for row in range(0, rows, 2):
        for column in range(row // 2 % 2, columns, 3):
            dx, dy, dz = _ray(rotation, lens, (column + 0.5) / columns, (row + 0.5) / rows)
            length = np.sqrt(dx * dx + dy * dy + dz * dz)
            far = depth[row, column] * length
            distance = min(far + 1, _REACH) if depth[row, column] < 1e6 else _SKY_REACH
            step = 2.0
            while distance > 0:
                t = distance / length
                marks[int(x + t * dx) // SIDE, int(y + t * dy) // SIDE, int(z + t * dz) // SIDE] = 1
                distance, step = distance - step, 6.0


@fast
def _carve(
    position: Any,
    rotation: Any,
    lens: Any,
    depth: Any,
    weight: Any,
    blocks: Any,
    slots: Any,
    values: Any,
    fade: float,
) -> None:
    """Cells well in front of the surface gain evidence of being free."""
    rows, columns = depth.shape
    offsets = (OFFSETS.astype(np.float64) + 0.5) @ rotation
    across, down = (
        (offsets[:, 0] * lens[0] * columns).astype(np.float32),
        (offsets[:, 1] * lens[1] * rows).astype(np.float32),
    )
    ahead, pixels = offsets[:, 2].astype(np.float32), np.empty(len(OFFSETS), np.int32)
    centre_x, centre_y = np.float32(lens[2] * columns), np.float32(lens[3] * rows)
    depths, weights = depth.ravel(), weight.ravel()
    for block in blocks:
        x, y, z = (block * SIDE - position) @ rotation
        x, y, z = np.float32(x * lens[0] * columns), np.float32(y * lens[1] * rows), np.float32(z)
        for cell in range(len(pixels)):
            inverse = np.float32(1) / max(z + ahead[cell], np.float32(0.01))
            i, j = (x + across[cell]) * inverse + centre_x, (y + down[cell]) * inverse + centre_y
            inside = (
                (i >= 0)
                & (i < np.float32(columns))
                & (j >= 0)
                & (j < np.float32(rows))
                & (inverse < np.float32(5))
            )
            pixels[cell] = np.int32(j) * np.int32(columns) + np.int32(i) if inside else -1
        cells = values[slots[block[0], block[1], block[2]]]
        for cell, pixel in enumerate(pixels):
            if pixel >= 0 and z + ahead[cell] < min(
                depths[pixel] - 1, depths[pixel] * (1 - _DOUBT)
            ):
                if fade:
                    share = fade * min(weights[pixel], 1.0)
                    cells[cell, FREE] += share * cells[cell, HIT]
                    for channel in (0, 1, 2, HIT):
                        cells[cell, channel] *= 1 - share
                cells[cell, FREE] += weights[pixel]


@fast
def _deposit(
    position: Any,
    rotation: Any,
    lens: Any,
    depth: Any,
    weight: Any,
    image: Any,
    slots: Any,
    values: Any,
    fade: float,
) -> None:
    """Each pixel's point shares itself among eight cells, so that a surface gives each about 1."""
    rows, columns = depth.shape
    area = 2 / (lens[0] * columns * lens[1] * rows)  # Of two pixels, since every other is used.
    for row in range(rows):
        for column in range(row % 2, columns, 2):
            z = depth[row, column]
            dx, dy, dz = _ray(rotation, lens, (column + 0.5) / columns, (row + 0.5) / rows)
            if z * z * (dx * dx + dy * dy + dz * dz) > _REACH**2:
                continue
            # A surface that is seen at a slant spreads further under a pixel.
            steep = min(
                abs(depth[max(row - 1, 0), column] - z),
                abs(depth[min(row + 1, rows - 1), column] - z),
            )
            wide = min(
                abs(depth[row, max(column - 1, 0)] - z),
                abs(depth[row, min(column + 1, columns - 1)] - z),
            )
            side = z * np.sqrt(area)
            amount = weight[row, column] * min(side * min(side + steep + wide, 4 * side), 2.0)
            x, y, h = (
                position[0] + z * dx - 0.5,
                position[1] + z * dy - 0.5,
                position[2] + z * dz - 0.5,
            )
            colour = image[2 * row, 2 * column]
            for i in range(int(x), int(x) + 2):
                for j in range(int(y), int(y) + 2):
                    for k in range(int(h), int(h) + 2):
                        slot = slots[i >> 3, j >> 3, k >> 3]
                        if slot == 0:
                            continue
                        share = amount * (1 - abs(x - i)) * (1 - abs(y - j)) * (1 - abs(h - k))
                        cell = (i & 7) << 6 | (j & 7) << 3 | k & 7
                        if fade:  # Old evidence turns into new, so that its total never falls.
                            rate = fade * min(share, 1.0)
                            share += rate * (values[slot, cell, HIT] + values[slot, cell, FREE])
                            for channel in (0, 1, 2, HIT, FREE):
                                values[slot, cell, channel] *= 1 - rate
                        values[slot, cell, HIT] += share
                        for channel in range(3):
                            values[slot, cell, channel] += share * (colour[channel] * (4 / 255) - 2)
