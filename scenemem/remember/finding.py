"""The question of where a thing is."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from scenemem import geometry
from scenemem.frames import MAX_SIDE
from scenemem.memory.arrays import Array, as_points, host, like
from scenemem.memory.inputs import is_whole
from scenemem.queries.finding.examples import Example, example_of
from scenemem.queries.finding.search import Found, Region, search
from scenemem.remember.scenes import Scenes

MAX_THINGS = 1000


class Finding(Scenes):
    def find(
        self,
        example: Array,
        count: int = 5,
        near: Any = None,
        radius: float | None = None,
        mask: Any = None,
    ) -> Found:
        """Up to `count` things like `example`, best first. A score of 0.5 or more means found.

        `example` is a picture with the thing in its middle and background all around, or with a
        `mask` that is true on the thing; or it is a vector of the features that were written.
        `near`, a ground point or a point in space, keeps the search within `radius` of it.
        A batch gives `count` rows for each scene, with NaN and a score of 0 in those left over.
        """
        if not is_whole(count, 1, MAX_THINGS):
            raise ValueError(f"count must be a whole number from 1 to {MAX_THINGS}, not {count!r}")
        with self.using():
            albums, regions = self._albums(), self._regions(near, radius)
            examples = self._examples(host(example), None if mask is None else host(mask))
            found = [
                search(album, wanted, count, region)
                for album, wanted, region in zip(albums, examples, regions, strict=True)
            ]
        places, scores = np.full((len(found), count, 3), np.nan), np.zeros((len(found), count))
        for scene, each in enumerate(found):
            places[scene, : len(each.places)] = each.places @ self.model.upright[:3, :3]
            scores[scene, : len(each.scores)] = each.scores
        rows = slice(None) if self.batch else (0, slice(len(found[0].scores)))
        return Found(*(like(example, torch.from_numpy(part[rows])) for part in (places, scores)))

    def _examples(self, given: np.ndarray, mask: np.ndarray | None) -> list[Example]:
        scenes = self._scenes.shape
        own = given.shape[len(scenes) :]
        is_picture = given.dtype == np.uint8 and len(own) == 3 and own[2] == 3
        is_vector = given.dtype.kind in "fb" and len(own) == 1
        if given.shape[: len(scenes)] != scenes or not (is_picture or is_vector):
            each = f", for each of {self.batch} scenes" if scenes else ""
            raise ValueError(
                f"expected a uint8 RGB picture (H, W, 3) or a vector of floats{each}; "
                f"got {given.dtype} {given.shape}"
            )
        rows = given.reshape(self._scenes.size, *own)
        if is_vector:
            self._check_vectors(rows)
        elif not 0 < min(own) <= max(own) <= MAX_SIDE:
            raise ValueError(f"the picture is {own[0]}x{own[1]}; sides must be 1 to {MAX_SIDE}")
        if mask is None:
            return [example_of(row, None) for row in rows]
        fits = is_picture and mask.dtype == bool and mask.shape == given.shape[:-1]
        if not (fits and mask.any((-2, -1)).all()):
            raise ValueError("a mask goes with a picture: booleans of its size, true on the thing")
        return list(map(example_of, rows, mask.reshape(rows.shape[:-1]), strict=True))

    def _check_vectors(self, vectors: np.ndarray) -> None:
        if not (np.isfinite(vectors).all() and vectors.any(1).all()):
            raise ValueError("a vector to find must be finite, and not all zero")
        written = [album.kept for album in self._albums() if len(album.kept)]
        if written and not any(kept.channels for kept in written):
            raise ValueError("no features were written, so give a picture of the thing")
        self._check_channels([vectors.shape[1]] * len(vectors))

    def _check_channels(self, channels: Sequence[int]) -> None:
        """A scene's features all have one width. 0 stands for none."""
        for album, given in zip(self._albums(), channels, strict=True):
            if given and album.kept.channels not in (0, given):
                raise ValueError(
                    f"this memory's features have {album.kept.channels} channels, not {given}"
                )

    def _regions(self, near: Any, radius: float | None) -> Sequence[Region | None]:
        if near is None and radius is None:
            return [None] * self._scenes.size
        if near is None or radius is None or not 0 < radius < np.inf:
            raise ValueError("near and radius go together, and the radius must be over 0")
        centres = as_points(host(near))
        if centres.shape[:-1] != self._scenes.shape:
            raise ValueError(f"near takes one point for each scene, not shape {centres.shape}")
        on_ground = centres.shape[-1] == 2
        return [
            Region(
                centre, radius, geometry.upright(album.up) if on_ground else self.model.upright.T
            )
            for centre, album in zip(np.atleast_2d(centres), self._albums(), strict=True)
        ]
