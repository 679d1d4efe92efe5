"""A window on the latest steps, for the cores that attend to them."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor


class History(NamedTuple):
    entries: Float[Tensor, "world entry width"]
    """The window as it was, and then the new steps."""
    counts: Int[Tensor, "time world"]
    """Steps since the last restart, with each step itself."""
    hidden: Bool[Tensor, "time world entry"]
    """What a step may not see: the future, and what is before its restart or its window."""


def extend(
    window: Float[Tensor, "world past width"],
    count: Int[Tensor, " world"],
    new: Float[Tensor, "time world width"],
    restart: Bool[Tensor, "time world"],
) -> History:
    past, time = window.shape[1], torch.arange(len(new), device=new.device)[:, None]
    counts = 1 + time - torch.where(restart, time, -count).cummax(0).values
    ages = time[..., None] - torch.arange(-past, len(new), device=new.device)
    hidden = (ages < 0) | (ages >= counts.clamp(max=past)[..., None])
    return History(torch.cat([window, new.transpose(0, 1)], 1), counts, hidden)
