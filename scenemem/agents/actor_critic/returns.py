"""From rewards to what the actor and the critic learn."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor

type Series = Float[Tensor, "time world"]
type Flags = Bool[Tensor, "time world"]


def advantages(
    rewards: Series,
    values: Float[Tensor, "time+1 world"],
    terminated: Flags,
    ignored: Flags,
    discount: float,
    trace: float,
) -> Series:
    """Generalised advantage estimation, under next-step autoreset.

    An episode's last state has a row of its own, whose action the world `ignored`. That row has no
    advantage and passes none back, and a time limit bootstraps from its value.
    """
    errors = (rewards + discount * ~terminated * values[1:] - values[:-1]) * ~ignored
    return _accumulate(errors.flip(0), (discount * trace * ~ignored).flip(0)).flip(0)


def sums_so_far(
    rewards: Series, ignored: Flags, before: Float[Tensor, " world"], discount: float
) -> Series:
    """Of each episode's past rewards, discounted. They are as large as returns, and known now."""
    return _accumulate(rewards, discount * ~ignored, before)


def _accumulate(terms: Series, kept: Series, total: Tensor | float = 0.0) -> Series:
    return torch.stack(
        [total := term + keep * total for term, keep in zip(terms, kept, strict=True)]
    )
