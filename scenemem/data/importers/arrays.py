"""Scenes that are already in memory."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from scenemem.data.importers.capture import Capture
from scenemem.data.importers.options import ImportOptions
from scenemem.data.importers.pictures import DepthMap
from scenemem.data.lens import Lens
from scenemem.frames import as_depth, as_intrinsics, as_mask, as_poses

type Parts = tuple[Any, Any, Any, Any, Any]


def scenes(images: Any, poses: Any, intrinsics: Any, depth: Any, mask: Any) -> Iterator[Parts]:
    """Each scene's share. One camera, or one mask, may stand for all scenes."""
    count = len(images)
    if count != len(poses) or not count:
        raise ValueError(f"got {count} images or scenes of them, and {len(poses)} of poses")
    if np.ndim(images[0]) != 4:
        return iter([(images, poses, intrinsics, depth, mask)])
    if intrinsics is None or np.shape(intrinsics[0]) in ((), (3,)):
        intrinsics = [intrinsics] * count
    if mask is None or np.ndim(mask[0]) == 1:
        mask = [mask] * count
    if depth is None:
        depth = [None] * count
    if {len(intrinsics), len(depth), len(mask)} != {count}:
        raise ValueError(
            f"intrinsics, depth and mask must have an entry for each of {count} scenes"
        )
    return zip(images, poses, intrinsics, depth, mask, strict=True)


def capture(
    images: Any, poses: Any, intrinsics: Any, depth: Any, mask: Any, options: ImportOptions
) -> Capture:
    images, poses = np.asarray(images), np.array(np.asarray(poses), np.float64)
    if images.ndim != 4:
        raise ValueError(
            f"expected uint8 images (views, H, W, 3), got {images.dtype} {images.shape}"
        )
    if poses.shape[1:] == (3,):
        poses[:, 2] = options.radians(poses[:, 2])
    views, size = images.shape[:1], images.shape[1:3]
    result = Capture(images, as_poses(poses, options.eye_height))
    if intrinsics is not None:
        rows = as_intrinsics(intrinsics, views, size).tolist()
        result = result._replace(lenses=[Lens(size[1], size[0], *row) for row in rows])
    if depth is not None:
        result = result._replace(depth=list(map(DepthMap, as_depth(depth, views, size))))
    if mask is not None:
        result = result._replace(masks=list(as_mask(mask, views, size)))
    return result
