"""The state of `smn`: cells, and one view for each small range of poses.

Which views are kept depends on their contents alone, so writes commute unless the memory fades.
"""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
from torch import Tensor

from scenemem.frames import Frames
from scenemem.kept.album import Album
from scenemem.kept.overlap import fade, overlap
from scenemem.kept.packing import pack_views, unpack_views
from scenemem.kept.store import KeptViews, default_budget, pose_bin
from scenemem.kept.view import View
from scenemem.memory.state import State
from scenemem.memory.tiles import Tiles

_SCALE, _BIN = 8, 2  # In cells: a typical depth, and a bin's side.


class BinnedViews(State):
    def __init__(self, tiles: Tiles, spacing: float, budget: int | None) -> None:
        super().__init__(tiles)
        self.typical_depth = _SCALE * spacing
        self.views: dict[int, KeptViews] = defaultdict(partial(KeptViews, 2 * self.typical_depth))
        self._side, self._budget = _BIN * spacing, budget
        self._bins: dict[int, dict[int, int]] = defaultdict(dict)

    def keep(self, scene: int, view: View) -> None:
        """A bin goes to a view with features, then to the lowest checksum, and the budget to the
        lowest bins. In a memory that fades, the newest view wins, and the faintest goes."""
        kept, bins, fading = self.views[scene], self._bins[scene], self.tiles.fade
        kept.stamp(view)
        view.rank = pose_bin(view.pose, self._side)
        if view.rank in bins:
            if not _displaces(view, kept[bins[view.rank]], fading):
                return
            self._drop(scene, bins[view.rank])
        if fading:
            found = overlap(kept, view.pose, view.lens, self.typical_depth, view.nearness)
            for index in fade(kept, found, fading):
                self._drop(scene, index)
        bins[view.rank] = kept.add(view)
        if len(kept) > (self._budget or default_budget(view, self.tiles.worlds)):
            needless = -kept.strengths(np.arange(len(kept))) if fading else kept.ranks[: len(kept)]
            self._drop(scene, int(needless.argmax()))

    def album(self, scene: int) -> Album:
        return Album(self.views[scene], self.typical_depth, np.array([0, 0, 1.0]))

    def kept(self, scene: int) -> Frames | None:
        return self.views[scene].frames()

    def clear(self, scene: int) -> None:
        super().clear(scene)
        self.views.pop(scene, None)
        self._bins.pop(scene, None)

    def merge(self, scene: int, other: State, theirs: int) -> None:
        super().merge(scene, other, theirs)
        if isinstance(other, BinnedViews):
            for view in sorted(other.views[theirs], key=lambda view: view.time):
                self.keep(scene, view)

    def pack(self, scenes: Sequence[int]) -> dict[str, Tensor]:
        return super().pack(scenes) | pack_views([list(self.views[scene]) for scene in scenes])

    def unpack(self, tensors: dict[str, Tensor]) -> None:
        super().unpack(tensors)
        for scene, view in unpack_views(tensors, self.tiles.worlds):
            self._bins[scene][view.rank] = self.views[scene].add(view)

    def _drop(self, scene: int, index: int) -> None:
        kept, bins = self.views[scene], self._bins[scene]
        del bins[kept[index].rank]
        kept.remove(index)
        if index < len(kept):
            bins[kept[index].rank] = index


def _displaces(new: View, old: View, fading: float) -> bool:
    if (new.features is None) != (old.features is None):
        return new.features is not None
    return bool(fading) or _checksum(new) <= _checksum(old)


def _checksum(view: View) -> int:
    return zlib.crc32(view.image.data, zlib.crc32((view.pose.round(4) + 0.0).tobytes()))
