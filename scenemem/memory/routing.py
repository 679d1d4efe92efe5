"""The paper's routing attention between cells and pixels, shared by SMN and STR-GQN."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from scenemem.memory.camera import pixel_centres
from scenemem.memory.heads import LinearHead
from scenemem.memory.routing_config import RoutingConfig


class Perceptron(nn.Module):
    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.hidden = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(widths[:-1]))
        self.head = LinearHead(widths[-2], widths[-1])
        # torch's default start is so small that the layers act as one linear map for a long time.
        for layer in self.hidden:
            nn.init.kaiming_normal_(layer.weight)  # type: ignore[arg-type]

    def forward(self, x: Float[Tensor, "*batch input"]) -> Float[Tensor, "*batch output"]:
        for layer in self.hidden:
            x = F.silu(layer(x))
        return self.head(x)


class Routing(nn.Module):
    """A cell and a pixel are related by the inner product of their embeddings."""

    key_inputs = 3

    def __init__(self, map_size: tuple[int, int], sizes: RoutingConfig) -> None:
        super().__init__()
        self.map_size, self.sharpness = map_size, sizes.sharpness
        self.key_network = Perceptron(self.key_inputs, *sizes.key_widths, sizes.embedding + 1)
        self.position_network = Perceptron(2, sizes.position_width, sizes.embedding)
        self.pixels: Tensor
        self.register_buffer("pixels", 2 * pixel_centres(*map_size).flatten(1).T, persistent=False)

    def save(
        self, maps: Float[Tensor, "view channel row column"], places: Float[Tensor, "view cell 3"]
    ) -> tuple[Float[Tensor, "view cell channel"], Float[Tensor, "view cell 1"]]:
        """What each view adds to cells at `places` in its camera's frame, and their mask."""
        cells, mask, pixels = self._embed(places)
        return self._attend(cells, pixels, maps.flatten(2).mT) * mask, mask

    def load(
        self, values: Float[Tensor, "view cell channel"], places: Float[Tensor, "view cell 3"]
    ) -> Float[Tensor, "view channel row column"]:
        cells, mask, pixels = self._embed(places)
        # Centred, so that an unwritten cell and a masked one both read as zero.
        maps = self._attend(pixels, cells, (4 * torch.sigmoid(values) - 2) * mask)
        return maps.unflatten(1, self.map_size).permute(0, 3, 1, 2)

    def relation(
        self, places: Float[Tensor, "cell 3"]
    ) -> tuple[Float[Tensor, " cell"], Float[Tensor, " cell"]]:
        """Each place's mask, and the x (-1 to 1) of the pixel that it relates to best."""
        cells, mask, pixels = self._embed(places[None])
        return mask[0, :, 0], self.pixels[(cells[0] @ pixels[0].T).argmax(1), 0] / 2

    def cell_embeddings(self, places: Float[Tensor, "view cell _"]) -> tuple[Tensor, Tensor]:
        """And the logits of their masks."""
        keys = self.key_network(places)
        return keys[..., :-1], keys[..., -1:]

    def pixel_embeddings(self) -> Float[Tensor, "pixel embedding"]:
        return self.position_network(self.pixels)

    def _embed(self, places: Float[Tensor, "view cell 3"]) -> tuple[Tensor, Tensor, Tensor]:
        cells, mask = self.cell_embeddings(places)
        return cells, torch.sigmoid(mask), self.pixel_embeddings().expand(len(places), -1, -1)

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        queries, keys, values = (part[:, None].contiguous() for part in (queries, keys, values))
        return F.scaled_dot_product_attention(queries, keys, values, scale=self.sharpness)[:, 0]
