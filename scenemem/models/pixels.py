"""Between users' uint8 images and the networks' signed ones, which span -2 to 2."""

import numpy as np
import torch
from jaxtyping import Float, Shaped, UInt8
from torch import Tensor

SPAN = 4.0
type Images = Float[Tensor, "view 3 height width"]


def to_signed(
    images: Shaped[np.ndarray | Tensor, "view height width 3"], device: torch.device
) -> Images:
    """From uint8, or floats from 0 to 1. It is channels-last in memory, as the networks are."""
    pixels = images if isinstance(images, Tensor) else torch.from_numpy(np.array(images, order="C"))
    if pixels.is_floating_point():
        return (SPAN * (pixels.to(device, torch.float32) - 0.5)).permute(0, 3, 1, 2)
    return pixels.to(device).float().mul_(SPAN / 255).sub_(SPAN / 2).permute(0, 3, 1, 2)


def to_uint8(images: Images) -> UInt8[Tensor, "view height width 3"]:
    levels = (images + SPAN / 2) * (255 / SPAN)
    return levels.round_().clamp_(0, 255).byte().permute(0, 2, 3, 1).contiguous()


def to_bytes(
    images: Shaped[np.ndarray | Tensor, "*view height width 3"],
) -> UInt8[np.ndarray, "*view height width 3"]:
    """On the host, from uint8 or from floats on 0 to 1."""
    if not isinstance(images, Tensor):
        return images
    if images.is_floating_point():
        images = (images.detach() * 255).round_().clamp_(0, 255).byte()
    return images.contiguous().cpu().numpy()
