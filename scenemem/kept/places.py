"""The state of `smn-any`: a `Place` for each scene, with the cells of all in one store."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from scenemem.frames import Frames
from scenemem.kept.album import Album
from scenemem.kept.packing import pack_views, unpack_views
from scenemem.kept.place import Place
from scenemem.kept.view import View, halved, resized
from scenemem.kept.voxels import new_blocks
from scenemem.memory.state import State


class Places(State):
    def __init__(self, scenes: int, fade: float, budget: int | None) -> None:
        super().__init__(new_blocks(scenes, fade))
        self._budget = budget
        self._places: dict[int, Place] = {}

    def __getitem__(self, scene: int) -> Place:
        if scene not in self._places:
            self._places[scene] = Place(self.tiles, int(scene), self._budget)
        return self._places[scene]

    def album(self, scene: int) -> Album:
        place = self[scene]
        given = place.camera is None or place.camera[0] is not None or place.kept.newest.calibrated
        return Album(place.kept, place.scale, place.trail.up(), 0 if given else place.finder.doubt)

    def kept(self, scene: int) -> Frames | None:
        return self[scene].kept.frames()

    def clear(self, scene: int) -> None:
        super().clear(scene)
        self._places.pop(scene, None)

    def merge(self, scene: int, other: "Places", theirs: int) -> None:
        place, source = self[scene], other[theirs]
        if not len(source.kept):
            return
        if not place.settled:  # Its own cells were on a guess at the scale.
            place.settled = source.settled
            place.rescale(source.scale)
        if not len(place.kept):
            place.camera, place.finder, place.trail.last = (
                source.camera,
                source.finder,
                source.trail.last,
            )
        place.voxels.absorb(source.voxels)
        place.complete = False
        place.trail.moments += source.trail.moments
        place.trail.extend(source.trail.points, place.voxels.spacing)
        place.voxels.tread(source.trail.points)
        for view in sorted(source.kept, key=lambda view: view.rank):
            place.adopt(_at_size(view, place.kept[0].image.shape[:2]) if len(place.kept) else view)

    def pack(self, scenes: Sequence[int]) -> dict[str, Tensor]:
        places = [self[scene] for scene in scenes]
        trails = [place.trail.points for place in places]
        arrays = {
            "places": np.array([_to_row(place) for place in places], np.float64),
            "trail.counts": np.array([len(trail) for trail in trails]),
            "trail.points": np.concatenate(trails),
        }
        tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        return super().pack(scenes) | pack_views([list(place.kept) for place in places]) | tensors

    def unpack(self, tensors: dict[str, Tensor]) -> None:
        super().unpack(tensors)
        trails = np.split(tensors["trail.points"].numpy(), tensors["trail.counts"].numpy().cumsum())
        for scene, row in enumerate(tensors["places"].numpy()):
            _from_row(self[scene], row.copy())
            self[scene].trail.extend(trails[scene].copy(), self[scene].voxels.spacing)
        for scene, view in unpack_views(tensors, self.tiles.worlds):
            kept = self[scene].kept
            size = (kept[0] if len(kept) else view).image.shape[:2]
            if (view.image.shape[:2], view.nearness.shape) != (size, halved(size)):
                raise ValueError("its kept views differ in size")
            kept.add(view)


def _at_size(view: View, size: tuple[int, ...]) -> View:
    if view.image.shape[:2] == size:
        return view
    planes = {
        name: None if getattr(view, name) is None else resized(getattr(view, name), halved(size))
        for name in ("nearness", "confidence", "sensed")
    }
    return replace(view, image=resized(view.sharpest, size), original=view.sharpest, **planes)  # type: ignore[arg-type]


def _to_row(place: Place) -> list[float]:
    lens, size = place.camera or (None, (0, 0))
    return [
        *(place.scale, place.settled, place.complete, place.written, place.credit),
        *(place.finder.tries, place.finder.fitted, *size),
        *(np.zeros(4) if lens is None else lens),
        *place.finder.parameters,
        *place.trail.last,
        *place.trail.moments.ravel(),
    ]


def _from_row(place: Place, row: np.ndarray) -> None:
    numbers, lens, parameters, last, moments = np.split(row, [9, 13, 17, 20])
    scale, settled, complete, written, place.credit, tries, fitted, height, width = numbers.tolist()
    if not (np.isfinite(row).all() and scale > 0):
        raise ValueError("its scale is not a length")
    place.set_scale(scale)
    place.settled, place.complete, place.written = bool(settled), bool(complete), int(written)
    place.kept.clock = place.written
    place.finder.tries, place.finder.fitted = int(tries), int(fitted)
    place.finder.parameters = parameters
    place.trail.last, place.trail.moments = last, moments.reshape(4, 3)
    place.camera = (lens if lens.any() else None, (int(height), int(width))) if height else None
