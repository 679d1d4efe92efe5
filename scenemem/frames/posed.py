"""Images with their cameras, and whatever else a sensor gave."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Int, UInt8

from scenemem import geometry
from scenemem.frames.cameras import Cameras, Intrinsics, as_intrinsics
from scenemem.frames.features import Features

MAX_SIDE = 1024
"""Limit on an image's height and width."""
MAX_VIEWS = 100_000
"""Limit on one scene's views."""

type Pixels = UInt8[np.ndarray, "view height width 3"]
type Depth = Float[np.ndarray, "view height width"]
type Mask = Bool[np.ndarray, "view height width"]


@dataclass(frozen=True)
class Frames:
    """RGB images and their camera-to-world matrices. Every part has a row for each view."""

    images: Pixels
    """Models also take a tensor of this shape: uint8, or floats from 0 to 1."""
    poses: geometry.Poses
    intrinsics: Intrinsics | None = None
    depth: Depth | None = None
    """Along the optical axis, in the poses' unit; 0 where unknown, and infinite in the sky."""
    mask: Mask | None = None
    """True where a pixel shows the scene, false on an overlay."""
    scenes: Int[np.ndarray, " view"] | None = None
    """Which of a batch of memories each view is for; the first by default."""
    features: Features | None = None

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, index: slice | np.ndarray) -> "Frames":
        parts: list[Any] = [None if part is None else part[index] for part in vars(self).values()]
        return Frames(*parts)

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.images.shape[1], self.images.shape[2]

    @property
    def scene_count(self) -> int:
        return 1 if self.scenes is None else int(self.scenes.max()) + 1

    @property
    def cameras(self) -> Cameras:
        scenes = np.zeros(len(self), np.int64) if self.scenes is None else self.scenes
        return Cameras(self.poses, scenes, self.intrinsics, self.size)

    def bare(self) -> "Frames":
        """Images and poses alone."""
        return Frames(self.images, self.poses, scenes=self.scenes)

    def moved(self, motion: geometry.Poses) -> "Frames":
        return replace(self, poses=motion @ self.poses)

    def mirrored(self, about_x: float = 0.0) -> "Frames":
        images, depth, mask = (
            None if part is None else part[:, :, ::-1]
            for part in (self.images, self.depth, self.mask)
        )
        assert images is not None
        intrinsics = self.intrinsics
        if intrinsics is not None:
            intrinsics = intrinsics * (1, 1, -1, 1) + (0, 0, self.size[1], 0)
        poses = geometry.mirror(self.poses, about_x)
        return Frames(images, poses, intrinsics, depth, mask, self.scenes)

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
        expected = {"intrinsics": (shape[0], 4), "depth": shape[:3], "mask": shape[:3]}
        for name, wanted in expected.items():
            if (part := getattr(self, name)) is not None and np.shape(part) != wanted:
                raise ValueError(f"expected {name} of shape {wanted}, got {np.shape(part)}")
        if self.intrinsics is not None:
            as_intrinsics(self.intrinsics, shape[:1], self.size)
        if self.depth is not None:
            as_depth(self.depth, shape[:1], self.size)
        if self.mask is not None:
            as_mask(self.mask, shape[:1], self.size)


def as_depth(depth: Any, views: tuple[int, ...], size: tuple[int, ...]) -> Depth:
    """Checked float32 depth. NaN, which many sensors give for unknown, becomes 0."""
    given, shape = np.asarray(depth), (*views, *size)
    if given.shape not in (shape, (*shape, 1)):
        raise ValueError(f"expected depth of shape {shape}, as the images; got {given.shape}")
    if given.dtype.kind != "f":
        raise ValueError(
            f"depth must be floats in the poses' unit, not {given.dtype}; "
            "for millimetres and poses in metres, pass depth / 1000"
        )
    if (given < 0).any():
        raise ValueError("depth is negative; it runs forward from the camera, with 0 for unknown")
    return np.fmax(given, 0, dtype=np.float32).reshape(-1, *size)


def as_mask(mask: Any, views: tuple[int, ...], size: tuple[int, ...]) -> Mask:
    """A checked mask for each view, from one for all of them or one each."""
    given, shape = np.asarray(mask), (*views, *size)
    if given.dtype != bool or given.shape not in (size, shape):
        raise ValueError(
            f"expected a boolean mask of shape {size}, or one for each view, that is true where "
            f"the image shows the scene; got {given.dtype} {given.shape}"
        )
    if not given.any((-2, -1)).all():
        raise ValueError("a mask leaves nothing of its image; it must be true where the scene is")
    return np.broadcast_to(given, shape).reshape(-1, *size)


def concatenate(parts: Sequence[Frames]) -> Frames:
    joined: dict[str, Any] = {}
    for name in vars(parts[0]):
        given = [getattr(part, name) for part in parts if getattr(part, name) is not None]
        if 0 < len(given) < len(parts):
            raise ValueError(f"some frames have {name} and others do not")
        joined[name] = np.concatenate(given) if given else None
    return Frames(**joined)


def spaced(total: int, count: int) -> Int[np.ndarray, " chosen"]:
    """Up to `count` of `total` indices, evenly spread, with the last among them."""
    return np.unique(np.linspace(total - 1, 0, count).round().astype(int))
