"""The image encoder that every model uses."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from scenemem.memory.camera import pixel_centres
from scenemem.memory.heads import ConvHead
from scenemem.models.config import PATCH, ModelConfig
from scenemem.models.pixels import Images
from scenemem.models.unet import UNet


class PixelEmbedding(nn.Module):
    """Tells a convolutional network where in the image it is."""

    def __init__(self, map_size: tuple[int, int], width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(2, width, bias=False)
        self.pixels: Tensor
        self.register_buffer("pixels", pixel_centres(*map_size).permute(1, 2, 0), persistent=False)

    def forward(self) -> Float[Tensor, "1 width row column"]:
        return self.linear(self.pixels)[None].permute(0, 3, 1, 2)


class Encoder(nn.Module):
    """The first three outputs are each patch's mean colour, so a memory is of use from step one."""

    def __init__(self, config: ModelConfig, outputs: int) -> None:
        super().__init__()
        self.outputs, width = outputs, config.encoder.widths[0]
        self.stem = nn.Conv2d(3, width, PATCH, PATCH)
        self.position = PixelEmbedding(config.map_size, width)
        self.body = UNet(config.encoder)
        self.head = ConvHead(width, outputs - 3, 1)

    def forward(self, images: Images) -> Float[Tensor, "view output row column"]:
        learned = self.head(self.body(self.stem(images) + self.position())).float()
        return torch.cat([F.avg_pool2d(images, PATCH), learned], 1)
