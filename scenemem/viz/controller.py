"""The paper's picture of a controller: the frustum and the rays that it has learned."""

import numpy as np
import torch
from jaxtyping import Float

from scenemem import geometry
from scenemem.memory.ray import HIT
from scenemem.models.model import MemoryModel
from scenemem.models.smn import RaySmn
from scenemem.models.smn_attention import AttentionSmn
from scenemem.viz.figure import Figure

type Relation = tuple[
    Float[np.ndarray, "cell 2"], Float[np.ndarray, " cell"], Float[np.ndarray, " cell"]
]
"""Ground places about a camera that looks along +y, their mask, and their best pixel's x."""


@torch.no_grad()
def controller(model: MemoryModel) -> Figure:
    pose = geometry.ground_to_matrix(np.array([[0, 0, np.pi / 2]]), model.eye_height.item())
    if isinstance(model, RaySmn):
        places, mask, column = _of_rays(model, pose)
    elif isinstance(model, AttentionSmn):
        places, mask, column = _of_attention(model, pose)
    else:
        raise ValueError(f"only the SMN models have a controller to draw, not {model.config.kind}")
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2, sharex=True, sharey=True)
    lattice, used = model.config.lattice, mask > 0.3 * mask.max()
    style = {"s": (125 * lattice.spacing / lattice.reach) ** 2, "linewidths": 0}
    shaded = left.scatter(*places.T, c=mask, cmap="gray_r", vmin=0, vmax=1, **style)
    right.scatter(*places[~used].T, color="0.93", **style)
    coloured = right.scatter(
        *places[used].T, c=column[used], cmap="viridis", vmin=-1, vmax=1, **style
    )
    figure.colorbar(shaded, label="mask")
    figure.colorbar(coloured, label="x of the best-related pixel")
    for axes, title in (
        (left, "Which cells a view reaches"),
        (right, "Which pixel each relates to"),
    ):
        axes.plot(0, 0, "^", color="#D55E00", markersize=9, label="camera")
        axes.set(title=title, xlabel="to the right", aspect="equal")
        axes.set(xlim=np.array([-1, 1]) * lattice.reach, ylim=np.array([-0.4, 1.3]) * lattice.reach)
    left.set_ylabel("ahead")
    left.legend(loc="lower left")
    return figure


def _of_rays(model: RaySmn, pose: geometry.Poses) -> Relation:
    """Save a view whose feature is its pixels' x: once with nothing in the way, for the mask,
    and once with a vague depth, so that every cell takes some of that feature."""
    rows, columns = model.config.map_size
    saved = []
    for log_depth in (30.0, 2.0):
        maps = torch.zeros(1, rows, columns, model.config.channels, device=model.device)
        maps[..., 0] = model.controller.pixels[0].view(rows, columns)
        maps[..., -2], maps[..., -1] = log_depth, 1.0
        tiles = model.new_tiles(1)
        model.controller.save(tiles, maps, pose, np.zeros(1, int))
        coordinates = model.config.lattice.neighbourhood
        saved.append(tiles.take(tiles.find(np.array(0), coordinates)).flatten(0, 1).cpu())
    keys = model.config.lattice.cells_of(coordinates).reshape(-1, 3)
    gaps = np.abs(keys[:, 2] - pose[0, 2, 3])
    level = gaps == gaps.min()
    column = saved[1][:, 0] / saved[1][:, HIT].clamp(min=1e-9)
    return keys[level, :2], model.evidence(saved[0]).numpy()[level], column.numpy()[level]


def _of_attention(model: AttentionSmn, pose: geometry.Poses) -> Relation:
    """Only where a view has cells to attend to; the key network has learned nothing beyond."""
    lattice, (nearby, _) = model.config.lattice, model.in_view(pose)
    centre = nearby.keys[0, :, :2].mean(0)
    radius = np.linalg.norm(nearby.keys[0, :, :2] - centre, axis=1).max()
    steps = np.arange(-radius, radius, lattice.spacing / 2)
    places = np.stack(np.meshgrid(steps, steps), -1).reshape(-1, 2)
    places = places[np.linalg.norm(places, axis=1) < radius] + centre
    keys = np.pad(places, ((0, 0), (0, 1)), constant_values=pose[0, 2, 3])
    mask, column = model.routing.relation(model.in_camera(keys[None], pose)[0])
    return places, mask.cpu().numpy(), column.cpu().numpy()
