"""Where was this seen from? A search of the floor plan, then renders compared with the images.

Every free place and heading is first scored by its horizon: the distance and colour of what level
rays meet. The images' own horizon comes from writing them to an empty memory, so both sides have
the same errors.
"""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from scipy.ndimage import distance_transform_edt
from torch import Tensor

from scenemem import geometry
from scenemem.frames import Cameras, Frames, spaced
from scenemem.geometry import GroundPoses, Poses
from scenemem.kept.binned import BinnedViews
from scenemem.memory.interpolate import interpolate
from scenemem.memory.ray import density, stopping_shares
from scenemem.memory.state import State
from scenemem.queries import field_ground
from scenemem.queries.field_model import FieldModel

_PATCH = 4  # Renders are compared at this much coarser a resolution.
_BEARINGS, _SAMPLES, _PLACES_AT_ONCE = 48, 18, 256
_HORIZON_FRAMES, _RENDERED_FRAMES = 6, 4
_RENDERED, _REFINED, _RECALLED = 100, (24, 8), 12
_DISTANCE_WEIGHT = 2.0  # Of log distance, beside colours that span 4.
_NUDGE = 0.3, 0.3, 0.05  # Cells, cells and radians.
_SAME = 2.0, np.radians(15)  # Answers this close, in cells and in heading, are one.


def locate(model: FieldModel, state: State, scene: int, walk: Frames, count: int) -> Poses:
    """The last frame's pose, best first. That camera is taken to be level, at the usual height."""
    spacing, tiles = model.config.lattice.spacing, state.tiles
    last = geometry.ground_to_matrix(np.zeros(3), model.eye_height.item())
    walk = walk.moved(last @ geometry.invert(walk.poses[-1]))
    level = field_ground.level_at(model, None)
    guesses = _by_horizon(model, field_ground.ground(model, tiles, scene, level), walk)
    compared = walk[spaced(len(walk), _RENDERED_FRAMES)]
    targets = F.avg_pool2d(model.tensor(compared.images).permute(0, 3, 1, 2), _PATCH).flatten()

    def errors(places: GroundPoses) -> Float[Tensor, "place value"]:
        poses = (geometry.ground_motion(places)[:, None] @ compared.poses).reshape(-1, 4, 4)
        rendered = [
            model.glance(tiles, part, np.full(len(part), scene))
            for part in np.array_split(poses, -(-len(poses) // 48))
        ]
        return (F.avg_pool2d(torch.cat(rendered), _PATCH).reshape(len(places), -1) - targets) / 64

    residuals, nudges = errors(guesses), np.diag(np.multiply(_NUDGE, (spacing, spacing, 1)))
    for refined in _REFINED:
        # A damped Gauss-Newton step from each of the best, with slopes by finite differences.
        best = _distinct(guesses, _costs(residuals), refined, spacing / 2)
        slopes = errors((guesses[best, None] + nudges).reshape(-1, 3)).unflatten(0, (-1, 3))
        slopes = slopes - residuals[best, None]
        normal = slopes @ slopes.mT
        damping = 0.03 * normal.diagonal(dim1=1, dim2=2).mean(1)[:, None, None] + 1e-6
        normal = normal + damping * torch.eye(3, device=model.device)
        steps = torch.linalg.solve(normal, -slopes @ residuals[best, :, None])[..., 0].clamp(-4, 4)
        moved = guesses[best] + steps.cpu().numpy() @ nudges
        guesses, residuals = np.concatenate([guesses, moved]), torch.cat([residuals, errors(moved)])
    sharp = isinstance(state, BinnedViews) and len(state.views[scene]) > 0
    best = _distinct(guesses, _costs(residuals), max(count, _RECALLED * sharp), spacing)
    found = geometry.ground_motion(guesses[best])
    if sharp:  # Texture tells apart places that have the same shape and colours.
        poses = found @ compared.poses[-1]
        images = model.render(state, Cameras(poses, np.full(len(poses), scene)), None)
        misses = (images - model.tensor(compared.images[-1])).flatten(1) / 64
        found = found[(_costs(misses) + len(compared) * _costs(residuals[best])).argsort()]
    return found[:count] @ last


def _costs(residuals: Float[Tensor, "place value"]) -> Float[np.ndarray, " place"]:
    return residuals.abs().mean(1).cpu().numpy()


def _by_horizon(model: FieldModel, seen: field_ground.Ground, walk: Frames) -> GroundPoses:
    free = field_ground.floor_plan(seen).occupancy.T < 0.5
    if not free.any():
        raise ValueError("the memory holds no free ground yet; write more views")
    sparse = free & (np.indices(free.shape).sum(0) % 2 == 0)
    sparse = sparse if sparse.any() else free
    places, turn = np.argwhere(sparse), 2 * np.pi / _BEARINGS
    bearings = np.arange(_BEARINGS) * turn
    panoramas = torch.cat(
        [
            _horizon(model, seen, part[:, None], bearings)
            for part in np.array_split(places, -(-len(places) // _PLACES_AT_ONCE))
        ]
    )
    gaps, nearest = distance_transform_edt(~sparse, return_indices=True)
    numbers = (sparse.cumsum() - 1).reshape(sparse.shape)[*nearest]

    half = max(1, round(np.radians(model.controller.camera.field_of_view) / 2 / turn - 0.3))
    columns, frames = np.arange(-half, half + 1), spaced(len(walk), _HORIZON_FRAMES)
    steps = geometry.matrix_to_ground(walk.poses[frames]) / (seen.spacing, seen.spacing, turn)
    angles = (steps[:, 2:].round() + columns) * turn
    own, start = _own_ground(model, walk)
    horizons = _horizon(model, own, start + steps[:, None, :2], angles)

    around = panoramas[:, (np.arange(_BEARINGS)[:, None] + columns) % _BEARINGS]
    costs = np.zeros((len(places), _BEARINGS))
    for (x, y, heading), horizon in zip(steps, horizons, strict=True):
        cost = (around - horizon).abs_().clamp_(max=1.5).mean((2, 3)).cpu().numpy()
        offset = (x + 1j * y) * np.exp(1j * bearings)
        cells = (places[:, None] + np.stack([offset.real, offset.imag], 1)).round().astype(int)
        at = tuple(np.moveaxis(cells.clip(0, np.array(free.shape) - 1), -1, 0))
        headings = (np.arange(_BEARINGS) + round(heading)) % _BEARINGS
        costs += cost[numbers[at], headings] + 0.1 * (gaps[at] - 1).clip(0, 3)

    order = costs.ravel().argsort()[: 20 * _RENDERED]
    place, heading = np.divmod(order, _BEARINGS)
    poses = np.column_stack([seen.corner + (places[place] + 0.5) * seen.spacing, bearings[heading]])
    best = _distinct(poses, costs.ravel()[order], _RENDERED, 0.75 * seen.spacing)
    return poses[best]


def _own_ground(
    model: FieldModel, walk: Frames
) -> tuple[field_ground.Ground, Float[np.ndarray, "2"]]:
    """A memory of the images alone, and the last camera's place in it, in cells."""
    lattice, state = model.config.lattice, model.new_state(1, 0.0, 0)
    start = np.array([1.5, 3, 0]) * lattice.tile_size  # Its view then lies in one block.
    chosen = replace(walk[spaced(len(walk), 32)], scenes=None)
    model.observe(state, chosen.moved(geometry.ground_motion(start)))
    own = field_ground.ground(model, state.tiles, 0, field_ground.level_at(model, None))
    return own, (start[:2] - own.corner) / lattice.spacing - 0.5


def _horizon(
    model: FieldModel,
    seen: field_ground.Ground,
    origins: Float[np.ndarray, "place 1 2"],
    angles: Float[np.ndarray, "*place ray"],
) -> Float[Tensor, "place ray 4"]:
    """The colour and the weighted log distance of what each level ray meets."""
    lattice = model.config.lattice
    edges = np.geomspace(3, lattice.reach / lattice.spacing + 3, _SAMPLES + 1) - 3
    distances = model.tensor((edges[1:] + edges[:-1]) / 2)
    x, y = (
        model.tensor(origins[..., axis, None]) + model.tensor(along(angles))[..., None] * distances
        for axis, along in enumerate((np.cos, np.sin))
    )
    points = torch.stack([torch.zeros_like(x), x, y]).flatten(1)
    sampled = interpolate(seen.cells[None, ..., :4], points).view(-1, _SAMPLES, 4)
    lengths = model.tensor(np.append(np.diff(edges)[:-1], 1)).expand(len(sampled), -1)
    shares, _ = stopping_shares(density(sampled[..., 0]), lengths)
    sampled[..., 0] = _DISTANCE_WEIGHT * (distances + 1).log()
    return (shares[:, None] @ sampled).view(*x.shape[:2], 4)


def _distinct(poses: GroundPoses, costs: np.ndarray, count: int, cell: float) -> list[int]:
    """The best `count`, without any that is close to a better one."""
    chosen, left = list[int](), costs.argsort()
    while len(left) and len(chosen) < count:
        chosen.append(int(left[0]))
        dx, dy, turn = (poses[left] - poses[left[0]]).T
        left = left[
            (np.hypot(dx, dy) > _SAME[0] * cell) | (np.abs(geometry.wrap(turn)) > _SAME[1] * 0.9)
        ]
    return chosen
