"""Batches of plain tensors, from a user's own DataLoader."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from scenemem.data.sets import QUERIES
from scenemem.frames import Frames, Trial, as_depth, as_intrinsics, as_mask, as_poses
from scenemem.memory.arrays import host
from scenemem.models.model import MemoryModel

_FORMS = (
    'a batch is (images, poses), a dict with "images" and "poses", '
    'or a dict with one of those under "context" and another under "target"'
)


def as_trial(batch: Any, model: MemoryModel) -> Trial:
    """Without a "target", each scene's last views are predicted from those before them."""
    if isinstance(batch, Trial):
        return batch
    if isinstance(batch, Mapping) and batch.keys() >= {"context", "target"}:
        context, target = (_as_frames(batch[part], model) for part in Trial._fields)
        if context.scene_count != target.scene_count:
            raise ValueError("the context and the target must have as many scenes as each other")
        return Trial(context, target)
    frames = _as_frames(batch, model)
    views = len(frames) // frames.scene_count
    if views < 2:
        raise ValueError("each scene in a batch needs two views: one to write and one to predict")
    asked = np.arange(len(frames)) % views >= views - min(QUERIES, views // 2)
    return Trial(frames[~asked], frames[asked])


def _as_frames(given: Any, model: MemoryModel) -> Frames:
    if isinstance(given, Sequence) and len(given) == 2:
        given = dict(zip(("images", "poses"), given, strict=True))
    if not (isinstance(given, Mapping) and given.keys() >= {"images", "poses"}):
        raise ValueError(f"{_FORMS}; got {type(given).__name__}")
    images, poses = _as_images(given["images"]), host(given["poses"])
    # As in a memory, x, y and yaw lie on the model's ground.
    back = model.upright.T if poses.shape[-1:] == (3,) else np.eye(4)
    poses = back @ as_poses(poses, model.eye_height.item())
    views, size = tuple(images.shape[:2]), tuple(images.shape[2:4])
    if poses.shape[:-2] != views:
        raise ValueError(f"images for {views} scenes and views, but poses for {poses.shape[:-2]}")
    readers = {"intrinsics": as_intrinsics, "depth": as_depth, "mask": as_mask}
    extras = {
        name: read(host(given[name]), views, size)
        for name, read in readers.items()
        if name in given
    }
    scenes = np.repeat(np.arange(views[0]), views[1])
    return Frames(images.flatten(0, 1), poses.reshape(-1, 4, 4), scenes=scenes, **extras)


def _as_images(given: Any) -> Any:
    images = torch.as_tensor(given)
    if images.ndim != 5 or 3 not in (images.shape[2], images.shape[4]) or not images.numel():
        raise ValueError(
            "expected images (scenes, views, H, W, 3) or (scenes, views, 3, H, W), "
            f"got {tuple(images.shape)}"
        )
    # Resampling with a sharp filter overshoots a little.
    in_range = images.is_floating_point() and images.min() > -0.25 and images.max() < 1.25
    if images.dtype != torch.uint8 and not in_range:
        raise ValueError(
            f"images must be uint8, or floats from 0 to 1; got {images.dtype} "
            f"from {images.min():.3g} to {images.max():.3g}"
        )
    return images if images.shape[4] == 3 else images.movedim(2, 4)
