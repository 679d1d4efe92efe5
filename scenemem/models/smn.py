"""SMN with the ray controller: the default model.

A cell's channels are colour (3), the sky's colour in the views that saw it (3), learned
features, and last `hit` and `free`. All but those two are sums weighted by `hit`.
"""

from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from scenemem.geometry import Poses
from scenemem.memory.lattice import SIDE, block
from scenemem.memory.probes import probe_points
from scenemem.memory.ray import FREE, HIT, Field, RayController, normalise
from scenemem.memory.tiles import Tiles
from scenemem.memory.windows import Windows, own_windows, shared_windows
from scenemem.models.base import Code, SceneModel, Worlds
from scenemem.models.config import ModelConfig
from scenemem.models.decoder import Condition, Layers
from scenemem.models.encoder import Encoder
from scenemem.models.fill import Fill
from scenemem.models.pixels import Images

_COLOUR, _SKY = slice(0, 3), slice(3, 6)
_TYPICAL_LOG_DEPTH = 1.7  # In cells.
_HALF_SEEN = 2.0  # The evidence at which a cell reads at half strength.


class Surroundings(NamedTuple):
    field: Field
    summary: Float[Tensor, "window summary"]
    """The mean features of the window's surfaces, level by level."""
    sky: Float[Tensor, "window 3"]


class RaySmn(SceneModel):
    expands = True

    def __init__(self, config: ModelConfig) -> None:
        lattice, ray = config.lattice, config.ray
        summary = lattice.levels * (config.channels - 2)
        super().__init__(
            config, len(lattice.offsets), ray.field_channels + 3, summary, layered=True
        )
        # Colour and learned features, then three numbers: depth, its sureness, and skyness.
        self.encoder = Encoder(config, outputs=config.channels - 5 + 3)
        self.controller = RayController(lattice, config.map_size, ray.samples, ray.initial_fov)
        self.fill = Fill(config, summary)

    def write(self, tiles: Tiles, images: Images, poses: Poses, worlds: Worlds) -> None:
        outputs = self.encoder(images).permute(0, 2, 3, 1)
        sizes = 3, outputs.shape[-1] - 6, 1, 1, 1
        colour, features, depth, sureness, skyness = outputs.split(sizes, -1)
        # No cell lies in the sky, so its colour travels with the surfaces: a learned mean of
        # the image, which starts out favouring the top.
        attention = (skyness.flatten(1) - 4 * self.controller.pixels[1]).softmax(1)
        sky = (attention[..., None] * colour.flatten(1, 2)).sum(1)[:, None, None].expand_as(colour)
        # Unbounded, both of these run away.
        centre = _TYPICAL_LOG_DEPTH + 2.2 * torch.tanh(0.15 * depth)
        sharpness = torch.exp(2 + 1.2 * torch.tanh(0.3 * sureness))
        self.controller.save(
            tiles, torch.cat([colour, sky, features, centre, sharpness], -1), poses, worlds
        )

    def load(self, tiles: Tiles, poses: Poses, worlds: Worlds) -> Condition:
        windows = (shared_windows if self.training else own_windows)(
            self.config.lattice, poses, worlds
        )
        key = windows.worlds.tobytes(), windows.corners.tobytes(), windows.shape.tobytes()
        if key not in tiles.cache or torch.is_grad_enabled():
            tiles.cache = {key: self._surroundings(tiles, windows)}
        field, summary, sky = tiles.cache[key]

        rays = self.controller.load(field, poses, windows.of_view)
        nearness = 4 * torch.exp(-rays.distance.clamp(min=0))
        cues = rays.distance - _TYPICAL_LOG_DEPTH, nearness, 2 * rays.escape, 2 * rays.climb
        window = torch.from_numpy(windows.of_view).to(self.device)
        return Condition(
            torch.cat([rays.features, *cues], -1).permute(0, 3, 1, 2),
            summary[window],
            Layers(rays.features[..., _COLOUR], sky[window, None, None], rays.escape),
        )

    def read(self, tiles: Tiles, poses: Poses, worlds: Worlds) -> Code:
        """The cell at each probe, with all its channels and nothing filled in.

        It is divided by all its evidence, so features fade where the cell is empty or barely seen.
        One more channel, the evidence's logarithm, tells familiar ground from very familiar.
        """
        lattice = self.config.lattice
        columns = np.floor(probe_points(lattice, poses)[..., :2] / lattice.spacing).astype(np.int64)
        around = lattice.tile_of(poses[:, :3, 3])[:, None] + lattice.neighbourhood
        low, side = around[:, 0, None, None], around[0, -1, 0] - around[0, 0, 0] + 1
        tile, cell = (columns // SIDE - low).clip(0, side - 1), columns % SIDE
        slots = tiles.find(worlds[:, None], around)
        slots = slots[np.arange(len(poses))[:, None, None], tile[..., 0] * side + tile[..., 1]]
        values = tiles.take_cells(slots, (cell[..., 0] * SIDE + cell[..., 1]) * lattice.levels + 1)
        evidence = self.evidence(values)[..., None]
        return torch.cat([values * (1 / (evidence + _HALF_SEEN)), 0.2 * (1 + evidence).log()], -1)

    def keys(self, tiles: Int[np.ndarray, "tile 2"]) -> Float[np.ndarray, "tile cell 3"]:
        return self.config.lattice.corner_of(tiles)[:, None] + self.config.lattice.offsets

    def evidence(self, values: Float[Tensor, "tile cell channel"]) -> Float[Tensor, "tile cell"]:
        """Features can move either way; this only grows, so looking never raises the entropy."""
        return values[..., HIT] + values[..., FREE]

    def tie_gradients(self) -> None:
        self.fill.tie_gradients()

    def measures(self) -> dict[str, float]:
        return {"camera/field_of_view": self.controller.camera.field_of_view}

    def _surroundings(self, tiles: Tiles, windows: Windows) -> Surroundings:
        lattice, count = self.config.lattice, len(windows.worlds)
        coordinates = windows.corners[:, None, None] + block(windows.shape)
        values = tiles.take(tiles.find(windows.worlds[:, None, None], coordinates))
        totals = (
            values.view(count, -1, lattice.levels * values.shape[-1])
            .sum(1)
            .unflatten(1, (lattice.levels, -1))
        )
        summary = (totals[..., :HIT] / (totals[..., HIT, None] + 1)).flatten(1)
        sky = normalise(totals.sum(1))[:, _SKY]
        cells = (
            normalise(values)
            .unflatten(3, (SIDE, SIDE, -1))
            .transpose(2, 3)
            .flatten(1, 2)
            .flatten(2, 3)
        )
        return Surroundings(
            Field(self.fill(cells, summary), lattice.corner_of(windows.corners)), summary, sky
        )
