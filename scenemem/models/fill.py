"""From cells to a field of density and features, filling in what was not seen."""

from collections.abc import Iterator

import torch
from jaxtyping import Float
from torch import Tensor, nn

from scenemem.memory.heads import ConvHead, LinearHead
from scenemem.memory.ray import FREE, HIT
from scenemem.models.config import ModelConfig
from scenemem.models.symmetry import Channels, symmetrise
from scenemem.models.unet import UNet, zeroed


class Fill(nn.Module):
    """A linear map of each cell, plus a top-down U-Net with the levels folded into channels."""

    def __init__(self, config: ModelConfig, summary: int) -> None:
        super().__init__()
        levels, outputs = config.lattice.levels, config.ray.field_channels
        width = config.ray.fill.widths[0]
        self.stem = nn.Conv2d(levels * config.channels, width, 2, 2)
        self.summary = nn.Linear(summary, width, bias=False)
        self.body = UNet(config.ray.fill)
        self.head = zeroed(ConvHead(width, 4 * levels * outputs, 1))
        self.cell_head = LinearHead(config.channels, outputs)
        with torch.no_grad():
            for parameter, outputs_are, inputs_are in self._symmetric():
                # An average of eight draws is smaller than one by the root of eight.
                symmetrise(parameter.mul_(8**0.5), outputs_are, inputs_are)
            # Start by showing the stored colour wherever a surface was seen.
            weight, bias = self.cell_head.weight, self.cell_head.bias
            weight[:4], bias[:] = 0, 0
            weight[0, HIT], weight[0, FREE], bias[0] = 6, -1.5, -0.5
            weight[1:4, :3] = torch.eye(3)

    def forward(
        self,
        cells: Float[Tensor, "window x y level channel"],
        summary: Float[Tensor, "window summary"],
    ) -> Float[Tensor, "window x y level field"]:
        hidden = (
            self.stem(cells.flatten(3).permute(0, 3, 1, 2)) + self.summary(summary)[..., None, None]
        )
        patches = self.head(self.body(hidden)).permute(0, 2, 3, 1)
        filled = patches.unflatten(3, (2, 2, cells.shape[3], -1)).transpose(2, 3)
        direct = self.cell_head(cells)
        direct.view(filled.shape).add_(filled)
        return direct

    def tie_gradients(self) -> None:
        for parameter, outputs_are, inputs_are in self._symmetric():
            if parameter.grad is not None:
                symmetrise(parameter.grad, outputs_are, inputs_are)

    def _symmetric(self) -> Iterator[tuple[Tensor, Channels, Channels]]:
        yield from ((p, "groups", "plain") for p in (*self.stem.parameters(), self.summary.weight))
        yield from ((p, "groups", "groups") for p in self.body.parameters())
        yield from ((p, "patch", "groups") for p in self.head.parameters())
