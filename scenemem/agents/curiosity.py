"""Entropy curiosity, on a scale that is the same for every scene model."""

import torch
from jaxtyping import Bool, Float
from torch import Tensor

MEAN_BONUS = 10.0
"""About the nats that `smn-maze` gains in a step of an agent that explores."""
_RECENT = 20_000  # Environment steps: many episodes, and a small part of a run.


class GainScale:
    """Scales the fall in entropy so that its recent mean is `MEAN_BONUS`.

    Models differ a hundredfold in how many bits a view writes. A continued run measures it anew.
    """

    def __init__(self) -> None:
        self._total = self._count = 0.0

    def __call__(
        self, gain: Float[Tensor, " world"], first: Bool[Tensor, " world"]
    ) -> Float[Tensor, " world"]:
        """An episode's first frame follows no action, so it neither earns nor counts."""
        earned = gain.float().clamp(min=0) * ~first
        kept = (1 - 1 / _RECENT) ** len(gain)
        self._total = kept * self._total + earned.sum().item()
        self._count = kept * self._count + (~first).sum().item()
        if not self._total:
            return torch.zeros_like(earned)
        return earned * (MEAN_BONUS * self._count / self._total)
