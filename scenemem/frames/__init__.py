"""Posed images and cameras: the values that the simulator, files, models and agents share."""

from scenemem.frames.cameras import Cameras, Intrinsics, as_intrinsics, as_poses
from scenemem.frames.posed import (
    MAX_SIDE,
    MAX_VIEWS,
    Frames,
    Pixels,
    as_depth,
    as_mask,
    concatenate,
    spaced,
)
from scenemem.frames.trials import Trial, nearest_poses, side_by_side

__all__ = [
    "MAX_SIDE",
    "MAX_VIEWS",
    "Cameras",
    "Frames",
    "Intrinsics",
    "Pixels",
    "Trial",
    "as_depth",
    "as_intrinsics",
    "as_mask",
    "as_poses",
    "concatenate",
    "nearest_poses",
    "side_by_side",
    "spaced",
]
