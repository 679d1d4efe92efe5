"""Which rectangles of tiles to fill in, so that given cameras can be rendered."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from scenemem.geometry import Poses
from scenemem.memory.lattice import Lattice


class Windows(NamedTuple):
    worlds: Int[np.ndarray, " window"]
    corners: Int[np.ndarray, "window 2"]
    """Each window's lowest tile."""
    shape: Int[np.ndarray, "2"]
    of_view: Int[np.ndarray, " view"]


def own_windows(lattice: Lattice, poses: Poses, worlds: Int[np.ndarray, " view"]) -> Windows:
    """Each camera picks its window alone, so no render depends on the others asked for."""
    shape = np.full(2, _side(lattice))
    corners = np.round(_focus(lattice, poses) - shape / 2).astype(np.int64)
    distinct, of_view = _distinct(worlds, corners)
    return Windows(distinct[:, 0], distinct[:, 1:], shape, of_view)


def shared_windows(lattice: Lattice, poses: Poses, worlds: Int[np.ndarray, " view"]) -> Windows:
    """One window for all of a world's cameras that stand close together: cheaper, for training.

    It keeps at least a tile around every camera; rays that leave it see its border.
    """
    side, tiles = _side(lattice), lattice.tile_of(poses[:, :3, 3])
    lowest = np.array([tiles[worlds == world].min(0) for world in worlds])
    distinct, of_view = _distinct(worlds, (tiles - lowest) // (side + 1))
    members = [of_view == window for window in range(len(distinct))]
    low = np.array([tiles[member].min(0) for member in members]) - 1
    high = np.array([tiles[member].max(0) for member in members]) + 2
    shape = np.maximum((high - low).max(0), side)
    focus = np.array([_focus(lattice, poses[member]).mean(0) for member in members])
    corners = np.round(focus - shape / 2).astype(np.int64).clip(high - shape, low)
    return Windows(distinct[:, 0], corners, shape, of_view)


def _side(lattice: Lattice) -> int:
    return max(2 * lattice.tiles_in_reach, 4)


def _focus(lattice: Lattice, poses: Poses) -> Float[np.ndarray, "view 2"]:
    """A ground point in front of each camera, in tiles."""
    return (poses[:, :2, 3] + poses[:, :2, 2] * lattice.reach / 3) / lattice.tile_size


def _distinct(worlds: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    numbers: dict[tuple[int, ...], int] = {}
    rows = map(tuple, np.column_stack([worlds, places]).tolist())
    of_view = np.array([numbers.setdefault(row, len(numbers)) for row in rows])
    return np.array(list(numbers)), of_view
