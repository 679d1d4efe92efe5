"""From the arrays that kernels make to the tensors that networks take."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from scenemem.kept.evidence import Gathered
from scenemem.kept.view import Lens
from scenemem.kept.warps import camera_matrix, inverted


def stacked[Arrays: tuple[Any, ...]](examples: Sequence[Arrays], device: torch.device) -> Arrays:
    """Named tuples of arrays, as one of tensors with a new first axis. None stays None."""
    parts = [
        None
        if each[0] is None
        else torch.from_numpy(each[0][None] if len(each) == 1 else np.stack(each)).to(device)
        for each in zip(*examples, strict=True)
    ]
    return examples[0]._make(parts)  # type: ignore[attr-defined]


def live_warps(
    gathered: Gathered, pose: Float[Tensor, "4 4"], lens: Lens
) -> Float[Tensor, "view 3 4"]:
    """The evidence's warps, with their slopes in the query's pose."""
    unit = torch.tensor([1, 1, 1, 1 / gathered.scale], dtype=torch.float64)
    motion = torch.linalg.solve(pose.detach(), pose) * unit / unit[:, None]
    to_image, to_ray = (torch.from_numpy(camera_matrix(each)) for each in (lens, inverted(lens)))
    return (torch.from_numpy(gathered.evidence.warps).double() @ to_image @ motion @ to_ray).float()
