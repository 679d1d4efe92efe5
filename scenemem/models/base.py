"""Models that write views to tiles, load a condition for a pose, and decode it."""

from abc import abstractmethod

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor, nn

from scenemem.frames import Cameras, Frames
from scenemem.geometry import Poses
from scenemem.kept.splat import fill_holes
from scenemem.memory.protocols import Code, Spatial
from scenemem.memory.state import State
from scenemem.memory.tiles import Tiles
from scenemem.models.config import ModelConfig
from scenemem.models.convdraw import ConvDraw
from scenemem.models.decoder import Condition, DirectDecoder
from scenemem.models.model import MemoryModel, Prediction
from scenemem.models.pixels import Images, to_signed

type Worlds = Int[np.ndarray, " view"]
"""Which of a batch of memories each view belongs to."""


class SceneModel(MemoryModel):
    """It learns one camera and one image size, from images and poses alone.

    `load` gets its poses as a float64 tensor when gradients should reach them.
    """

    encoder: nn.Module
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
        super().__init__(config)
        self.tile_cells = tile_cells
        self.decoder: nn.Module = (
            ConvDraw(config.convdraw, condition_channels, summary_channels)
            if config.decoder == "convdraw"
            else DirectDecoder(config, condition_channels, summary_channels, layered)
        )
        self.register_buffer("centre", torch.zeros(3))
        self.register_buffer("spread", torch.tensor(1.0))
        self.register_buffer("mean_image", torch.zeros(*config.image_size, 3, dtype=torch.uint8))

    @abstractmethod
    def write(self, tiles: Tiles, images: Images, poses: Poses, worlds: Worlds) -> None: ...

    @abstractmethod
    def load(self, tiles: Tiles, poses: Poses, worlds: Worlds) -> Condition: ...

    def read(self, tiles: Tiles, poses: Poses, worlds: Worlds) -> Code:
        """Fixed-size features for an agent: by default, the decoder's input at half resolution."""
        return F.avg_pool2d(self.load(tiles, poses, worlds).features, 2).permute(0, 2, 3, 1)

    def evidence(self, values: Float[Tensor, "tile cell channel"]) -> Tensor:
        """The logits whose entropy is the memory's."""
        return values

    def sketch(self, condition: Condition) -> Float[Tensor, "view row column 3"] | None:
        """Colours that pass from the encoder to the decoder's input, where training checks them."""
        return condition.sketch()

    def new_tiles(self, worlds: int, fade: float = 0.0) -> Tiles:
        channels = self.config.channels
        return Tiles(worlds, self.tile_cells, channels, self.evidence, self.device, fade)

    def new_state(self, scenes: int = 1, fade: float = 0.0, views: int | None = None) -> State:
        return State(self.new_tiles(scenes, fade))

    def observe(self, state: State, frames: Frames) -> None:
        self.write(state.tiles, self.signed(frames), frames.poses, frames.cameras.scenes)

    def signed(self, frames: Frames) -> Images:
        """The images as the encoder takes them. Overlays are painted over with what is around."""
        images = to_signed(frames.images, self.device)
        if frames.mask is None:
            return images
        pairs = zip(images.detach().permute(0, 2, 3, 1).cpu().numpy(), frames.mask, strict=True)
        painted = self.tensor(np.stack([fill_holes(image, mask, 0.0) for image, mask in pairs]))
        return images.where(self.tensor(frames.mask)[:, None] > 0, painted.permute(0, 3, 1, 2))

    def predict(
        self, state: State, cameras: Cameras, generator: torch.Generator | None = None
    ) -> Prediction:
        poses = cameras.poses if cameras.live is None else cameras.live
        return self.decode(self.load(state.tiles, poses, cameras.scenes), None, generator)

    def reconstruct(
        self, state: State, target: Frames, generator: torch.Generator | None = None
    ) -> Prediction:
        condition = self.load(state.tiles, target.poses, target.cameras.scenes)
        return self.decode(condition, target, generator)

    def decode(
        self, condition: Condition, target: Frames | None, generator: torch.Generator | None
    ) -> Prediction:
        """Only ConvDRAW looks at `target`, to reconstruct it instead of sampling."""
        if target is None:
            return Prediction(*self.decoder(condition, None, generator))
        decoded = self.decoder(condition, to_signed(target.images, self.device), generator)
        return Prediction(decoded.images, decoded.kl, self.sketch(condition))

    def code(self, state: State, cameras: Cameras) -> Code:
        return self.read(state.tiles, cameras.poses, cameras.scenes)

    def drawing_parts(self) -> list[nn.Module]:
        """The modules that neither write cells nor read an agent's code."""
        return [self.decoder]

    def meaning(self) -> tuple[list[Tensor], list[float]]:
        config, drawing = self.config, {id(self.mean_image)}
        for part in self.drawing_parts():
            drawing.update(map(id, part.state_dict(keep_vars=True).values()))
        tensors = [t for t in self.state_dict(keep_vars=True).values() if id(t) not in drawing]
        settings = [*config.image_size, config.channels, self.tile_cells, *self.upright[2, :3]]
        if isinstance(self, Spatial):
            lattice = config.lattice
            settings += [lattice.spacing, lattice.levels, lattice.floor, lattice.top, lattice.reach]
        return tensors, settings

    def calibrate(self, sample: Frames) -> None:
        """Note what the training data is like: where its cameras stand, and its mean image."""
        self.check_poses(sample.poses)
        positions = sample.poses[:, :3, 3]
        self.eye_height.fill_(float(np.median(positions[:, 2])))
        self.centre.copy_(torch.from_numpy(positions.mean(0)))
        self.spread.fill_(float(positions.std(0).max()) or 1.0)
        self.mean_image.copy_(torch.from_numpy(sample.images.mean(0).round()))

    def check_poses(self, poses: Poses) -> None:
        if isinstance(self, Spatial):
            self.config.lattice.check_heights(poses[:, 2, 3])

    def check_size(self, size: tuple[int, int]) -> None:
        if tuple(size) != self.config.image_size:
            raise ValueError(
                f"this model takes images of shape {self.config.image_shape}, not {(*size, 3)}; "
                "smn-any takes any shape"
            )

    def check_cameras(self, cameras: Cameras) -> None:
        super().check_cameras(cameras)
        self.check_poses(cameras.poses)
        if cameras.intrinsics is not None:
            raise ValueError(
                f"{self.config.kind} has learned its camera and takes no intrinsics; smn-any does"
            )

    def check_frames(self, frames: Frames) -> None:
        super().check_frames(frames)
        if frames.depth is not None:
            raise ValueError(f"{self.config.kind} has no use for depth; smn and smn-any have")

    def pose_vectors(self, poses: Poses | Tensor, centred: bool = True) -> Float[Tensor, "view 7"]:
        """The position, and the sine and cosine of yaw and pitch, as GQN takes them."""
        matrices = torch.as_tensor(poses)
        positions = matrices[:, :3, 3] - (self.centre.cpu() if centred else 0)
        rise, forward = matrices[:, 2, 2].clamp(-1, 1), matrices[:, :2, 2]
        # The right axis still gives a heading when the camera looks straight up or down.
        by_right = torch.stack([-matrices[:, 1, 0], matrices[:, 0, 0]], 1)
        heading = torch.where(forward.norm(dim=1, keepdim=True) < 1e-3, by_right, forward)
        level = (1 - rise**2).clamp(min=1e-18).sqrt()
        angles = F.normalize(heading, dim=1).flip(1), rise[:, None], level[:, None]
        return self.tensor(torch.cat([positions / self.spread.item(), *angles], 1))


def only_tile(worlds: Worlds) -> Int[np.ndarray, "view 2"]:
    """Coordinates for a model of fixed size, whose whole memory is one tile."""
    return np.zeros((len(worlds), 2), np.int64)


def whole_memory(tiles: Tiles, worlds: Worlds) -> Float[Tensor, "view cell channel"]:
    return tiles.take(tiles.find(worlds, only_tile(worlds)))
