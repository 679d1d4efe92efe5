"""Routing attention that starts out pointing along rays, and learns the rest.

From coordinates alone, a key network needs hours to find out that a pixel is a direction.
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from scenemem.memory.camera import LearnedCamera
from scenemem.memory.routing import Routing
from scenemem.memory.routing_config import RoutingConfig

_INITIAL_FOV = 70.0


class AimedRouting(Routing):
    """Its key network also sees each cell's direction and log distance, and corrects a first guess:
    that a cell relates to the pixels that point at it, and counts when it is ahead and near."""

    key_inputs = 7

    def __init__(self, map_size: tuple[int, int], sizes: RoutingConfig) -> None:
        super().__init__(map_size, sizes)
        self.camera = LearnedCamera(map_size[1] / map_size[0], _INITIAL_FOV)
        self._weight = (sizes.aim / sizes.sharpness) ** 0.5
        self._others = 0, sizes.embedding - 3

    def cell_embeddings(self, places: Float[Tensor, "view cell 3"]) -> tuple[Tensor, Tensor]:
        distance = (places.square().sum(-1, keepdim=True) + 0.01).sqrt()
        direction = places / distance
        cells, mask = super().cell_embeddings(
            torch.cat([places / 2, 2 * direction, distance.log()], -1)
        )
        in_view = 4 * (direction[..., 2:] - 0.7) - 0.5 * (distance - 1.5)
        return cells + F.pad(self._weight * direction, self._others), mask + in_view

    def pixel_embeddings(self) -> Float[Tensor, "pixel embedding"]:
        rays = self.camera.rays(self.pixels.T / 2).T
        return super().pixel_embeddings() + F.pad(self._weight * rays, self._others)


def routing_for(map_size: tuple[int, int], sizes: RoutingConfig) -> Routing:
    return (AimedRouting if sizes.aim else Routing)(map_size, sizes)
