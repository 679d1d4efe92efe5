"""Which pose goes with which image: by number or by time, and by order only for want of those."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial.transform import Rotation

from scenemem import geometry

# In seconds: an image takes a pose this near as its own; one between two poses this far apart;
# or else one this far off, if no other image is nearer to it.
_SAME, _BRIDGED, _NEAR = 0.005, 0.125, 0.05


class Pairing(NamedTuple):
    images: Int[np.ndarray, " view"]
    """Those that have a pose."""
    rows: Int[np.ndarray, " view"]
    following: Int[np.ndarray, " view"]
    shares: Float[np.ndarray, " view"]
    """How far each lies from its row to the following."""
    assumed: str = ""

    def only(self, kept: np.ndarray) -> "Pairing":
        parts = self.images[kept], self.rows[kept], self.following[kept], self.shares[kept]
        return Pairing(*parts, self.assumed)

    def blend(self, poses: geometry.Poses) -> geometry.Poses:
        """A pose for each image."""
        start, end, between = poses[self.rows], poses[self.following], self.shares > 0
        if between.any():
            geometry.check_rigid(poses)
            a, b, shares = start[between], end[between], self.shares[between, None]
            turn = Rotation.from_matrix(a[:, :3, :3].swapaxes(1, 2) @ b[:, :3, :3]).as_rotvec()
            turned = a[:, :3, :3] @ Rotation.from_rotvec(turn * shares).as_matrix()
            start[between] = geometry.compose(turned, a[:, :3, 3] + shares * (b - a)[:, :3, 3])
        return start


def by_rows(rows: Sequence[int] | np.ndarray, assumed: str = "") -> Pairing:
    """From each image's row, or -1."""
    given = np.asarray(rows, np.int64)
    images = np.flatnonzero(given >= 0)
    return Pairing(images, given[images], given[images], np.zeros(len(images)), assumed)


def by_time(times: np.ndarray, stamps: np.ndarray, blend: bool = True) -> Pairing:
    """Of poses at `times` and images at `stamps`, both in seconds."""
    ordered, order = np.unique(times, return_index=True)
    later = np.searchsorted(ordered, stamps).clip(max=len(ordered) - 1)
    earlier = (later - 1).clip(min=0)
    nearest = np.where(stamps - ordered[earlier] <= ordered[later] - stamps, earlier, later)
    off, gap = np.abs(ordered[nearest] - stamps), ordered[later] - ordered[earlier]
    inside = (ordered[earlier] < stamps) & (stamps < ordered[later])
    bridged = inside & (off > _SAME) & (gap <= _BRIDGED) & blend
    least = np.full(len(ordered), np.inf)
    np.minimum.at(least, nearest, off)
    kept = np.flatnonzero(bridged | (off <= _SAME) | ((off <= _NEAR) & (off == least[nearest])))
    shares = np.where(bridged, (stamps - ordered[earlier]) / np.where(bridged, gap, 1), 0)
    rows = np.where(bridged, earlier, nearest)
    return Pairing(kept, order[rows[kept]], order[later[kept]], shares[kept])


def by_number(frames: np.ndarray, numbers: np.ndarray) -> Pairing:
    """Of poses with the numbers `frames`, and images with `numbers`, in increasing order."""
    values, counts = np.unique(frames, return_counts=True)
    if counts.max() > 1:
        raise ValueError(f"frame {values[counts.argmax()]:g} has {counts.max()} poses")
    row_of = {frame: row for row, frame in enumerate(frames.tolist())}
    pairing = by_rows([row_of.get(number, -1) for number in numbers.tolist()])
    recounted = is_count(values) or 2 * len(pairing.images) < len(frames)
    if len(frames) == len(numbers) > len(pairing.images) and is_count(numbers) and recounted:
        assumed = (
            f"images are counted from {numbers[0]:g} and poses numbered from {values[0]:g}, "
            "so they are paired in order"
        )
        return by_rows(frames.argsort(), assumed)
    return pairing


def is_count(numbers: np.ndarray) -> bool:
    """Whether they run 0, 1, 2 or 1, 2, 3."""
    return bool(numbers[0] in (0, 1) and (np.diff(numbers) == 1).all())


def in_seconds(times: np.ndarray, unit: float | None = None) -> np.ndarray:
    """Without a `unit`, in seconds, a date shows its own by its size."""
    size = np.median(np.abs(times))
    return times * (unit or next((u for u in (1e-9, 1e-6, 1e-3) if size * u > 1e8), 1.0))


def numbers_in(paths: Sequence[Path]) -> np.ndarray | None:
    """The first number that tells these names apart, if there is one."""
    found = [re.findall(r"\d+(?:\.\d+)?", path.stem) for path in paths]
    if len({len(each) for each in found}) != 1 or not found[0]:
        return None
    columns = np.array(found, np.float64).T
    telling = [column for column in columns if len(np.unique(column)) == len(paths)]
    return telling[-1 if len(paths) == 1 else 0] if telling else None


def by_stem(paths: Sequence[Path], others: Sequence[Path]) -> list[Path | None]:
    """For each path, the other file with its name, or else with its number."""
    named = {other.stem.lower(): other for other in others}
    found = [named.get(path.stem.lower()) for path in paths]
    own, theirs = numbers_in(paths), numbers_in(others)
    if any(found) or own is None or theirs is None:
        return found
    numbered = dict(zip(theirs.tolist(), others, strict=True))
    return [numbered.get(number) for number in own.tolist()]
