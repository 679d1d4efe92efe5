"""Frames to write, paired with other frames to predict."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from scenemem import geometry
from scenemem.frames.posed import Frames, concatenate


class Trial(NamedTuple):
    """Views to write, and other views of the same scenes to predict."""

    context: Frames
    target: Frames

    def moved(self, motion: geometry.Poses) -> "Trial":
        return Trial(self.context.moved(motion), self.target.moved(motion))

    def of_scenes(self, start: int, stop: int) -> "Trial":
        """Some scenes of a batch, numbered from 0."""

        def picked(frames: Frames) -> Frames:
            scenes = frames.cameras.scenes
            return replace(frames, scenes=scenes - start)[(scenes >= start) & (scenes < stop)]

        return Trial(picked(self.context), picked(self.target))


def side_by_side(trials: Sequence[Trial]) -> Trial:
    """A batch in which each trial is a scene."""

    def joined(parts: Sequence[Frames]) -> Frames:
        scenes = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        return replace(concatenate(parts), scenes=scenes)

    return Trial(*map(joined, zip(*trials, strict=True)))


def nearest_poses(
    known: geometry.Poses, asked: geometry.Poses, radian: float
) -> Int[np.ndarray, " asked"]:
    """For each of `asked`, the nearest of `known`, where a turn of a radian counts as `radian`."""
    from scipy.spatial import KDTree  # The simulator imports this package, and needs no SciPy.

    def points(poses: geometry.Poses) -> Float[np.ndarray, "view 6"]:
        return np.hstack([poses[:, :3, 3] / radian, poses[:, :3, 2]])

    return KDTree(points(known)).query(points(asked))[1]
