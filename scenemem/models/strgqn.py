"""STR-GQN: routing attention over a fixed number of cells that have no keys."""

import torch
from jaxtyping import Float
from torch import Tensor

from scenemem.geometry import Poses
from scenemem.memory.aimed_routing import routing_for
from scenemem.memory.heads import LinearHead
from scenemem.memory.routing import Perceptron
from scenemem.memory.tiles import Tiles
from scenemem.models.base import SceneModel, Worlds, only_tile, whole_memory
from scenemem.models.config import ModelConfig
from scenemem.models.decoder import Condition
from scenemem.models.encoder import Encoder
from scenemem.models.pixels import Images

_SCALE = 4.0
_RADIUS, _HALF_HEIGHT, _UNIT = 2.4, 0.85, 1.7  # The first two in spreads of the cameras.


class StrGqn(SceneModel):
    def __init__(self, config: ModelConfig) -> None:
        sizes = config.routing
        super().__init__(config, sizes.cells, config.channels)
        self.encoder = Encoder(config, config.channels)
        self.pose_network = (
            _rigid_start(sizes.cells)
            if sizes.pose_input == "matrix"
            else Perceptron(7, sizes.pose_width, 3 * sizes.cells)
        )
        self.routing = routing_for(config.map_size, sizes)

    def write(self, tiles: Tiles, images: Images, poses: Poses, worlds: Worlds) -> None:
        amounts, mask = self.routing.save(self.encoder(images), self._places(poses))
        if tiles.fade:
            amounts = amounts - tiles.fade * mask * whole_memory(tiles, worlds)
        tiles.add(worlds, only_tile(worlds), amounts)

    def load(self, tiles: Tiles, poses: Poses, worlds: Worlds) -> Condition:
        return Condition(self.routing.load(whole_memory(tiles, worlds), self._places(poses)))

    def meaning(self) -> tuple[list[Tensor], list[float]]:
        tensors, settings = super().meaning()
        return tensors, [*settings, *self.config.routing.meaning()]

    def _places(self, poses: Poses) -> Float[Tensor, "view cell 3"]:
        """Each cell's place in the camera's frame, as predicted from the pose alone."""
        numbers = self.pose_vectors(poses)
        if self.config.routing.pose_input == "matrix":
            to_camera = self.tensor(torch.as_tensor(poses)[:, :3, :3]).mT
            shift = -(to_camera * numbers[:, None, :3]).sum(2, keepdim=True)
            numbers = torch.cat([to_camera, shift], 2).flatten(1)
        return _SCALE * self.pose_network(numbers).unflatten(1, (-1, 3))


def _rigid_start(cells: int) -> LinearHead:
    """A layer on the world-to-camera matrix, which at first moves a disc of points rigidly."""
    index = torch.arange(cells) + 0.5
    radius, angle = _RADIUS * (index / cells).sqrt(), index * torch.pi * (3 - 5**0.5)
    height = _HALF_HEIGHT * (2 * (index * 0.7548777 % 1) - 1)
    points = torch.stack([radius * angle.cos(), radius * angle.sin(), height, torch.ones(cells)], 1)
    layer = LinearHead(12, 3 * cells, bias=False)
    with torch.no_grad():
        layer.weight.copy_(torch.einsum("cj,ik->cikj", points, torch.eye(3)).reshape(-1, 12))
        layer.weight *= _UNIT / _SCALE
    return layer
