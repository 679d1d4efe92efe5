"""Posed images: the one type that the simulator, files, importers and models share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int, UInt8

from scenemem import geometry

MAX_SIDE = 1024
"""Limit on an image's height and width."""
MAX_VIEWS = 100_000
"""Limit on one scene's views."""

Pixels = UInt8[np.ndarray, "view height width 3"]


@dataclass(frozen=True)
class Views:
    """RGB images of one scene, and their camera-to-world matrices."""

    images: Pixels
    poses: geometry.Poses

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, index: slice | np.ndarray) -> "Views":
        return Views(self.images[index], self.poses[index])

    def moved(self, motion: geometry.Poses) -> "Views":
        return Views(self.images, motion @ self.poses)

    def mirrored(self, about_x: float = 0.0) -> "Views":
        return Views(self.images[:, :, ::-1], geometry.mirror(self.poses, about_x))

    def check(self) -> None:
        shape = self.images.shape
        if self.images.dtype != np.uint8 or len(shape) != 4 or shape[3] != 3:
            raise ValueError(
                f"expected uint8 images (views, H, W, 3), got {self.images.dtype} {shape}"
            )
        if not 0 < min(shape[1:3]) <= max(shape[1:3]) <= MAX_SIDE:
            raise ValueError(f"images are {shape[1]}x{shape[2]}; sides must be 1 to {MAX_SIDE}")
        if self.poses.shape != (shape[0], 4, 4) or not shape[0]:
            raise ValueError(f"{shape[0]} images came with poses of shape {self.poses.shape}")
        geometry.check_rigid(self.poses)


def concatenate(parts: Sequence[Views]) -> Views:
    images, poses = [part.images for part in parts], [part.poses for part in parts]
    return Views(np.concatenate(images), np.concatenate(poses))


def spaced(total: int, count: int) -> Int[np.ndarray, " chosen"]:
    """Up to `count` of `total` indices, evenly spread, with the last among them."""
    return np.unique(np.linspace(total - 1, 0, count).round().astype(int))


class Trial(NamedTuple):
    """Views to write, and other views of the same scene to predict."""

    context: Views
    queries: Views

    def moved(self, motion: geometry.Poses) -> "Trial":
        return Trial(self.context.moved(motion), self.queries.moved(motion))


class Batch(NamedTuple):
    """One training step: views to write to some memories, and other views to ask of them."""

    context: Views
    written_to: Int[np.ndarray, " view"]
    queries: Views
    asked_of: Int[np.ndarray, " query"]
    repeats: float = 1.0
    """How many times each view is written."""

    def half(self, which: int) -> "Batch":
        """The first half of the memories, or the second, numbered anew."""
        size = (self.written_to.max() + 1) // 2
        written, asked = self.written_to // size == which, self.asked_of // size == which
        return Batch(
            self.context[written],
            self.written_to[written] % size,
            self.queries[asked],
            self.asked_of[asked] % size,
            self.repeats,
        )


def as_poses(poses: Any, eye_height: float) -> geometry.Poses:
    """Checked matrices from (..., 3) as x, y and yaw, or from (..., 4, 4)."""
    poses = np.asarray(poses)
    if poses.dtype.kind not in "fiu" or not (
        poses.shape[-2:] == (4, 4) or poses.shape[-1:] == (3,)
    ):
        raise ValueError(
            "expected poses (..., 3) as x, y, yaw or (..., 4, 4) as camera-to-world, "
            f"got {poses.dtype} {poses.shape}"
        )
    if poses.shape[-1] == 3:
        with np.errstate(invalid="ignore"):
            poses = geometry.ground_to_matrix(poses, eye_height)
    poses = poses.astype(np.float64)
    geometry.check_rigid(poses)
    return poses
