"""A scene's kept views, found by place."""

from collections.abc import Iterator
from itertools import chain, product
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from scenemem.frames import MAX_VIEWS, Frames
from scenemem.geometry import Poses
from scenemem.kept.sampling import fast
from scenemem.kept.view import Rgba, View, resized, to_intrinsics

COARSE = 12, 16
_BYTES_A_SCENE, _BYTES_IN_ALL = 512 * 2**20, 4 * 2**30
_NEAREST, _ABREAST = 40, 24  # Candidates: those closest to a camera, and those a step from it.
_STEP = 0.2  # As a share of a view's depth.
_COLOUR_BINS = 6
_DIRECTIONS = 2.5  # Bins for each unit of the gaze's direction: about 23 degrees.
# Edges lie off round numbers, where simulators put their cameras and rounding would decide.
_OFF_GRID = 0.4137
_AROUND = list(product((-1, 0, 1), repeat=3))


def default_budget(view: View, scenes: int) -> int:
    """As many views like this one as fit in a scene's share of memory."""
    return min(min(_BYTES_A_SCENE, _BYTES_IN_ALL // scenes) // view.nbytes, MAX_VIEWS)


def pose_bin(pose: Poses, side: float) -> int:
    """A hash of the cube that a camera is in, and of the way that it looks."""
    place = np.concatenate([pose[:3, 3] / side, pose[:3, 2] * _DIRECTIONS])
    # Unsigned, because -1 and -2 have the same hash.
    return hash(tuple(np.floor(place + _OFF_GRID).astype(np.int64).astype(np.uint32).tolist())) >> 1


def signature(thumbnail: Rgba) -> Float[np.ndarray, " bin"]:
    """The root of a histogram of colours. The product of two says how alike they are."""
    counts = np.zeros((_COLOUR_BINS + 1,) * 3, np.float32)
    _count_colours(thumbnail.reshape(-1, 4), counts)
    return np.sqrt(counts[:-1, :-1, :-1] / thumbnail[..., 0].size).ravel()


@fast
def _count_colours(pixels: Any, counts: Any) -> None:
    """By brightness and two ratios that exposure leaves alone. Each pixel is shared by 8 bins."""
    last = _COLOUR_BINS - 1
    for red, green, blue, _ in pixels:
        total = 12.0 + red + green + blue
        x = last * np.sqrt(total / 778)
        y = last * min(max(0.5 + 1.5 * (1.0 * red - green) / total, 0.0), 1.0)
        z = last * min(max(0.6 + 1.5 * (blue - 0.5 * (1.0 * red + green)) / total, 0.0), 1.0)
        for i in range(int(x), int(x) + 2):
            for j in range(int(y), int(y) + 2):
                for k in range(int(z), int(z) + 2):
                    counts[i, j, k] += (1 - abs(x - i)) * (1 - abs(y - j)) * (1 - abs(z - k))


class KeptViews:
    """Views, with the little that a search needs of each in arrays, and a grid over their places.

    `reach` is the grid's cell: further than this, a view is of little use to a camera.
    """

    def __init__(self, reach: float) -> None:
        self._views: list[View] = []
        self._reach = reach
        self._grid: dict[tuple[int, ...], list[int]] = {}
        self.poses, self.lenses = np.zeros((0, 4, 4)), np.zeros((0, 4))
        self.ranks, self.typical = np.zeros(0, np.int64), np.zeros(0)
        """Typical is the median nearness."""
        self.times = np.zeros(0, np.int64)
        self.clock = 0
        """The time of the next frame, whether that is kept or not."""
        self.channels = 0
        """Of the features that were written, if any were."""
        self.coarse = np.zeros((0, 2, *COARSE), np.float32)
        """Nearness and confidence."""
        self.thumbnails = np.zeros((0, *COARSE, 4), np.uint8)
        self.signatures = np.zeros((0, _COLOUR_BINS**3), np.float32)

    def __len__(self) -> int:
        return len(self._views)

    def __getitem__(self, index: int) -> View:
        return self._views[index]

    def __iter__(self) -> Iterator[View]:
        return iter(self._views)

    @property
    def newest(self) -> View:
        return self._views[self.times[: len(self)].argmax()]

    def stamp(self, view: View) -> None:
        """Date a frame as the newest."""
        view.time, self.clock = self.clock, self.clock + 1

    def add(self, view: View) -> int:
        index, self.clock = len(self), max(self.clock, view.time + 1)
        if view.features is not None:
            self.channels = view.features.shape[2]
        if index == len(self.poses):
            for name in (
                "poses",
                "lenses",
                "ranks",
                "times",
                "typical",
                "coarse",
                "thumbnails",
                "signatures",
            ):
                rows = getattr(self, name)
                more = np.zeros((max(index, 8), *rows.shape[1:]), rows.dtype)
                setattr(self, name, np.concatenate([rows, more]))
        self._views.append(view)
        self._grid.setdefault(self._cell(view.pose), []).append(index)
        self.refresh(index)
        return index

    def refresh(self, index: int) -> None:
        """Call after changing a view's lens or depth."""
        view = self._views[index]
        self.poses[index], self.lenses[index], self.ranks[index] = view.pose, view.lens, view.rank
        self.times[index] = view.time
        self.coarse[index] = [resized(part, COARSE) for part in (view.nearness, view.confidence)]
        self.thumbnails[index] = resized(view.image, COARSE)
        self.signatures[index] = signature(self.thumbnails[index])
        nearness = np.sort(self.coarse[index, 0], None)
        self.typical[index] = nearness[(len(nearness) + np.count_nonzero(nearness == 0) - 1) // 2]

    def remove(self, index: int) -> None:
        """The last view takes the removed one's number."""
        self._unlist(index)
        if index < len(self) - 1:
            self._unlist(len(self) - 1)
            self._views[index] = self._views[-1]
            self._grid.setdefault(self._cell(self._views[index].pose), []).append(index)
            self.refresh(index)
        self._views.pop()

    def regrid(self, reach: float) -> None:
        self._reach, self._grid = reach, {}
        for index, view in enumerate(self._views):
            self._grid.setdefault(self._cell(view.pose), []).append(index)

    def candidates(self, pose: Poses, without: int | None = None) -> Int[np.ndarray, " view"]:
        """A bounded number of views that may see what this camera does, the likeliest first."""
        x, y, z = self._cell(pose)
        lists = (self._grid.get((x + i, y + j, z + k), ()) for i, j, k in _AROUND)
        near = np.fromiter(chain.from_iterable(lists), np.int64)
        if len(near) < 8:  # Off the beaten track, distant views are better than none.
            near = np.arange(len(self))
        near = near[near != without]
        near = near[self.ranks[near].argsort()]
        offsets = self.poses[near, :3, 3] - pose[:3, 3]
        apart = np.linalg.norm(offsets, axis=1) * np.maximum(self.typical[near], 0.25 / self._reach)
        turned = 0.7 * (1 - self.poses[near, :3, 2] @ pose[:3, 2])
        order = (apart + turned).argsort(kind="stable")
        rest = order[_NEAREST:]
        abreast = (np.abs(apart - _STEP) + turned)[rest].argsort(kind="stable")[:_ABREAST]
        return near[np.concatenate([order[:_NEAREST], rest[abreast]])]

    def strengths(self, indices: Int[np.ndarray, " view"]) -> Float[np.ndarray, " view"]:
        return np.array([self._views[index].strength for index in indices], np.float32)

    def frames(self) -> Frames | None:
        """Copies, in the order of their ranks, at the size of the last."""
        if not (views := sorted(self._views, key=lambda view: view.rank)):
            return None
        size = views[-1].sharpest.shape[:2]
        rgba = np.stack([resized(view.sharpest, size) for view in views])
        with np.errstate(divide="ignore"):
            depth = 1 / np.stack([resized(view.nearness, size) for view in views])
        poses, lenses = (
            np.stack([view.pose for view in views]),
            np.stack([view.lens for view in views]),
        )
        return Frames(rgba[..., :3], poses, to_intrinsics(lenses, size), depth, rgba[..., 3] > 127)

    def _unlist(self, index: int) -> None:
        cell = self._cell(self._views[index].pose)
        self._grid[cell].remove(index)
        if not self._grid[cell]:
            del self._grid[cell]

    def _cell(self, pose: Poses) -> tuple[int, ...]:
        return tuple(int(coordinate // self._reach) for coordinate in pose[:3, 3].tolist())
