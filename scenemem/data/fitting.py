"""Datasets as the models of one fixed camera need them: small, centred and with square pixels."""

from typing import Any

import numpy as np

from scenemem import files
from scenemem.data import lens
from scenemem.data.lens import Lens
from scenemem.data.store import SceneFile
from scenemem.frames import Frames, concatenate

_REMEMBERED_BYTES = 2**29


class FittedFile(SceneFile):
    """Reads views that were imported as taken through the widest pinhole that all of them fill."""

    def __init__(self, path: files.PathLike) -> None:
        super().__init__(path)
        self._taken_size, self.image_size = self.image_size, lens.training_size(self.image_size)
        self._nominal = Lens.centred(self._taken_size, self._taken_size[1])
        lenses = [self._nominal]
        if "intrinsics" in self.parts:
            rows = self._rows("intrinsics", np.arange(self.view_counts.sum()))
            lenses = list(map(self._lens, np.unique(rows, axis=0)))
        pinholes = (lens.centred_pinhole(each, self.image_size) for each in lenses)
        self._pinhole = max(pinholes, key=lambda pinhole: pinhole.fx)
        self._suits = lenses == [self._pinhole]
        self._remembered: dict[tuple[int, int], Frames] = {}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_remembered": {}}

    def read(self, scene: int, views: np.ndarray | None = None) -> Frames:
        if self._suits or not 0 <= scene < len(self):
            return super().read(scene, views)
        chosen = range(self.view_counts[scene]) if views is None else views.tolist()
        return concatenate([self._view(scene, view) for view in chosen])

    def _view(self, scene: int, view: int) -> Frames:
        if (scene, view) in self._remembered:
            return self._remembered[scene, view]
        taken = super().read(scene, np.array([view]))
        own = self._nominal if taken.intrinsics is None else self._lens(taken.intrinsics[0])

        def redrawn(part: np.ndarray, blend: bool = False) -> np.ndarray:
            return lens.redraw(part[0], own, self._pinhole, blend)[None]

        fitted = Frames(
            redrawn(taken.images, blend=True),
            taken.poses,
            None if taken.intrinsics is None else np.array([self._pinhole.intrinsics]),
            None if taken.depth is None else redrawn(taken.depth),
            None if taken.mask is None else redrawn(taken.mask.view(np.uint8)).view(bool),
        )
        if 3 * fitted.images.nbytes * len(self._remembered) < _REMEMBERED_BYTES:
            self._remembered[scene, view] = fitted
        return fitted

    def _lens(self, intrinsics: np.ndarray) -> Lens:
        return Lens(*self._taken_size[::-1], *intrinsics.tolist())


def open_fitted(path: files.PathLike) -> SceneFile:
    """Files that were made at a size that models take are read as they are."""
    file = SceneFile(path)
    return FittedFile(path) if file.as_taken else file
