"""Poses from odometry, corrected against what the memory has seen."""

from typing import Any

import numpy as np
import torch

from scenemem import geometry
from scenemem.frames import Frames, as_poses
from scenemem.kept.album import Album
from scenemem.kept.view import resized, to_lens, to_rgba
from scenemem.memory.arrays import Array, host, like
from scenemem.odometry import USUAL_DRIFT, Drift, carried
from scenemem.queries.tracking.tracker import track
from scenemem.remember.scenes import Scenes


class Tracking(Scenes):
    def track(
        self,
        image: Any,
        guess: Array,
        intrinsics: Any = None,
        mask: Any = None,
        drift: Drift = USUAL_DRIFT,
    ) -> Array:
        """The pose of an image that is about to be written, in the form of `guess`, as float64.

        `guess` is the last tracked pose, moved on by odometry's latest step, and `drift` is how
        that errs. Where the image gives no evidence, the guess comes back.
        """
        given = host(guess)
        on_ground = given.shape[-1:] == (3,)
        with self.using() as inputs:
            albums, frames = (
                self._albums(),
                inputs.frames(host(image), given, intrinsics, None, mask),
            )
            if given.shape[: -1 if on_ground else -2] != self._scenes.shape:
                raise ValueError(f"track takes one pose for each scene, not shape {given.shape}")
            poses = given.astype(np.float64).reshape(len(frames), *given.shape[self._scenes.ndim :])
            for scene, album in enumerate(albums):
                if not len(album.kept):
                    continue
                before = frames.poses[scene]
                after = _tracked(album, frames[scene : scene + 1], drift, on_ground)
                if on_ground:
                    old, new = geometry.matrix_to_ground(
                        geometry.upright(album.up) @ [before, after]
                    )
                    poses[scene] += *(new - old)[:2], geometry.wrap(new[2] - old[2])
                else:
                    poses[scene] += self.model.upright.T @ (after - before)
        return like(guess, torch.from_numpy(poses.reshape(given.shape)))


def _tracked(album: Album, frame: Frames, drift: Drift, on_ground: bool) -> geometry.Poses:
    newest = album.kept.newest
    image = to_rgba(frame.images[0], None if frame.mask is None else frame.mask[0])
    lens = newest.lens if frame.intrinsics is None else to_lens(frame.intrinsics[0], frame.size)
    return track(
        album, resized(image, newest.image.shape[:2]), lens, frame.poses[0], drift, on_ground
    )


class Reckoner:
    """Follows a walk, or one for each scene of a batch: odometry's poses in, tracked poses out.

    Write each image at the pose that comes back, before the next call.
    """

    def __init__(self, memory: Tracking, drift: Drift = USUAL_DRIFT) -> None:
        self.memory, self.drift = memory, drift
        self._last: list[tuple[np.ndarray, np.ndarray] | None] = [None] * (memory.batch or 1)
        """Each scene's tracked pose, and odometry's."""

    def __call__(
        self,
        image: Any,
        odometry: Array,
        intrinsics: Any = None,
        mask: Any = None,
        scenes: Any = None,
    ) -> Array:
        """With `scenes`, a boolean mask, the other arguments hold only those of the batch."""
        memory, given = self.memory if scenes is None else self.memory[scenes], host(odometry)
        as_poses(given, 0.0)
        numbers = np.arange(len(self._last))[slice(None) if scenes is None else host(scenes)]
        now = np.array(given if memory.batch else given[None], np.float64)
        lasts = [self._last[scene] for scene in numbers]
        if len(now) != len(lasts) or any(last and last[0].shape != now[0].shape for last in lasts):
            raise ValueError(f"expected one pose a scene, always in one form; got {given.shape}")
        guess = [
            carried(last[0], last[1], pose) if last else pose
            for last, pose in zip(lasts, now, strict=True)
        ]
        tracked = memory.track(image, np.reshape(guess, given.shape), intrinsics, mask, self.drift)
        for scene, *last in zip(numbers, tracked.reshape(now.shape).copy(), now, strict=True):
            self._last[scene] = last[0], last[1]
        return like(odometry, torch.from_numpy(tracked))

    def reset(self, mask: Any = None) -> None:
        """Begin new walks: everywhere, or where the boolean `mask` is true. The memory stays."""
        for scene in np.arange(len(self._last))[
            slice(None) if mask is None else host(mask).ravel()
        ]:
            self._last[scene] = None
