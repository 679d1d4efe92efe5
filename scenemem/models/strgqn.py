"""STR-GQN: routing attention over a fixed number of cells that have no keys."""

from jaxtyping import Float
from torch import Tensor

from scenemem.geometry import Poses
from scenemem.memory.routing import Perceptron, Routing
from scenemem.memory.tiles import Tiles
from scenemem.models.base import SceneModel, Worlds, only_tile, whole_memory
from scenemem.models.config import ModelConfig
from scenemem.models.decoder import Condition
from scenemem.models.encoder import Encoder
from scenemem.models.pixels import Images


class StrGqn(SceneModel):
    def __init__(self, config: ModelConfig) -> None:
        sizes = config.routing
        super().__init__(config, sizes.cells, config.channels)
        self.encoder = Encoder(config, config.channels)
        self.pose_network = Perceptron(7, sizes.pose_width, 3 * sizes.cells)
        self.routing = Routing(config.map_size, sizes)

    def write(self, tiles: Tiles, images: Images, poses: Poses, worlds: Worlds) -> None:
        amounts, mask = self.routing.save(self.encoder(images), self._places(poses))
        if tiles.fade:
            amounts = amounts - tiles.fade * mask * whole_memory(tiles, worlds)
        tiles.add(worlds, only_tile(worlds), amounts)

    def load(self, tiles: Tiles, poses: Poses, worlds: Worlds) -> Condition:
        return Condition(self.routing.load(whole_memory(tiles, worlds), self._places(poses)))

    def meaning(self) -> tuple[list[Tensor], list[float]]:
        tensors, settings = super().meaning()
        return tensors, [*settings, self.config.routing.sharpness]

    def _places(self, poses: Poses) -> Float[Tensor, "view cell 3"]:
        """Each cell's place in the camera's frame, as predicted from the pose alone."""
        return 4 * self.pose_network(self.pose_vectors(poses)).unflatten(1, (-1, 3))
