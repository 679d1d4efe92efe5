"""Errors between signed images."""

import math

from jaxtyping import Float
from torch import Tensor

from scenemem.models.pixels import SPAN, Images

LEVELS = 255 / SPAN
"""From a signed error to one on 0..255."""


def negative_elbo(
    images: Images, target: Images, kl: Float[Tensor, " view"], std: float
) -> Float[Tensor, " view"]:
    """Nats an image, with each value on 0..1 Gaussian about `images` with deviation `std`."""
    squares = ((images - target) / (SPAN * std)).square().sum((1, 2, 3))
    return squares / 2 + target[0].numel() * math.log(std * math.sqrt(math.tau)) + kl


def mean_rmse(images: Images, target: Images) -> Float[Tensor, ""]:
    return ((images - target).square().mean((1, 2, 3)) + 1e-6).sqrt().mean()
