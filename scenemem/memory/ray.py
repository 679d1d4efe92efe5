"""The ray controller: the relation of cells and pixels, kept sparse by a learned camera.

Large coordinates cancel on the host in float64; only offsets from a camera reach float32.
Nothing here is a matrix product, so autocast leaves the geometry alone.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from scenemem.geometry import Poses
from scenemem.memory.camera import LearnedCamera, pixel_centres
from scenemem.memory.interpolate import interpolate, sum_samples
from scenemem.memory.lattice import Lattice
from scenemem.memory.tiles import EMPTY, Tiles, to_float32

HIT, FREE = -2, -1
"""A cell's last two channels: evidence that a surface lies there, and that none does."""

_SHELL = 0.7  # Half the thickness of a surface, in cells.
_MARGIN = 0.5  # Cells this far outside the frustum take the border pixel, so near walls register.
_NEGLIGIBLE = 2e-3  # With less evidence than this, a cell is hidden.
_FAINT = 3e-4  # Where less than this share of a ray ends, its features are not looked up.


class Field(NamedTuple):
    """Density (channel 0) and features on rectangles of ground."""

    cells: Float[Tensor, "window x y level channel"]
    corner: Float[np.ndarray, "window 3"]


class Surroundings(NamedTuple):
    field: Field
    summary: Float[Tensor, "window summary"]
    """The mean features of the window's surfaces, level by level."""
    sky: Float[Tensor, "window 3"]


class Rays(NamedTuple):
    """What each pixel of a view sees."""

    features: Float[Tensor, "view row column channel"]
    distance: Float[Tensor, "view row column 1"]
    """Mean log distance of the surface, in cells."""
    escape: Float[Tensor, "view row column 1"]
    """Share of the ray that leaves upward without meeting anything."""
    climb: Float[Tensor, "view row column 1"]
    """The ray's z component."""


def normalise(values: Float[Tensor, "*cell channel"]) -> Float[Tensor, "*cell channel"]:
    """Divide sums by their evidence, so that a hundred views read like ten."""
    hit, free = values[..., HIT, None], values[..., FREE, None]
    by_hit, by_all = 1 / (hit + 0.1), 1 / (hit + free + 0.3)
    # One product over whole rows is several times faster than three over their parts.
    is_evidence = torch.arange(-values.shape[-1], 0, device=values.device) >= HIT
    return values * torch.addcmul(by_hit, by_all - by_hit, is_evidence.float())


def density(logits: Float[Tensor, "*point"]) -> Float[Tensor, "*point"]:
    """For each cell of a ray's length, from the field's first channel."""
    return 0.75 * F.softplus(2 * logits)


def _displacing(
    amounts: Float[Tensor, "cell channel"],
    old: Float[Tensor, "cell channel"],
    seen: Float[Tensor, "cell 1"],
    fade: float,
) -> Float[Tensor, "cell channel"]:
    """Amounts that also turn a share of the old evidence into new. Its total, and so the
    entropy, stays as without fading. The square spares cells that are probably hidden."""
    rate = fade * seen.square()
    evidence = old[:, HIT, None] + old[:, FREE, None]
    return torch.addcmul(amounts * (1 + rate * evidence), old, rate * seen, value=-1)


def stopping_shares(
    density: Float[Tensor, "ray sample"], lengths: Float[Tensor, "ray sample"]
) -> tuple[Float[Tensor, "ray sample"], Float[Tensor, "ray 1"]]:
    """The share of each ray that ends at each sample, and the share that escapes."""
    clear = torch.exp(-(density * lengths)[:, :-1].cumsum(1).clamp(max=20))
    escape = clear[:, -1:] * (1 - lengths[:, -1:])
    return -torch.cat([torch.ones_like(escape), clear, escape], 1).diff(), escape


class RayController(nn.Module):
    def __init__(
        self, lattice: Lattice, map_size: tuple[int, int], samples: int, initial_fov: float
    ) -> None:
        super().__init__()
        self.lattice, self.map_size = lattice, map_size
        self.camera = LearnedCamera(map_size[1] / map_size[0], initial_fov)
        self.pixels: Tensor
        self.ladder: Tensor
        self.register_buffer("pixels", pixel_centres(*map_size).flatten(1), persistent=False)
        steps = torch.linspace(0, 1, samples + 1)
        ladder = lattice.reach * steps * (0.45 + 0.55 * steps)  # Denser near the camera.
        self.register_buffer("ladder", ladder, persistent=False)

    def save(
        self,
        tiles: Tiles,
        maps: Float[Tensor, "view row column channel"],
        poses: Poses,
        worlds: Int[np.ndarray, " view"],
    ) -> None:
        """Add views to cells. A map's last two channels are the centre and the sharpness of a
        logistic distribution over each pixel's log depth, in cells."""
        spacing, extent = self.lattice.spacing, self.camera.half_extent()
        views, coordinates = self._tiles_in_view(poses)
        with torch.no_grad():
            x, y, z = points = self._cells_in_camera(poses, views, coordinates)
            inside = (x.abs() < z * extent[0] + _MARGIN) & (y.abs() < z * extent[1] + _MARGIN)
            inside &= (z > 0.2) & (x * x + z * z < (self.lattice.reach / spacing) ** 2)
            tile, cell = inside.nonzero().T
            x, y, z = points.flatten(1).gather(1, (tile * points.shape[2] + cell).expand(3, -1))
            view = self._tensor(views).index_select(0, tile)

        rows, columns = self.map_size
        column = x / z * (columns / 2 / extent[0]) + (columns - 1) / 2
        row = y / z * (rows / 2 / extent[1]) + (rows - 1) / 2
        pixels = torch.stack([view, row, column])
        features, depths = maps.split([maps.shape[-1] - 2, 2], -1)
        centre, sharpness = interpolate(depths, pixels).T.contiguous()
        seen = torch.sigmoid(sharpness * (centre - (z - _SHELL).clamp(min=0.05).log()))
        free = torch.sigmoid(sharpness * (centre - (z + _SHELL).log()))
        # The features, and a channel of ones, are weighted by `hit`; then `free` joins them.
        amounts = interpolate(F.pad(F.pad(features, (0, 1), value=1), (0, 1)), pixels, seen - free)
        amounts[:, FREE] = free

        # A tile that is hidden all over is not made.
        most = seen.new_zeros(len(views)).scatter_reduce_(0, tile, seen.detach(), "amax")
        visible = (most > _NEGLIGIBLE).cpu().numpy()
        slots = np.full(len(views), EMPTY)
        slots[visible] = tiles.touch(worlds[views[visible]], coordinates[visible])
        slot = torch.from_numpy(slots).to(maps.device).index_select(0, tile)
        if tiles.fade:
            amounts = _displacing(amounts, tiles.take_cells(slot, cell), seen[:, None], tiles.fade)
        tiles.add_to_cells(slot, cell, amounts)

    def load(self, field: Field, poses: Poses | Tensor, windows: Int[np.ndarray, " view"]) -> Rays:
        """Composite the field along each pixel's ray."""
        lattice, width = self.lattice, field.cells.shape[1]
        scale = 1 / np.array([lattice.spacing, lattice.spacing, lattice.rise])
        half = lattice.spacing / 2
        first_cells = field.corner[windows] + np.array([half, half, lattice.floor])
        matrices, first, per_unit = map(torch.as_tensor, (poses, first_cells, scale))
        starts = self._tensor((matrices[:, :3, 3] - first) * per_unit).T[..., None, None]
        rotations = self._tensor(matrices[:, :3, :3] * per_unit[:, None]).transpose(0, 1)
        steps = (rotations[..., None] * self.camera.rays(self.pixels)).sum(2)
        # The focal length learns better without a say in where samples lie; poses need theirs.
        climb = (steps[2] if matrices.requires_grad else steps[2].detach()) * lattice.rise
        distances, lengths = self._intervals(self._tensor(matrices[:, 2, 3:]), climb)
        x, y, z = torch.addcmul(starts, steps[..., None], distances.view(*climb.shape, -1))
        # Windows are stacked along x, and a ray must not stray into the next.
        x = x.clamp(0, width - 1) + self._tensor(windows * width)[:, None, None]
        points, cells = torch.stack([x, y, z]).flatten(1, 2), field.cells.flatten(0, 1)

        # Most intervals lie outside the band, and most of the rest are empty or hidden.
        logits = interpolate(cells[..., :1], points.flatten(1), lengths.flatten().sign())
        thickness = density(logits.view_as(lengths)) / lattice.spacing
        weights, escape = stopping_shares(thickness, lengths)
        composite = sum_samples(cells, points, F.threshold(weights, _FAINT, 0))[:, 1:]
        log_distances = (distances / lattice.spacing).clamp(min=0.2).log()
        distance = (weights * log_distances).sum(1, keepdim=True)
        distance = distance + escape * math.log(lattice.reach / lattice.spacing)
        parts = composite, distance, escape, climb
        return Rays(*(part.reshape(len(poses), *self.map_size, -1) for part in parts))

    def _intervals(
        self, heights: Float[Tensor, "view 1"], climb: Float[Tensor, "view pixel"]
    ) -> tuple[Float[Tensor, "ray sample"], Float[Tensor, "ray sample"]]:
        """Middles and lengths of the ladder's intervals, clipped to the band of heights.

        A last sample lies where the ray leaves the band. Its length is 1 for a falling ray,
        which ends there, and 0 for a rising one.
        """
        lattice, slope = self.lattice, torch.where(climb.abs() < 1e-6, 1e-6, climb)
        to_floor, to_top = (lattice.floor - heights) / slope, (lattice.top - heights) / slope
        enter = torch.minimum(to_floor, to_top).clamp(0, lattice.reach).reshape(-1, 1)
        leave = torch.maximum(to_floor, to_top).clamp(0, lattice.reach).reshape(-1, 1)
        edges = self.ladder.clamp(enter, leave)
        middles = torch.cat([(edges[:, 1:] + edges[:, :-1]) / 2, leave], 1)
        return middles, torch.cat([edges.diff(), (climb < 0).reshape(-1, 1).float()], 1)

    def _tiles_in_view(
        self, poses: Poses
    ) -> tuple[Int[np.ndarray, " tile"], Int[np.ndarray, "tile 2"]]:
        """The view and the coordinates of each tile that may reach into a view's frustum."""
        lattice, positions = self.lattice, poses[:, None, :3, 3]
        coordinates = lattice.tile_of(positions) + lattice.neighbourhood
        half = np.array([lattice.tile_size, lattice.tile_size, lattice.top - lattice.floor]) / 2
        centres = lattice.corner_of(coordinates) - positions + half + (0, 0, lattice.floor)
        across, down = self.camera.half_extent().tolist()
        inward = np.array([[1, -1, 0, 0], [0, 0, 1, -1], [across, across, down, down]])
        normals = poses[:, :3, :3] @ inward
        depth_inside = centres @ normals + (half @ np.abs(normals))[:, None]
        gap = np.maximum(np.abs(centres[..., :2]) - half[:2], 0)
        near = np.square(gap).sum(-1) < lattice.reach**2
        views, tiles = np.nonzero(near & (depth_inside > 0).all(-1))
        return views, coordinates[views, tiles]

    def _cells_in_camera(
        self, poses: Poses, views: Int[np.ndarray, " tile"], coordinates: Int[np.ndarray, "tile 2"]
    ) -> Float[Tensor, "3 tile cell"]:
        rotations = poses[:, :3, :3] / self.lattice.spacing
        corners = self.lattice.corner_of(coordinates) - poses[views, :3, 3]
        corners = np.einsum("tw,twc->ct", corners, rotations[views])
        offsets = self._tensor(rotations.transpose(2, 0, 1) @ self.lattice.offsets.T)
        index = torch.from_numpy(views).to(offsets.device)
        return offsets.index_select(1, index) + self._tensor(corners)[..., None]

    def _tensor(self, array: np.ndarray | Tensor) -> Tensor:
        return to_float32(array, self.pixels.device)
