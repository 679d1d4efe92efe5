"""GQN, which sums what a tower makes of each image and pose, and its nearest-views form."""

from collections import Counter

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from scenemem import geometry
from scenemem.geometry import Poses
from scenemem.memory.arrays import host
from scenemem.memory.heads import ConvHead
from scenemem.memory.routing import Perceptron
from scenemem.memory.state import State
from scenemem.memory.tiles import EMPTY, Tiles
from scenemem.models.base import SceneModel, Worlds, only_tile, whole_memory
from scenemem.models.column_tower import ColumnTower
from scenemem.models.config import ModelConfig
from scenemem.models.decoder import Condition
from scenemem.models.encoder import Encoder
from scenemem.models.pixels import Images
from scenemem.models.unet import UNet

type Maps = Float[Tensor, "view row column channel"]
_POSE_WIDTH = 64


class Tower(nn.Module):
    """The part of GQN's encoder that joins image features with a pose."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width = config.tower.widths[0]
        self.stem = nn.Conv2d(config.channels, width, 1)
        self.pose = Perceptron(7, _POSE_WIDTH, _POSE_WIDTH, 2 * width)
        self.body = UNet(config.tower)
        self.head = ConvHead(width, config.channels, 1)

    def forward(
        self, features: Float[Tensor, "view channel row column"], poses: Float[Tensor, "view 7"]
    ) -> Maps:
        scale, shift = self.pose(poses)[..., None, None].chunk(2, 1)
        joined = self.head(self.body(self.stem(features) * (1 + scale) + shift))
        return (features + joined).permute(0, 2, 3, 1)


_TOWERS = {"convolutions": Tower, "columns": ColumnTower}


def _to_condition(sums: Maps) -> Float[Tensor, "view channel row column"]:
    """Sums grow with the number of views; the decoder should not have to allow for that."""
    return F.rms_norm(sums.float(), sums.shape[1:], eps=1e-4).permute(0, 3, 1, 2)


class Gqn(SceneModel):
    def __init__(self, config: ModelConfig) -> None:
        rows, columns = config.map_size
        super().__init__(config, rows * columns, config.channels, _POSE_WIDTH)
        self.encoder = Encoder(config, config.channels)
        self.tower = _TOWERS[config.tower_kind](config)
        self.query = Perceptron(7, _POSE_WIDTH, _POSE_WIDTH, _POSE_WIDTH + config.channels)

    def write(self, tiles: Tiles, images: Images, poses: Poses, worlds: Worlds) -> None:
        maps = self.tower(self.encoder(images), self.pose_vectors(poses)).flatten(1, 2)
        if tiles.fade:
            maps = maps - tiles.fade * whole_memory(tiles, worlds)
        tiles.add(worlds, only_tile(worlds), maps)

    def load(self, tiles: Tiles, poses: Poses, worlds: Worlds) -> Condition:
        sums = whole_memory(tiles, worlds).unflatten(1, self.config.map_size)
        summary, scale = self.query(self.pose_vectors(poses)).split(
            [_POSE_WIDTH, sums.shape[-1]], 1
        )
        return Condition(_to_condition(sums) * (1 + scale[..., None, None]), summary)

    def sketch(self, condition: Condition) -> None:
        """No colour passes through the tower."""


class _TileEach(State):
    """Each view has a tile to itself, numbered in the order of writing."""

    def merge(self, scene: int, other: State, theirs: int) -> None:
        coordinates, slots = other.tiles.contents(theirs)
        self._add_tiles(
            scene, other.tiles, coordinates + np.array([self.tiles.count(scene), 0]), slots
        )


class NearestGqn(SceneModel):
    """Keeps every view's features, one tile each, and sums the nearest in the query's frame.

    A tile's last two cells hold its pose, as float32 and the remainder that float32 drops.
    """

    def __init__(self, config: ModelConfig) -> None:
        rows, columns = config.map_size
        super().__init__(config, rows * columns + 2, config.channels)
        self.encoder = Encoder(config, config.channels)
        self.tower = _TOWERS[config.tower_kind](config)

    def new_state(self, scenes: int = 1, fade: float = 0.0, views: int | None = None) -> State:
        if fade:
            raise ValueError(f"{self.config.kind} keeps every view whole, so it cannot fade")
        return _TileEach(self.new_tiles(scenes))

    def write(self, tiles: Tiles, images: Images, poses: Poses, worlds: Worlds) -> None:
        stored = Counter({world: tiles.count(world) for world in set(worlds.tolist())})
        coordinates = only_tile(worlds)
        for view, world in enumerate(worlds.tolist()):
            coordinates[view, 0] = stored[world]
            stored[world] += 1
        numbers = np.pad(poses[:, :3].reshape(-1, 12), ((0, 0), (0, self.config.channels - 12)))
        pose_cells = self.tensor(np.stack([numbers, numbers - numbers.astype(np.float32)], 1))
        features = self.encoder(images).flatten(2).mT
        tiles.add(worlds, coordinates, torch.cat([features.float(), pose_cells], 1))

    def load(self, tiles: Tiles, poses: Poses, worlds: Worlds) -> Condition:
        live, poses = torch.as_tensor(poses), host(poses)
        slots = np.full((len(poses), self.config.nearest), EMPTY)
        for world in set(worlds.tolist()):
            stored, asking = tiles.contents(world)[1], worlds == world
            offsets = self._poses(tiles, stored)[:, :3, 3] - poses[asking, None, :3, 3]
            nearest = np.square(offsets).sum(-1).argsort(1)[:, : self.config.nearest]
            slots[asking, : nearest.shape[1]] = stored[nearest]

        query, rank = np.nonzero(slots != EMPTY)
        used = slots[query, rank]
        to_query = torch.from_numpy(
            geometry.invert(geometry.ground_motion(geometry.matrix_to_ground(poses)))
        )
        if live.requires_grad:  # A query that moves sees the views move the other way.
            to_query = to_query @ live.detach() @ torch.linalg.inv(live)
        relative = self.pose_vectors(
            to_query[query] @ torch.from_numpy(self._poses(tiles, used)), centred=False
        )
        features = tiles.take(used)[:, :-2].unflatten(1, self.config.map_size).permute(0, 3, 1, 2)
        maps = self.tower(features, relative).float()
        sums = maps.new_zeros(len(poses), *maps.shape[1:])
        return Condition(
            _to_condition(sums.index_add(0, torch.from_numpy(query).to(self.device), maps))
        )

    def sketch(self, condition: Condition) -> None:
        """No colour passes through the tower."""

    def meaning(self) -> tuple[list[Tensor], list[float]]:
        tensors, settings = super().meaning()
        return tensors, [*settings, self.config.nearest]

    def evidence(self, values: Float[Tensor, "tile cell channel"]) -> Tensor:
        return values[:, :-2]

    def _poses(self, tiles: Tiles, slots: np.ndarray) -> Poses:
        cells = tiles.take_cells(slots[:, None], self.tile_cells - np.array([2, 1]))
        poses = np.tile(np.eye(4), (len(slots), 1, 1))
        poses[:, :3] = cells.detach().cpu().double().sum(1)[:, :12].reshape(-1, 3, 4).numpy()
        return poses
