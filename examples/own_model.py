"""Your own encoder, and your own controller, trained and scored like the built-in models.

python examples/own_model.py resnet-smn --out runs/resnet-smn
python examples/own_model.py slots --out runs/slots
"""

from pathlib import Path
from typing import Literal

import torch
import torch.nn.functional as F
import tyro
from jaxtyping import Float
from torch import Tensor, nn
from torchvision.models import resnet18

import scenemem
from scenemem.geometry import Poses
from scenemem.memory.tiles import Tiles
from scenemem.models.base import SceneModel, Worlds, only_tile, whole_memory
from scenemem.models.config import PATCH, ModelConfig
from scenemem.models.decoder import Condition
from scenemem.models.encoder import Encoder
from scenemem.models.pixels import Images
from scenemem.models.smn import RaySmn
from scenemem.pretrain.config import TrainConfig
from scenemem.pretrain.train import train


class ResNetEncoder(nn.Module):
    """An encoder gives a vector for each 4x4 patch. The first three numbers are its colour."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        resnet = resnet18(norm_layer=lambda width: nn.GroupNorm(8, width))
        self.body = nn.Sequential(*list(resnet.children())[:5])
        self.head = nn.Conv2d(64, outputs - 3, 1)

    def forward(self, images: Images) -> Float[Tensor, "view output row column"]:
        return torch.cat([F.avg_pool2d(images, PATCH), self.head(self.body(images)).float()], 1)


class ResNetSmn(RaySmn):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.encoder = ResNetEncoder(self.encoder.outputs)


class Slots(SceneModel):
    """A controller relates pixels to cells. This one learns that relation from the pose alone."""

    cells = 64

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config, self.cells, config.channels)
        self.encoder, (rows, columns) = Encoder(config, config.channels), config.map_size
        self.relate = nn.Sequential(
            nn.Linear(7, 32), nn.SiLU(), nn.Linear(32, rows * columns * self.cells)
        )

    def relation(self, poses: Poses) -> Float[Tensor, "view cell pixel"]:
        return self.relate(self.pose_vectors(poses)).unflatten(1, (self.cells, -1))

    def write(self, tiles: Tiles, images: Images, poses: Poses, worlds: Worlds) -> None:
        features = self.encoder(images).flatten(2).mT
        tiles.add(worlds, only_tile(worlds), self.relation(poses).softmax(2) @ features)

    def load(self, tiles: Tiles, poses: Poses, worlds: Worlds) -> Condition:
        features = whole_memory(tiles, worlds).tanh().mT @ self.relation(poses).softmax(1)
        return Condition(features.unflatten(2, self.config.map_size))


scenemem.register_model("resnet-smn", ResNetSmn)
scenemem.register_model("slots", Slots)


def main(
    kind: Literal["resnet-smn", "slots"], /, out: Path, data: str = "rfc", steps: int = 300
) -> None:
    train(TrainConfig(data=data, steps=steps, model=ModelConfig(kind)), out)
    print(f"scenemem.load({str(out)!r}) gives a {type(scenemem.load(out)).__name__}")


if __name__ == "__main__":
    tyro.cli(main)
