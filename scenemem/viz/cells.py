"""A memory's cells as coloured dots."""

import numpy as np
import torch
from jaxtyping import Float, UInt8

from scenemem.memory.ray import normalise
from scenemem.models.pixels import SPAN
from scenemem.remember import Memory

_WRITTEN = 0.5


def dots(memory: Memory) -> tuple[Float[np.ndarray, "dot 3"], UInt8[np.ndarray, "dot 3"]]:
    """Places with z up, lowest first, and the colours of their first three channels.

    For `smn` they are the floor and the walls of its plan; else every cell that holds much.
    The floor is paler than it is, so that walls stand out.
    """
    keys, values = memory.keys, memory.values.cpu()
    if keys is None or not len(keys):
        return np.zeros((0, 3)), np.zeros((0, 3), np.uint8)
    places, lattice = keys.numpy() @ memory.model.upright[:3, :3].T, memory.model.config.lattice
    if memory.model.maps:
        plan = memory.floor_plan()
        x, y = ((places[:, :2] - plan.corner) / plan.spacing).astype(int).T
        occupancy, on_floor = plan.occupancy[y, x], places[:, 2] < lattice.floor + lattice.rise / 2
        shown = (occupancy >= 0.5) | ((occupancy < 0.5) & on_floor)
        # The usual reading pulls a barely seen cell to grey.
        colours = normalise(20 * values)[:, :3]
        colours[on_floor] = colours[on_floor] / 2.5 + 0.3 * SPAN
    else:
        shown = (values.abs().amax(1) > _WRITTEN).numpy()
        colours = SPAN * (torch.sigmoid(values[:, :3]) - 0.5)
    order = np.flatnonzero(shown)[places[shown, 2].argsort(kind="stable")]
    levels = 255 * (colours.numpy()[order] / SPAN + 0.5)
    return places[order], levels.clip(0, 255).astype(np.uint8)
