"""A memory's cells as coloured dots."""

import numpy as np
import torch
from jaxtyping import Float, UInt8

from scenemem.memory.protocols import Mapping
from scenemem.remember import Memory

_WRITTEN = 0.5


def dots(memory: Memory) -> tuple[Float[np.ndarray, "dot 3"], UInt8[np.ndarray, "dot 3"]]:
    """Places with z up, lowest first, and the colours of their first three channels.

    For a model with a map they are its surfaces; else every cell that holds much.
    The floor is paler than it is, so that walls stand out.
    """
    keys, values = memory.keys, memory.values.cpu()
    if keys is None or not len(keys):
        return np.zeros((0, 3)), np.zeros((0, 3), np.uint8)
    if isinstance(memory.model, Mapping):
        places, colours = memory.surface()
        places = places @ memory.upright[:3, :3].T
        low = (
            places[:, 2] < np.quantile(places[:, 2], 0.02) + memory.spacing / 2
            if len(places)
            else []
        )
        colours[low] = colours[low] * 0.4 + 153
    else:
        shown = values.abs().amax(1) > _WRITTEN
        places = keys[shown].numpy() @ memory.upright[:3, :3].T
        colours = (255 * torch.sigmoid(values[shown, :3])).byte().numpy()
    order = places[:, 2].argsort(kind="stable")
    return places[order], colours[order]
