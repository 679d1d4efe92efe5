"""SMN with the paper's controller: every nearby cell against every pixel."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from scenemem.geometry import Poses
from scenemem.memory.aimed_routing import routing_for
from scenemem.memory.arrays import host
from scenemem.memory.lattice import Lattice
from scenemem.memory.probes import probe_points
from scenemem.memory.protocols import Code
from scenemem.memory.scattered_keys import Nearby, ScatteredKeys
from scenemem.memory.state import State
from scenemem.memory.tiles import Tiles
from scenemem.models.base import SceneModel, Worlds
from scenemem.models.config import ModelConfig
from scenemem.models.decoder import Condition
from scenemem.models.encoder import Encoder
from scenemem.models.pixels import Images


class AttentionSmn(SceneModel):
    def __init__(self, config: ModelConfig) -> None:
        sizes = config.routing
        super().__init__(config, sizes.keys_per_tile, config.channels)
        self.scattered = ScatteredKeys(config.lattice, sizes.keys_per_tile, sizes.cells)
        self.encoder = Encoder(config, config.channels)
        self.routing = routing_for(config.map_size, sizes)

    def write(self, tiles: Tiles, images: Images, poses: Poses, worlds: Worlds) -> None:
        nearby, places = self.in_view(poses)
        amounts, mask = self.routing.save(self.encoder(images), places)
        used = np.zeros(nearby.tiles.shape[:2], bool)
        np.put_along_axis(used, nearby.tile, True, 1)
        slots = np.zeros(used.shape, np.int64)
        slots[used] = tiles.touch(worlds[used.nonzero()[0]], nearby.tiles[used])
        slots = np.take_along_axis(slots, nearby.tile, 1)
        if tiles.fade:
            amounts = amounts - tiles.fade * mask * tiles.take_cells(slots, nearby.cell)
        tiles.add_to_cells(slots, nearby.cell, amounts)

    def load(self, tiles: Tiles, poses: Poses, worlds: Worlds) -> Condition:
        nearby, places = self.in_view(poses)
        return Condition(self.routing.load(self._values(tiles, nearby, worlds), places))

    def read(self, tiles: Tiles, poses: Poses, worlds: Worlds) -> Code:
        """At each probe, the cells' values weighted by nearness; zero where none is near."""
        centres = poses[:, None, :3, 3]
        nearby = self.scattered.nearest(centres[:, 0])
        probes = probe_points(self.config.lattice, poses)
        distances = torch.cdist(
            self.tensor(probes.reshape(len(poses), -1, 3) - centres),
            self.tensor(nearby.keys - centres),
        )
        weights = torch.exp(
            -(distances / (1.5 * self.config.lattice.spacing)).square().clamp(max=30)
        )
        values = 4 * torch.sigmoid(self._values(tiles, nearby, worlds)) - 2
        code = weights @ values / (weights.sum(-1, keepdim=True) + 0.05)
        return code.unflatten(1, probes.shape[1:3])

    def keys(self, state: State, scene: int) -> Float[np.ndarray, "tile cell 3"]:
        return self.scattered.of_tiles(state.tiles.contents(scene)[0])

    def meaning(self) -> tuple[list[Tensor], list[float]]:
        (tensors, settings), sizes = super().meaning(), self.config.routing
        settings += [*sizes.meaning(), sizes.cells, sizes.ahead, sizes.height_scale]
        return tensors, [*settings, sizes.height_axis == "camera"]

    def in_view(self, poses: Poses | Tensor) -> tuple[Nearby, Float[Tensor, "view cell 3"]]:
        """The cells that each view attends to, and their keys in its camera's frame."""
        ahead = self.config.routing.ahead * self._unit * host(poses)[:, :3, 2]
        nearby = self.scattered.nearest(host(poses)[:, :3, 3] + ahead)
        return nearby, self.in_camera(nearby.keys, poses)

    def in_camera(
        self, keys: Float[np.ndarray, "view cell 3"], poses: Poses | Tensor
    ) -> Float[Tensor, "view cell 3"]:
        sizes, matrices = self.config.routing, torch.as_tensor(poses)
        offsets = (torch.from_numpy(keys) - matrices[:, None, :3, 3]) / self._unit
        if sizes.height_axis == "world":
            stretched = offsets * offsets.new_tensor([1, 1, sizes.height_scale])
            return self.tensor(stretched @ matrices[:, :3, :3])
        turned = offsets @ matrices[:, :3, :3]
        return self.tensor(turned * turned.new_tensor([1, sizes.height_scale, 1]))

    @property
    def _unit(self) -> float:
        """The length in the data that a maze's tile stands for."""
        return self.config.lattice.spacing / Lattice.spacing

    def _values(
        self, tiles: Tiles, nearby: Nearby, worlds: Worlds
    ) -> Float[Tensor, "view cell channel"]:
        slots = np.take_along_axis(tiles.find(worlds[:, None], nearby.tiles), nearby.tile, 1)
        return tiles.take_cells(slots, nearby.cell)
