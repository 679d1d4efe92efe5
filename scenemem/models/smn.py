"""SMN with the ray controller: the default model.

A cell's channels are colour (3), the sky's colour in the views that saw it (3), learned
features, and last `hit` and `free`. All but those two are sums weighted by `hit`.
"""

from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from scenemem.frames import Cameras, Frames, spaced
from scenemem.geometry import Poses
from scenemem.kept.binned import BinnedViews
from scenemem.kept.view import Lens, Size, View, resized, sensed_nearness, to_kept_features, to_rgba
from scenemem.memory.arrays import host
from scenemem.memory.lattice import SIDE, block
from scenemem.memory.probes import probe_points
from scenemem.memory.protocols import Code, Sight
from scenemem.memory.ray import FREE, HIT, Field, RayController, Surroundings, normalise
from scenemem.memory.state import State
from scenemem.memory.tiles import Tiles
from scenemem.memory.windows import Windows, own_windows, shared_windows
from scenemem.models.base import SceneModel, Worlds
from scenemem.models.config import ModelConfig
from scenemem.models.decoder import Condition, Layers
from scenemem.models.encoder import Encoder
from scenemem.models.field_recall import Drafts, recall_loss, sharpened
from scenemem.models.fill import Fill
from scenemem.models.model import Prediction
from scenemem.models.pixels import SPAN, Images, to_bytes, to_signed, to_uint8
from scenemem.models.recall import Recall
from scenemem.queries.field_map import FieldMap

_COLOUR, _SKY = slice(0, 3), slice(3, 6)
_TYPICAL_LOG_DEPTH = 1.7  # In cells.
_HALF_SEEN = 2.0  # The evidence at which a cell reads at half strength.
_HALF_SURE, _SHARPEST = 5.0, 24.0  # Sharpnesses of a depth: at a confidence of a half; a sensor's.
_RECALLED_A_STEP = 2  # Each costs as much as several renders.

type Maps = Float[Tensor, "view row column channel"]


class RaySmn(SceneModel):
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
        # ConvDRAW's renders are samples, which recall would turn back into a mean.
        self.recall = (
            Recall(config.recall) if config.recall and config.decoder == "direct" else None
        )

    def new_state(self, scenes: int = 1, fade: float = 0.0, views: int | None = None) -> State:
        if self.recall is None or views == 0:
            return super().new_state(scenes, fade, views)
        return BinnedViews(self.new_tiles(scenes, fade), self.config.lattice.spacing, views)

    def check_frames(self, frames: Frames) -> None:
        super().check_frames(replace(frames, depth=None))

    def observe(self, state: State, frames: Frames) -> None:
        maps, scenes = self._encode(self.signed(frames)), frames.cameras.scenes
        if frames.depth is not None:
            maps = self._with_depth(maps, frames)
        self.controller.save(state.tiles, maps, frames.poses, scenes)
        if isinstance(state, BinnedViews):
            centre, sharpness = maps[..., -2:].detach().movedim(-1, 0).float().cpu().numpy()
            nearness = np.exp(-centre) / np.float32(self.config.lattice.spacing)
            confidence, lens = sharpness / (sharpness + _HALF_SURE), self.controller.camera.lens()
            for index, image in enumerate(to_bytes(frames.images)):
                rgba = to_rgba(image, None if frames.mask is None else frames.mask[index])
                sure = confidence[index] * (resized(rgba, self.config.map_size)[..., 3] > 200)
                view = View(frames.poses[index].copy(), lens, rgba, nearness[index].copy(), sure)
                if frames.features is not None:
                    view.features = to_kept_features(frames.features[index], rgba.shape[:2])
                state.keep(int(scenes[index]), view)

    def write(self, tiles: Tiles, images: Images, poses: Poses, worlds: Worlds) -> None:
        self.controller.save(tiles, self._encode(images), poses, worlds)

    def _with_depth(self, maps: Maps, frames: Frames) -> Maps:
        """A sensor's depth, where it has one, in place of the encoder's guess."""
        assert frames.depth is not None
        depth = frames.depth if frames.mask is None else np.where(frames.mask, frames.depth, 0)
        nearness = self.tensor(
            np.stack([sensed_nearness(each, self.config.map_size) for each in depth])
        )
        centre = -(nearness * self.config.lattice.spacing).clamp(min=1e-3).log()
        sensed = torch.stack([centre, torch.full_like(centre, _SHARPEST)], -1)
        return torch.cat(
            [maps[..., :-2], sensed.where(~centre.isnan()[..., None], maps[..., -2:])], -1
        )

    def _encode(self, images: Images) -> Maps:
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
        return torch.cat([colour, sky, features, centre, sharpness], -1)

    def load(self, tiles: Tiles, poses: Poses, worlds: Worlds, shared: bool = False) -> Condition:
        """With `shared`, cameras that stand close together share the work of filling in."""
        windows = (shared_windows if shared else own_windows)(
            self.config.lattice, host(poses), worlds
        )
        field, summary, sky = self.surroundings(tiles, windows)
        rays = self.controller.load(field, poses, windows.of_view)
        nearness = 4 * torch.exp(-rays.distance.clamp(min=0))
        cues = rays.distance - _TYPICAL_LOG_DEPTH, nearness, 2 * rays.escape, 2 * rays.climb
        window = torch.from_numpy(windows.of_view).to(self.device)
        return Condition(
            torch.cat([rays.features, *cues], -1).permute(0, 3, 1, 2),
            summary[window],
            Layers(rays.features[..., _COLOUR], sky[window, None, None], rays.escape),
            rays.distance,
        )

    def read(self, tiles: Tiles, poses: Poses, worlds: Worlds) -> Code:
        """The cell at each probe, with all its channels and nothing filled in.

        It is divided by all its evidence, so features fade where the cell is empty or barely seen.
        One more channel, the evidence's logarithm, tells familiar ground from very familiar.
        """
        values = self._cells_at(tiles, poses, worlds, probe_points(self.config.lattice, poses))
        evidence = self.evidence(values)[..., None]
        return torch.cat([values * (1 / (evidence + _HALF_SEEN)), 0.2 * (1 + evidence).log()], -1)

    def geometry(
        self, tiles: Tiles, poses: Poses, worlds: Worlds, condition: Condition
    ) -> Float[Tensor, "2 view height width"]:
        """Each pixel's depth along the optical axis, infinite in the sky; and a confidence from
        0 to 1, which is high when views have covered all of its ray."""
        lattice, (distance, sky, rays) = self.config.lattice, self._surfaces(condition)
        along = (poses[:, :3, :3] @ rays.cpu().numpy()).transpose(0, 2, 1)[:, :, None]
        lengths = distance.cpu().numpy()[..., None, None] * np.array([[0.35], [0.7], [1]])
        lengths = np.where(sky.cpu().numpy()[..., None, None] > 0.5, lattice.spacing, lengths)
        points = poses[:, None, None, :3, 3] + along * lengths
        evidence = self.evidence(self._cells_at(tiles, poses, worlds, points)).amin(-1)
        coarse = torch.stack([(distance * rays[2]).log(), evidence / (evidence + 0.5), sky], 1)
        log_depth, confidence, sky = F.interpolate(
            coarse.unflatten(2, self.config.map_size), self.config.image_size, mode="bilinear"
        ).unbind(1)
        return torch.stack([log_depth.exp().masked_fill(sky > 0.5, torch.inf), confidence])

    def predict(
        self, state: State, cameras: Cameras, generator: torch.Generator | None = None
    ) -> Prediction:
        poses = cameras.poses if cameras.live is None else cameras.live
        condition = self.load(state.tiles, poses, cameras.scenes)
        images = self.decode(condition, None, generator).images
        return Prediction(self._recalled(state, cameras, condition, images))

    def reconstruct(
        self, state: State, target: Frames, generator: torch.Generator | None = None
    ) -> Prediction:
        """The images are the decoder's. Recall learns beside it, and never changes the cells."""
        condition = self.load(state.tiles, target.poses, target.cameras.scenes, shared=True)
        predicted = self.decode(condition, target, generator)
        if self.recall is None or not isinstance(state, BinnedViews):
            return predicted
        alone = not predicted.images.requires_grad
        few = spaced(len(target), len(target) if alone else _RECALLED_A_STEP)
        drafts = self._drafts(target.cameras, condition, predicted.images.detach())
        truth = to_signed(target[few].images, self.device)
        return predicted._replace(
            losses={"recall": recall_loss(self.recall, state, drafts, few.tolist(), truth)}
        )

    def look(self, state: State, cameras: Cameras) -> Sight:
        asked = state.tiles, cameras.poses, cameras.scenes
        condition = self.load(*asked)
        images = self._recalled(state, cameras, condition, self.decoder(condition).images)
        return Sight(to_uint8(images), *self.geometry(*asked, condition))

    def _recalled(
        self, state: State, cameras: Cameras, condition: Condition, images: Images
    ) -> Images:
        if self.recall is None or not isinstance(state, BinnedViews):
            return images
        return sharpened(self.recall, state, self._drafts(cameras, condition, images))

    def _drafts(self, cameras: Cameras, condition: Condition, images: Images) -> Drafts:
        with torch.no_grad():
            distance, sky, rays = self._surfaces(condition)
            # The field's skyline is rough, so a surface's depth runs a little way into the sky.
            nearness = (1 / (distance * rays[2])).where(sky < 0.8, 0).float()
            nearness = nearness.unflatten(1, (1, *self.config.map_size))
            beside = F.max_pool2d(nearness, 3, 1, 1)
            nearness = F.interpolate(
                nearness.where(nearness > 0, beside), scale_factor=2, mode="bilinear"
            )
        return Drafts(cameras, self.controller.camera.lens(), images, nearness[:, 0])

    def _surfaces(self, condition: Condition) -> tuple[Tensor, Tensor, Float[Tensor, "3 pixel"]]:
        """How far each patch's surface is, the sky's share of the patch, and its ray."""
        assert condition.layers is not None
        assert condition.log_distance is not None
        lattice, controller = self.config.lattice, self.controller
        sky, reach = condition.layers.sky_share.flatten(1), lattice.reach / lattice.spacing
        met = (condition.log_distance.flatten(1) - sky * np.log(reach)) / (1 - sky).clamp(min=1e-3)
        distance = lattice.spacing * met.clamp(np.log(0.2), np.log(reach)).exp()
        return distance, sky, controller.camera.rays(controller.pixels)

    def glance(self, tiles: Tiles, poses: Poses, worlds: Worlds) -> Images:
        images = self.decoder(self.load(tiles, poses, worlds, shared=True)).images
        return images * (255 / SPAN) + 127.5

    def scene_map(self, state: State, scene: int) -> FieldMap:
        return FieldMap(self, state, scene)

    def usual_camera(self, state: State, scene: int) -> tuple[Lens, Size]:
        return self.controller.camera.lens(), self.config.image_size

    def keys(self, state: State, scene: int) -> Float[np.ndarray, "tile cell 3"]:
        return self.config.lattice.cells_of(state.tiles.contents(scene)[0])

    def drawing_parts(self) -> list[nn.Module]:
        return [self.decoder, self.fill, *filter(None, [self.recall])]

    def evidence(self, values: Float[Tensor, "tile cell channel"]) -> Float[Tensor, "tile cell"]:
        """Features can move either way; this only grows, so looking never raises the entropy."""
        return values[..., HIT] + values[..., FREE]

    def tie_gradients(self) -> None:
        self.fill.tie_gradients()

    def measures(self) -> dict[str, float]:
        return {"camera/field_of_view": self.controller.camera.field_of_view}

    def _cells_at(
        self, tiles: Tiles, poses: Poses, worlds: Worlds, points: Float[np.ndarray, "view a b 3"]
    ) -> Float[Tensor, "view a b channel"]:
        """The nearest cell to each point, which must be within its camera's reach."""
        lattice = self.config.lattice
        columns = np.floor(points[..., :2] / lattice.spacing).astype(np.int64)
        level = ((points[..., 2] - lattice.floor) / lattice.rise).round().astype(np.int64)
        around = lattice.tile_of(poses[:, :3, 3])[:, None] + lattice.neighbourhood
        low, side = around[:, 0, None, None], around[0, -1, 0] - around[0, 0, 0] + 1
        tile, cell = (columns // SIDE - low).clip(0, side - 1), columns % SIDE
        slots = tiles.find(worlds[:, None], around)
        slots = slots[np.arange(len(poses))[:, None, None], tile[..., 0] * side + tile[..., 1]]
        column = cell[..., 0] * SIDE + cell[..., 1]
        return tiles.take_cells(slots, column * lattice.levels + level.clip(0, lattice.levels - 1))

    def surroundings(self, tiles: Tiles, windows: Windows) -> Surroundings:
        lattice, count = self.config.lattice, len(windows.worlds)
        coordinates = windows.corners[:, None, None] + block(windows.shape)
        values = tiles.take(tiles.find(windows.worlds[:, None, None], coordinates))
        columns = values.view(count, -1, lattice.levels * values.shape[-1])
        totals = columns.sum(1).unflatten(1, (lattice.levels, -1))
        summary = (totals[..., :HIT] / (totals[..., HIT, None] + 1)).flatten(1)
        sky = normalise(totals.sum(1))[:, _SKY]
        by_tile = normalise(values).unflatten(3, (SIDE, SIDE, -1))
        cells = by_tile.transpose(2, 3).flatten(1, 2).flatten(2, 3)
        return Surroundings(
            Field(self.fill(cells, summary), lattice.corner_of(windows.corners)), summary, sky
        )
