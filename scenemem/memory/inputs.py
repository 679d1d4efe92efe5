"""From what users pass to checked, flat cameras and frames in the model's frame."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from scenemem import geometry
from scenemem.frames import MAX_SIDE, Cameras, Frames, as_depth, as_intrinsics, as_mask, as_poses
from scenemem.frames.features import as_features
from scenemem.memory.arrays import host
from scenemem.memory.protocols import Remembering
from scenemem.memory.state import State


def is_whole(number: Any, low: int, high: int) -> bool:
    return isinstance(number, int | np.integer) and bool(low <= number <= high)


@dataclass(frozen=True)
class Inputs:
    model: Remembering
    state: State
    scenes: Int[np.ndarray, "*scene"]

    def cameras(
        self, poses: Any, intrinsics: Any = None, size: Any = None
    ) -> tuple[Cameras, tuple[int, ...]]:
        """Also the leading shape that the poses came in."""
        cameras, shape = self._placed(poses)
        if size is not None:
            if np.shape(size) != (2,) or not all(is_whole(side, 1, MAX_SIDE) for side in size):
                raise ValueError(f"size must be a height and a width up to {MAX_SIDE}, not {size}")
            size = int(size[0]), int(size[1])
        if intrinsics is not None:
            intrinsics = as_intrinsics(host(intrinsics), shape, size)
        cameras = replace(cameras, intrinsics=intrinsics, size=size)
        self.model.check_cameras(cameras)
        return cameras, shape

    def live_cameras(self, poses: Any, *lens: Any) -> tuple[Cameras, tuple[int, ...]]:
        """Cameras that pass gradients on to `poses`, if those are a tensor that wants them."""
        cameras, shape = self.cameras(poses, *lens)
        if not (isinstance(poses, Tensor) and poses.requires_grad and torch.is_grad_enabled()):
            return cameras, shape
        given = poses.double().cpu()
        if given.shape[-1] == 4:
            live = torch.from_numpy(self.model.upright) @ given.reshape(-1, 4, 4)
        else:
            live = self._standing(cameras, given.reshape(-1, 3))
        return replace(cameras, live=live), shape

    def frames(
        self,
        images: Any,
        poses: Any,
        intrinsics: Any = None,
        depth: Any = None,
        mask: Any = None,
        features: Any = None,
    ) -> Frames:
        """`images` are a uint8 array, or a tensor whose values the caller has checked."""
        cameras, shape = self._placed(poses)
        frames = _joined(images, cameras, shape, intrinsics, depth, mask)
        self.model.check_frames(frames)
        if features is None:
            return frames
        return replace(frames, features=as_features(host(features), shape))

    def walk(self, images: Any, odometry: Any, intrinsics: Any, mask: Any) -> Frames:
        """Frames whose poses say only how they lie to one another."""
        matrices = as_poses(np.zeros(3) if odometry is None else host(odometry), 0.0)
        shape, matrices = matrices.shape[:-2], matrices.reshape(-1, 4, 4)
        cameras = Cameras(matrices, np.full(len(matrices), self.scenes))
        frames = _joined(images, cameras, shape, intrinsics, None, mask)
        self.model.check_frames(frames[:0])  # The model's limits on poses do not apply.
        return frames

    def _placed(self, poses: Any) -> tuple[Cameras, tuple[int, ...]]:
        given = host(poses)
        matrices = as_poses(given, 0.0)
        shape, matrices = matrices.shape[:-2], matrices.reshape(-1, 4, 4)
        if self.scenes.ndim and shape[:1] != self.scenes.shape:
            raise ValueError(
                f"this memory holds {len(self.scenes)} scenes, so the first axis of poses must "
                f"have that length; got shape {given.shape}"
            )
        scenes = np.repeat(self.scenes, len(matrices) // self.scenes.size)
        if given.shape[-1] == 4:
            return Cameras(self.model.upright @ matrices, scenes), shape
        return Cameras(self.model.stand(self.state, given.reshape(-1, 3), scenes), scenes), shape

    def _standing(
        self, cameras: Cameras, ground: Float[Tensor, "view 3"]
    ) -> Float[Tensor, "view 4 4"]:
        """The level cameras, with their slopes in x, y and yaw."""
        poses, change = torch.from_numpy(cameras.poses), ground - ground.detach()
        facing_x = geometry.ground_to_matrix(host(ground) * (0, 0, 1), 0.0)
        to_model = poses @ torch.from_numpy(facing_x).mT  # From level axes at the camera.
        twist = poses.new_zeros(poses.shape)
        twist[:, :2, 3], twist[:, 1, 0], twist[:, 0, 1] = change[:, :2], change[:, 2], -change[:, 2]
        return poses + to_model @ twist @ torch.from_numpy(facing_x)


def _joined(
    images: Any, cameras: Cameras, shape: tuple[int, ...], intrinsics: Any, depth: Any, mask: Any
) -> Frames:
    size, is_bytes = tuple(images.shape[-3:-1]), isinstance(images, Tensor) or images.dtype == "u1"
    if not is_bytes or len(size) < 2 or tuple(images.shape) != (*shape, *size, 3):
        wanted = ", ".join(map(str, (*shape, "H", "W", 3)))
        raise ValueError(
            f"expected uint8 RGB images of shape ({wanted}) for these poses, "
            f"got {images.dtype} {tuple(images.shape)}"
        )
    if not 0 < min(size) <= max(size) <= MAX_SIDE:
        raise ValueError(f"images are {size[0]}x{size[1]}; sides must be 1 to {MAX_SIDE}")
    return Frames(
        images.reshape(-1, *size, 3),
        cameras.poses,
        None if intrinsics is None else as_intrinsics(host(intrinsics), shape, size),
        None if depth is None else as_depth(host(depth), shape, size),
        None if mask is None else as_mask(host(mask), shape, size),
        cameras.scenes,
    )
