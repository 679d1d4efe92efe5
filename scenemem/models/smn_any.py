"""`smn-any`: depth from parallax and renders by recall, so that it needs no training in a place."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from torch import Tensor

from scenemem import geometry
from scenemem.frames import Cameras, Frames, as_intrinsics
from scenemem.geometry import GroundPoses, Poses
from scenemem.kept.detail import enlarged
from scenemem.kept.evidence import Gathered, gather
from scenemem.kept.matches import Matches
from scenemem.kept.place import Measure, Place
from scenemem.kept.places import Places
from scenemem.kept.view import (
    Lens,
    Plane,
    Size,
    View,
    halved,
    resized,
    sensed_nearness,
    to_kept_features,
    to_lens,
    to_rgba,
    working_size,
)
from scenemem.kept.warps import FAR
from scenemem.memory.protocols import Code, Rendered, Sight
from scenemem.models.batching import live_warps, stacked
from scenemem.models.config import ModelConfig
from scenemem.models.model import MemoryModel, Prediction
from scenemem.models.parallax import Parallax
from scenemem.models.pixels import SPAN, to_bytes
from scenemem.models.recall import Recall
from scenemem.queries.voxel_map import VoxelMap

_SIZE_WHEN_EMPTY = 120, 160
_SKY = 0.012  # Nearness, in units of the scale, below which a render's pixel is sky.


class Query(NamedTuple):
    place: Place
    pose: Poses
    lens: Lens
    size: Size


class AnySmn(MemoryModel):
    """Its networks run on the model's device; kept views, cells and kernels stay on the host."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        if config.recall is None:
            raise ValueError("smn-any renders by recall, so that cannot be off")
        self.parallax, self.recall = Parallax(config.parallax), Recall(config.recall)

    def new_state(self, scenes: int = 1, fade: float = 0.0, views: int | None = None) -> Places:
        return Places(scenes, fade, views)

    def observe(self, state: Places, frames: Frames, measure: Measure | None = None) -> None:
        images = to_bytes(frames.images)
        for index, scene in enumerate(frames.cameras.scenes.tolist()):
            place, original = (
                state[scene],
                to_rgba(images[index], None if frames.mask is None else frames.mask[index]),
            )
            size = place.kept[0].image.shape[:2] if len(place.kept) else working_size(frames.size)
            if frames.intrinsics is None:
                lens, calibrated = place.usual_lens(frames.size)
            else:
                lens, calibrated = to_lens(frames.intrinsics[index], frames.size), True
            unmeasured = np.zeros((2, *halved(size)), np.float32)
            view = View(frames.poses[index].copy(), lens, resized(original, size), *unmeasured)
            view.calibrated, view.original = calibrated, None if size == frames.size else original
            if frames.depth is not None:
                view.sensed = sensed_nearness(
                    np.where(original[..., 3], frames.depth[index], 0), halved(size)
                )
            if frames.features is not None:
                view.features = to_kept_features(frames.features[index], size)
            place.write(view, measure or self.measure)

    @torch.no_grad()
    def measure(self, matches: Matches, view: View, scale: float) -> tuple[Plane, Plane]:
        with torch.autocast(self.device.type, enabled=False):
            depth = self.parallax(stacked([matches], self.device))
        return depth.nearness()[0].cpu().numpy(), depth.confidence[0].sigmoid().cpu().numpy()

    def gather(self, query: Query) -> Gathered:
        place = query.place
        return gather(
            place.kept,
            query.pose,
            query.lens,
            working_size(query.size),
            place.scale,
            self.recall.counts,
        )

    def predict(
        self, state: Places, cameras: Cameras, generator: torch.Generator | None = None
    ) -> Prediction:
        """Images past the working size are scaled up smoothly; only `render` adds their detail."""
        images = []
        for index, query in enumerate(self.queries(state, cameras)):
            if not len(query.place.kept):
                images.append(torch.full((1, 3, *query.size), 0.5, device=self.device))
                continue
            gathered = self.gather(query)
            evidence = stacked([gathered.evidence], self.device)
            if cameras.live is not None:
                evidence = evidence._replace(
                    warps=self.tensor(live_warps(gathered, cameras.live[index], query.lens))[None]
                )
            images.append(F.interpolate(self.recall(evidence).images, query.size, mode="bilinear"))
        return Prediction(SPAN * (torch.cat(images) - 0.5))

    def render(self, state: Places, cameras: Cameras, generator: object = None) -> Rendered:
        return self.tensors([self._draw(query)[0] for query in self.queries(state, cameras)])

    def look(self, state: Places, cameras: Cameras) -> Sight:
        queries = self.queries(state, cameras)
        images, nearness, confidence = zip(*map(self._draw, queries), strict=True)
        size = queries[0].size
        sky = np.stack([resized((each == 0).astype("f4"), size) > 0.5 for each in nearness])
        depth = 1 / np.stack([resized(each, size) for each in nearness]).clip(1e-30)
        depth[sky] = np.inf
        return Sight(
            self.tensors(images),
            self.tensors(depth),
            self.tensors([resized(each, size) for each in confidence]),
        )

    def code(self, state: Places, cameras: Cameras) -> Code:
        pairs = zip(cameras.scenes.tolist(), cameras.poses, strict=True)
        return self.tensors([VoxelMap(state[scene]).around(pose) for scene, pose in pairs])

    def scene_map(self, state: Places, scene: int) -> VoxelMap:
        return VoxelMap(state[scene])

    def usual_camera(self, state: Places, scene: int) -> tuple[Lens, Size]:
        (query,) = self.queries(state, Cameras(np.eye(4)[None], np.array([scene])))
        return query.lens, working_size(query.size)

    def keys(self, state: Places, scene: int) -> Float[np.ndarray, "tile cell 3"]:
        return state[scene].voxels.contents()[0]

    def stand(self, state: Places, ground: GroundPoses, scenes: Int[np.ndarray, " view"]) -> Poses:
        """Level, at the height of the cameras that have been near."""
        poses = geometry.ground_to_matrix(ground, self.eye_height.item())
        for scene in np.unique(scenes).tolist():
            if state[scene].written:
                poses[scenes == scene] = VoxelMap(state[scene]).standing(ground[scenes == scene])
        return poses

    def meaning(self) -> tuple[list[Tensor], list[float]]:
        """Views and cells hold plain colours and depths, so any weights of this kind read them."""
        return [], []

    def queries(self, state: Places, cameras: Cameras) -> list[Query]:
        """What is not stated is as in each scene's last frame."""
        queries = []
        for index, scene in enumerate(cameras.scenes.tolist()):
            place = state[scene]
            size = cameras.size or (place.camera[1] if place.camera else _SIZE_WHEN_EMPTY)
            if cameras.intrinsics is None:
                lens = place.usual_lens(place.camera[1] if place.camera else size)[0]
            else:
                lens = to_lens(as_intrinsics(cameras.intrinsics[index], (), size)[0], size)
            queries.append(Query(place, cameras.poses[index], lens, size))
        # An empty scene of a batch has no size of its own.
        sizes = {query.size for query in queries if query.place.camera} or {queries[0].size}
        if len(sizes) > 1:
            raise ValueError("these scenes have images of several sizes; give a size")
        return [query._replace(size=size) for size in sizes for query in queries]

    def tensors(self, arrays: object) -> Tensor:
        return torch.from_numpy(np.asarray(arrays)).to(self.device)

    def _draw(self, query: Query) -> tuple[np.ndarray, Plane, Plane]:
        """The image at the query's size; its nearness and confidence at half the working size."""
        if not len(query.place.kept):
            nothing = np.zeros((2, 2), np.float32)
            return np.full((*query.size, 3), 128, np.uint8), nothing, nothing
        gathered = self.gather(query)
        recalled = self.recall(stacked([gathered.evidence], self.device))
        image = to_bytes(recalled.images.permute(0, 2, 3, 1))[0]
        parts = *recalled[1:4], recalled.focused.level[:, 0], recalled.focused.shifts
        level, confidence, shares, focused, shifts = (part[0].cpu().numpy() for part in parts)
        image = enlarged(
            image, query.size, gathered, np.exp(focused) - np.float32(FAR), shares, shifts
        )
        # Where sure views agree, as with a sensor's depth, the networks have nothing to add.
        agreed = (gathered.evidence.hints[0] * gathered.evidence.hints[1]) ** 8
        nearness = agreed * gathered.evidence.nearness + (1 - agreed) * (np.exp(level) - FAR)
        # Until the scale is known, no depth can be right.
        confidence = (1 if query.place.settled else 0.1) / (1 + np.exp(-confidence.clip(-30, 30)))
        return image, (nearness > _SKY) * nearness / np.float32(gathered.scale), confidence
