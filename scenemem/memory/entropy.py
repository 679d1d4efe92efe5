"""Entropy of a memory whose evidence is read as the logits of independent bits."""

import torch
from jaxtyping import Float
from torch import Tensor


def relative_entropy(logits: Float[Tensor, "*shape"]) -> Float[Tensor, "*shape"]:
    """Each bit's entropy in nats, less that of an unwritten bit: 0 when empty, else negative."""
    # Past 30 the bit is certain in float32, and exp() would slow down on denormals.
    size = logits.abs().clamp(max=30)
    odds = torch.exp(-size)
    return torch.log((1 + odds) / 2) + size * odds / (1 + odds)
