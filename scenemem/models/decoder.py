"""What a decoder is given and gives, and the direct decoder, which draws the expected image."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from scenemem.memory.heads import ConvHead
from scenemem.models.config import PATCH, ModelConfig
from scenemem.models.encoder import PixelEmbedding
from scenemem.models.pixels import Images
from scenemem.models.unet import UNet


class Layers(NamedTuple):
    """A coarse picture that the ray controller composites without a decoder."""

    surfaces: Float[Tensor, "view row column 3"]
    """Already scaled by their share of each pixel."""
    sky: Float[Tensor, "view 1 1 3"]
    sky_share: Float[Tensor, "view row column 1"]


class Condition(NamedTuple):
    features: Float[Tensor, "view channel row column"]
    summary: Float[Tensor, "view summary"] | None = None
    layers: Layers | None = None
    log_distance: Float[Tensor, "view row column 1"] | None = None

    def sketch(self) -> Float[Tensor, "view row column 3"]:
        """The picture at the feature map's resolution, before any decoder."""
        if self.layers is None:
            return self.features[:, :3].permute(0, 2, 3, 1)
        return self.layers.surfaces + self.layers.sky_share * self.layers.sky


class Decoded(NamedTuple):
    images: Images
    kl: Float[Tensor, " view"] | None = None
    """Nats, when a latent-variable decoder reconstructed a target."""


class DirectDecoder(nn.Module):
    """With `layered`, it corrects the surfaces' colours and decides at each pixel between them
    and the sky. That edge is the strongest in an image, and a linear logit keeps it sharp."""

    def __init__(self, config: ModelConfig, channels: int, summary: int, layered: bool) -> None:
        super().__init__()
        width = config.direct.widths[0]
        self.stem = nn.Conv2d(channels, width, 1)
        self.position = PixelEmbedding(config.map_size, width)
        self.summary = nn.Linear(summary, width, bias=False) if summary else None
        self.body = UNet(config.direct)
        self.head = ConvHead(width, (3 + layered) * PATCH**2, 1)
        with torch.no_grad():
            # The pixels of a patch start out alike, rather than as a fixed speckle to unlearn.
            for parameter in self.head.parameters():
                parameter.copy_(parameter[:: PATCH**2].repeat_interleave(PATCH**2, 0))

    def forward(
        self, condition: Condition, target: object = None, generator: object = None
    ) -> Decoded:
        hidden = self.stem(condition.features) + self.position()
        if self.summary is not None:
            hidden = hidden + self.summary(condition.summary)[..., None, None]
        patches = self.head(self.body(hidden)).float().permute(0, 2, 3, 1)
        patches = patches.unflatten(3, (-1, PATCH**2))
        if condition.layers is None:
            return Decoded(_assemble(patches))
        surfaces, sky, sky_share = condition.layers
        coarse = torch.cat([surfaces, 1.5 * sky_share - 0.75], -1)
        colours, logits = _assemble(patches + coarse[..., None]).split([3, 1], 1)
        return Decoded(torch.lerp(colours, sky.permute(0, 3, 1, 2), torch.sigmoid(4 * logits)))


def _assemble(
    patches: Float[Tensor, "view row column channel pixel"],
) -> Float[Tensor, "view channel height width"]:
    planes = patches.unflatten(4, (PATCH, PATCH)).permute(0, 3, 1, 4, 2, 5)
    return planes.contiguous().flatten(4).flatten(2, 3)
