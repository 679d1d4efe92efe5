"""Write a whole capture to a memory, and say what was found and how well it predicts."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from scenemem import geometry
from scenemem.bars import progress_bar
from scenemem.frames import Frames, concatenate, nearest_poses, spaced
from scenemem.memory.protocols import Mapping
from scenemem.models.base import SceneModel
from scenemem.remember import Memory

_CHECKS, _MOST_AHEAD = 16, 5
_RIVAL_BYTES = 2**28


class Findings(NamedTuple):
    poses: geometry.Poses
    last: Frames
    """The last frame, which shows what the capture came with."""
    errors: Float[np.ndarray, "check 2"]
    """For frames not yet written: the RMSE of the memory's render, and of the nearest frame."""
    ahead: int
    """How many frames after the last written one each of those came."""


def write_capture(memory: Memory, parts: Iterable[Frames], total: int) -> Findings:
    """Write `total` frames in order. Now and then, first predict one that is a little ahead."""
    ahead = int(np.clip(total // 50, 1, _MOST_AHEAD))
    first = min(max(total // 8, 1), total - 1) + ahead - 1
    asked = set((first + spaced(total - first, _CHECKS)).tolist()) if 0 < first < total else set()
    rivals, errors, poses, count = _Rivals(total), [], [], 0
    waiting: list[Frames] = []

    def write_until(stop: int) -> None:
        """Of the frames read so far, write all before this number."""
        ready = stop - (count - len(waiting))
        if ready > 0:
            frames = concatenate(waiting[:ready])
            memory.write(frames.images, frames.poses, frames.intrinsics, frames.depth, frames.mask)
            rivals.add(waiting[:ready])
            del waiting[:ready]
            bar.update(ready)

    with progress_bar(total=total, desc="remembering", unit=" frames") as bar:
        for part in parts:
            poses.append(part.poses)
            for index in range(len(part)):
                waiting.append(frame := part[np.array([index])])
                count += 1
                if count - 1 in asked:
                    write_until(count - ahead)
                    errors.append(_errors(memory, frame, rivals))
                elif len(waiting) >= ahead + 8:
                    write_until(count - ahead)
        write_until(count)
    return Findings(np.concatenate(poses), frame, np.reshape(errors, (-1, 2)), ahead)


class _Rivals:
    """Written frames to copy in place of a render: the latest, and as many others as fit."""

    def __init__(self, total: int) -> None:
        self._total, self._count = total, 0
        self._spread: list[Frames] = []
        self._latest: list[Frames] = []

    def add(self, frames: list[Frames]) -> None:
        stride = -(-self._total * frames[0].images.nbytes // _RIVAL_BYTES)
        bare = [frame.bare() for frame in frames]
        self._spread += bare[-self._count % stride :: stride]
        self._latest, self._count = (self._latest + bare)[-32:], self._count + len(frames)

    def nearest(self, pose: geometry.Poses, radian: float) -> np.ndarray:
        frames = self._spread + self._latest
        known = np.concatenate([frame.poses for frame in frames])
        return frames[nearest_poses(known, pose, radian)[0]].images


def _errors(memory: Memory, frame: Frames, rivals: _Rivals) -> list[float]:
    if isinstance(memory.model, Mapping):
        render, depth, _ = memory.look(frame.poses, frame.intrinsics)
    else:
        render, depth = memory.render(frame.poses), np.ones(1)
    shown: Any = ... if frame.mask is None else frame.mask
    return [
        float(np.sqrt(np.square(guess - frame.images.astype(np.float32))[shown].mean()))
        for guess in (render, rivals.nearest(frame.poses, _typical(depth)))
    ]


def _typical(depth: np.ndarray) -> float:
    known = depth[np.isfinite(depth) & (depth > 0)]
    return float(np.median(known)) if len(known) else 1.0


def describe(memory: Memory, found: Findings) -> dict[str, str]:
    """A few lines, by their headings. Lengths are in the unit of the poses."""
    lines, places = {"camera": _camera(memory, found.last)}, found.poses[:, :3, 3]
    if isinstance(memory.model, Mapping):
        depth = _typical(memory.look(found.poses[spaced(len(places), 4)]).depth)
        source = "estimated" if found.last.depth is None else "given"
        lines["scale"] = (
            f"surfaces are typically {depth:.3g} away (depth {source}), cells "
            f"{memory.spacing:.3g} apart, and up is ({_numbers(memory.upright[2, :3].round(2))})"
        )
        plan = memory.floor_plan()
        seen, free = (
            plan.spacing**2 * np.count_nonzero(cells)
            for cells in (~np.isnan(plan.occupancy), plan.occupancy < 0.5)
        )
        walked = np.linalg.norm(np.diff(places, axis=0), axis=1).sum()
        lines["ground"] = (
            f"{_amount(seen)} square units seen, {_amount(free)} of them free; "
            f"the camera travelled {_amount(walked)}"
        )
    if len(found.errors):
        ours, nearest = found.errors.mean(0)
        lines["prediction"] = (
            f"RMSE {ours:.1f} on {len(found.errors)} frames not yet written, where the nearest "
            f"written frame has {nearest:.1f} (0..255; {found.ahead} ahead of the last written)"
        )
    return lines


def _camera(memory: Memory, last: Frames) -> str:
    (height, width), lens, source = last.size, last.intrinsics, "given"
    if lens is None and (views := memory.views) is not None and views.intrinsics is not None:
        lens, source = (
            views.intrinsics * np.tile(np.divide(last.size, views.size)[::-1], 2),
            "estimated",
        )
    if lens is None or isinstance(memory.model, SceneModel):
        return f"{width}x{height} pixels, through the lens that the model learned"
    fx, fy, cx, cy = lens[-1]
    degrees = np.degrees(np.arctan(cx / fx) + np.arctan((width - cx) / fx))
    return (
        f"{width}x{height} pixels, {degrees:.0f}° wide; "
        f"fx {fx:.1f}, fy {fy:.1f}, cx {cx:.1f}, cy {cy:.1f} ({source})"
    )


def _numbers(values: np.ndarray) -> str:
    return ", ".join(f"{value + 0.0:g}" for value in values)


def _amount(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
