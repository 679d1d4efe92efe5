"""A pinhole camera that is learned from images and poses."""

import math

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn


def pixel_centres(rows: int, columns: int) -> Float[Tensor, "2 row column"]:
    """x and y of each pixel, where the image spans -1 to 1 both ways."""
    y, x = ((2 * torch.arange(size) + 1) / size - 1 for size in (rows, columns))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"))


class LearnedCamera(nn.Module):
    """Square pixels, centred; the one parameter is the log focal length."""

    def __init__(self, aspect: float, initial_fov: float) -> None:
        super().__init__()
        self.log_focal = nn.Parameter(
            torch.tensor(-math.log(math.tan(math.radians(initial_fov) / 2)))
        )
        self.shape: Tensor
        self.register_buffer("shape", torch.tensor([1, 1 / aspect]), persistent=False)

    @property
    def field_of_view(self) -> float:
        """Horizontal, in degrees."""
        return math.degrees(2 * math.atan(math.exp(-self.log_focal.item())))

    def half_extent(self) -> Float[Tensor, "2"]:
        """Half the image's width and height, on the plane at depth 1."""
        return self.shape * torch.exp(-self.log_focal)

    def lens(self) -> Float[np.ndarray, "4"]:
        """fx, fy, cx and cy as shares of the image's width and height."""
        return np.array([*(0.5 / self.half_extent()).tolist(), 0.5, 0.5])

    def rays(self, pixels: Float[Tensor, "2 ray"]) -> Float[Tensor, "3 ray"]:
        """Unit vectors in the camera's frame."""
        rays = torch.cat([pixels * self.half_extent()[:, None], torch.ones_like(pixels[:1])])
        return rays * rays.square().sum(0).rsqrt()
