"""What all scene models share: write views to tiles, load a condition for a pose, decode it."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from scenemem import files, geometry
from scenemem.files import tensor_files
from scenemem.frames import Frames
from scenemem.geometry import Poses
from scenemem.memory.tiles import Tiles, to_float32
from scenemem.models.config import ModelConfig
from scenemem.models.convdraw import ConvDraw
from scenemem.models.decoder import Condition, Decoded, DirectDecoder
from scenemem.models.pixels import Images
from scenemem.remember import Memory

Worlds = Int[np.ndarray, " view"]
"""Which of a batch of memories each view belongs to."""
Code = Float[Tensor, "view row column channel"]


class SceneModel(nn.Module, ABC):
    """A model holds weights only. What it remembers of scenes is in `Tiles`, or a `Memory`."""

    expands: ClassVar[bool] = False
    """Whether it has cells in the world, and so works wherever the scene lies."""
    sketches: ClassVar[bool] = True
    """Whether colours pass from the encoder to the decoder's input, where training checks them."""
    keeps_views: ClassVar[bool] = False
    """Whether each view has a tile to itself, in place of adding to cells that views share."""
    maps: ClassVar[bool] = False
    """Whether it is a `RaySmn`, whose density gives depth and floor plans."""

    encoder: nn.Module
    eye_height: Tensor
    centre: Tensor
    spread: Tensor
    mean_image: Tensor

    def __init__(
        self,
        config: ModelConfig,
        tile_cells: int,
        condition_channels: int,
        summary_channels: int = 0,
        layered: bool = False,
    ) -> None:
        super().__init__()
        self.config, self.tile_cells = config, tile_cells
        self.upright = geometry.upright(config.up)
        """From users' frame to the model's, which has z up."""
        self.decoder: nn.Module = (
            ConvDraw(config.convdraw, condition_channels, summary_channels)
            if config.decoder == "convdraw"
            else DirectDecoder(config, condition_channels, summary_channels, layered)
        )
        self.register_buffer("eye_height", torch.tensor(0.5))
        self.register_buffer("centre", torch.zeros(3))
        self.register_buffer("spread", torch.tensor(1.0))
        self.register_buffer("mean_image", torch.zeros(*config.image_size, 3, dtype=torch.uint8))

    def new_memory(self, batch: int | None = None, fade: float = 0.0) -> Memory:
        """An empty memory of one scene, or of `batch` separate ones. See `Memory` for `fade`."""
        return Memory(self, batch, fade)

    def load_memory(self, path: files.PathLike) -> Memory:
        """A memory that `Memory.save` stored, which these same weights must have written."""
        return Memory.load(self, path)

    @property
    def device(self) -> torch.device:
        return self.eye_height.device

    def digest(self) -> str:
        """A fingerprint of the weights, which ties memories and agents to them."""
        return tensor_files.digest(self.state_dict())

    def new_tiles(self, worlds: int, fade: float = 0.0) -> Tiles:
        channels = self.config.channels
        return Tiles(worlds, self.tile_cells, channels, self.evidence, self.device, fade)

    def calibrate(self, sample: Frames) -> None:
        """Note what the training data is like: where its cameras stand, and its mean image."""
        self.check_poses(sample.poses)
        positions = sample.poses[:, :3, 3]
        self.eye_height.fill_(float(np.median(positions[:, 2])))
        self.centre.copy_(torch.from_numpy(positions.mean(0)))
        self.spread.fill_(float(positions.std(0).max()) or 1.0)
        self.mean_image.copy_(torch.from_numpy(sample.images.mean(0).round()))

    def forward(
        self,
        tiles: Tiles,
        poses: Poses,
        worlds: Worlds,
        target: Images | None = None,
        generator: torch.Generator | None = None,
    ) -> tuple[Decoded, Condition]:
        """Render. Only ConvDRAW looks at `target`, to reconstruct it instead of sampling."""
        condition = self.load(tiles, poses, worlds)
        return self.decoder(condition, target, generator), condition

    @abstractmethod
    def write(self, tiles: Tiles, images: Images, poses: Poses, worlds: Worlds) -> None: ...

    @abstractmethod
    def load(self, tiles: Tiles, poses: Poses, worlds: Worlds) -> Condition: ...

    def read(self, tiles: Tiles, poses: Poses, worlds: Worlds) -> Code:
        """Fixed-size features for an agent: by default, the decoder's input at half resolution."""
        return F.avg_pool2d(self.load(tiles, poses, worlds).features, 2).permute(0, 2, 3, 1)

    def keys(self, tiles: Int[np.ndarray, "tile 2"]) -> Float[np.ndarray, "tile cell 3"] | None:
        """Where the cells of these tiles lie, if they have places."""
        return None

    def evidence(self, values: Float[Tensor, "tile cell channel"]) -> Tensor:
        """The logits whose entropy is the memory's."""
        return values

    def tie_gradients(self) -> None:
        """Called before each optimiser step, by a model whose weights must stay symmetric."""

    def measures(self) -> dict[str, float]:
        """Learned numbers worth logging."""
        return {}

    def check_poses(self, poses: Poses) -> None:
        if self.expands:
            self.config.lattice.check_heights(poses[:, 2, 3])

    def pose_vectors(self, poses: Poses, centred: bool = True) -> Float[Tensor, "view 7"]:
        """The position, and the sine and cosine of yaw and pitch, as GQN takes them."""
        positions = poses[:, :3, 3] - (self.centre.cpu().numpy() if centred else 0)
        yaw, rise = geometry.matrix_to_ground(poses)[:, 2], poses[:, 2, 2].clip(-1, 1)
        angles = np.stack([np.sin(yaw), np.cos(yaw), rise, np.sqrt(1 - rise**2)], 1)
        return self.tensor(np.concatenate([positions / self.spread.item(), angles], 1))

    def tensor(self, array: np.ndarray) -> Tensor:
        return to_float32(array, self.device)


def only_tile(worlds: Worlds) -> Int[np.ndarray, "view 2"]:
    """Coordinates for a model of fixed size, whose whole memory is one tile."""
    return np.zeros((len(worlds), 2), np.int64)


def whole_memory(tiles: Tiles, worlds: Worlds) -> Float[Tensor, "view cell channel"]:
    return tiles.take(tiles.find(worlds, only_tile(worlds)))
