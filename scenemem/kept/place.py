"""One scene of `smn-any`, and how it takes in a frame."""

from collections.abc import Callable

import numpy as np

from scenemem.kept import overlap as overlaps
from scenemem.kept.compare import CONFIDENCE
from scenemem.kept.lens_finder import LensFinder
from scenemem.kept.matches import Matches, match
from scenemem.kept.overlap import Overlap, overlap
from scenemem.kept.store import KeptViews, default_budget, pose_bin
from scenemem.kept.trail import Trail
from scenemem.kept.view import Lens, Plane, Size, View, resized
from scenemem.kept.voxels import Voxels
from scenemem.memory.tiles import Tiles

type Measure = Callable[[Matches, View, float], tuple[Plane, Plane]]
"""Gives a view's nearness, in units of the scale that comes last, and its confidence."""

FEWEST_VIEWS = 8
"""Parallax needs partners, whatever the budget."""

_CELLS_A_SCALE, _REACH = 16, 3  # The second, in scales, is how far off a view can be of use.
_NOVEL = 0.08  # A frame that adds less to the kept views is not kept.
_BASELINES = 12  # Until the scale is known, it is taken as so many of the camera's steps.
_SECOND_LOOKS, _WORTH_A_LOOK = 0.5, 0.1  # For each view kept; and the least doubt that one settles.
_RECENT = 4
_TURN = 0.15  # Radians. A view that looks this far from all others is new, however bare.
_BIN = 0.05  # In scales.


class Place:
    """`scale` is the typical depth of its views. Until it is `settled`, that is only a guess."""

    def __init__(self, tiles: Tiles, scene: int, budget: int | None) -> None:
        self.tiles, self.scene, self.budget = tiles, scene, budget
        self.scale, self.settled = 1.0, False
        self.kept, self.trail, self.finder = KeptViews(_REACH), Trail(), LensFinder()
        self.camera: tuple[Lens | None, Size] | None = None
        """Of the last frame: its lens, if that was given, and its size."""
        self.written = 0
        self.complete = True
        """Whether the kept views hold all that the cells do, so that these can be made anew."""
        self.credit = 0.0
        """Second looks that it may take now."""

    @property
    def voxels(self) -> Voxels:
        return Voxels(self.tiles, self.scene, self.scale / _CELLS_A_SCALE)

    def usual_lens(self, size: Size) -> tuple[Lens, bool]:
        """The lens last given for images of this shape, or else the one found; and which it is."""
        lens, last = self.camera or (None, size)
        if lens is not None and abs(last[0] * size[1] / (last[1] * size[0]) - 1) < 0.02:
            return lens, True
        return self.finder.lens(size), False

    def write(self, view: View, measure: Measure) -> None:
        """`view` has no depth yet."""
        self._number(view)
        self.camera = view.lens if view.calibrated else None, view.sharpest.shape[:2]
        if not self.settled:
            self._guess_scale(view)
        position, last = view.pose[:3, 3], self.trail.last
        if self.trail.add(view.pose, self.voxels.spacing):
            self.voxels.tread(position[None])
            self.voxels.pass_between(last if view.rank else position, position)
        found = overlap(self.kept, view.pose, view.lens, self.scale)
        if self.tiles.fade:
            found = self._make_way(view, found)
        elif not self._adds_something(view, self._peers(view, found)):
            return
        index = self.kept.add(view)
        if not view.calibrated and self.finder.learns_from(view):
            self._recalibrate(measure)
        else:
            self._measure(index, measure, found)
            self.voxels.fuse(view)
            self._look_again(found, measure)
        self._review_scale(view, measure)
        self.trim()

    def adopt(self, view: View) -> None:
        """Keep a view that has its depth, from another memory, if it adds something."""
        found = overlap(self.kept, view.pose, view.lens, self.scale, view.nearness)
        if self._peers(view, found).novelty() > _NOVEL:
            self._number(view)
            self.kept.add(view)
            self.trim()

    def trim(self) -> None:
        """Past the budget, the least novel of a few older views goes."""
        budget = self.budget
        if budget is None:
            budget = default_budget(self.kept[len(self.kept) - 1], self.tiles.worlds)
        while len(self.kept) > max(budget, FEWEST_VIEWS):
            tried = np.random.default_rng(self.written).choice(len(self.kept), _RECENT + 3, False)
            older = tried[self.kept.ranks[tried] < self.written - _RECENT][:4].tolist()
            worth = [self._others(each).novelty() * self.kept[each].strength for each in older]
            self._drop(older[np.argmin(worth)])

    def set_scale(self, scale: float) -> None:
        self.scale = scale
        self.kept.regrid(_REACH * scale)
        self.trail.respace(self.voxels.spacing)

    def rescale(self, scale: float) -> None:
        """Another scale, and so other cells, which the kept views fill anew."""
        self.set_scale(scale)
        self.tiles.clear(self.scene)
        self.trail.extend(self.kept.poses[: len(self.kept), :3, 3], self.voxels.spacing)
        self.voxels.tread(self.trail.points)
        views = sorted(self.kept, key=lambda view: view.rank)
        for before, view in zip(views[:1] + views, views, strict=False):
            self.voxels.pass_between(before.pose[:3, 3], view.pose[:3, 3])
            self.voxels.fuse(view)

    def _number(self, view: View) -> None:
        self.kept.stamp(view)
        view.rank, self.written = self.written, self.written + 1

    def _peers(self, view: View, found: Overlap) -> Overlap:
        """Only a view with features can stand in for one that has them."""
        if view.features is None:
            return found
        able = np.array([self.kept[each].features is not None for each in found.views], bool)
        return found._replace(views=found.views[able], cues=found.cues[able])

    def _make_way(self, view: View, found: Overlap) -> Overlap:
        """Every frame fades the past, so each is kept, in place of any in its bin of poses.
        Faint views stay, since a slow camera has no other partners."""
        side = _BIN * self.scale
        own = pose_bin(view.pose, side)
        same = [i for i in found.views.tolist() if pose_bin(self.kept[i].pose, side) == own]
        for index in sorted(same, reverse=True):
            self._drop(index)
        found = overlap(self.kept, view.pose, view.lens, self.scale) if same else found
        overlaps.fade(self.kept, found, self.tiles.fade)
        return found

    def _adds_something(self, view: View, found: Overlap) -> bool:
        if self.settled or not len(found.views):
            return found.novelty() > _NOVEL
        if (self.kept.poses[found.views, :3, 2] @ view.pose[:3, 2]).max() < np.cos(_TURN):
            return True
        # With no scale, a step of any length could be a long one. The pictures tell.
        coarse = [
            resized(each.image, (24, 32)).astype(int) for each in (view, self.kept[found.views[0]])
        ]
        return (
            np.abs(coarse[0] - coarse[1]).mean() > 0.1 * coarse[0][..., :3].std((0, 1)).mean() + 0.2
        )

    def _guess_scale(self, view: View) -> None:
        if view.sensed is not None and (solid := view.sensed[view.sensed > 0]).size > 16:
            scale, self.settled = 1 / float(np.median(solid)), True
        else:
            recent = self.kept.ranks[: len(self.kept)].argsort()[-_RECENT:]
            steps = np.linalg.norm(self.kept.poses[recent, :3, 3] - view.pose[:3, 3], axis=1)
            # Rounding alone moves a camera that turns on the spot.
            steps = steps[steps > 1e-6 * np.abs(view.pose[:3, 3]).max() + 1e-12]
            scale = _BASELINES * float(np.median(steps)) if len(steps) else self.scale
        if self.settled or not 0.5 < scale / self.scale < 2:
            for index, guessed in enumerate(self.kept):
                guessed.nearness = guessed.nearness * np.float32(self.scale / scale)
                self.kept.refresh(index)
            self.rescale(scale)

    def _review_scale(self, view: View, measure: Measure) -> None:
        count = len(self.kept)
        if not self.settled:
            sure = view.nearness[(view.confidence > 0.4) & (view.nearness > 0)]
            if sure.size > 0.15 * view.nearness.size and len(self.trail.points) > 1:
                self.settled, self.scale = True, 1 / float(np.median(sure))
                self._measure_recent(measure)
        elif self.complete and (count <= 32 or count.bit_count() == 1):
            typical = float(np.median(self.kept.typical[:count])) * self.scale
            if typical > 0 and not 0.7 < typical < 1.4:
                self.rescale(self.scale / typical)

    def _recalibrate(self, measure: Measure) -> None:
        for index, view in enumerate(self.kept):
            if not view.calibrated:
                view.lens = self.finder.lens(view.sharpest.shape[:2])
                view.confidence = view.confidence * np.float32(0.5)
                self.kept.refresh(index)
        self._measure_recent(measure)

    def _measure_recent(self, measure: Measure) -> None:
        """After a change of scale or lens. Older views wait until the camera is near again."""
        self.kept.regrid(_REACH * self.scale)
        for index in self.kept.ranks[: len(self.kept)].argsort()[::-1][:32].tolist():
            self._measure(index, measure, self._others(index))
        self.rescale(self.scale)

    def _measure(self, index: int, measure: Measure, found: Overlap) -> None:
        view = self.kept[index]
        scale = found.depth**0.6 * self.scale**0.4 if self.settled else self.scale
        nearness, confidence = measure(
            match(self.kept, index, found, scale, self.trail.up()), view, scale
        )
        shown = resized(view.image, nearness.shape)[..., 3] > 200
        view.nearness, view.due = nearness / np.float32(scale), 0.0
        view.confidence = np.maximum(confidence, np.float32(0.01)) * shown
        self.kept.refresh(index)

    def _look_again(self, found: Overlap, measure: Measure) -> None:
        """A view that was written before its best partners is measured again."""
        doubts = (found.parallax() * (1 - found.cues[:, CONFIDENCE])).mean(1)
        for index, doubt in zip(found.views.tolist(), doubts.tolist(), strict=True):
            self.kept[index].due += doubt
        self.credit = min(self.credit + _SECOND_LOOKS, 3)
        index = max(found.views.tolist(), key=lambda index: self.kept[index].due, default=None)
        if index is not None and self.credit >= 1 and self.kept[index].due > _WORTH_A_LOOK:
            self.credit -= 1
            self._measure(index, measure, self._others(index))
            if not self.tiles.fade:  # An old view must not fade newer ones.
                self.voxels.fuse(self.kept[index])

    def _others(self, index: int) -> Overlap:
        view = self.kept[index]
        known = view.nearness if self.settled and view.confidence.mean() > 0.3 else None
        return overlap(self.kept, view.pose, view.lens, self.scale, known, without=index)

    def _drop(self, index: int) -> None:
        self.kept.remove(index)
        self.complete = False
