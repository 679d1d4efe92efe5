"""Where was this seen from? Kept views that look like the image are aligned with it, from coarse
to fine, and the poses that come of that are judged by what the memory shows there."""

from functools import lru_cache

import cv2
import numpy as np
from jaxtyping import Int

from scenemem import geometry
from scenemem.frames import Frames, spaced
from scenemem.geometry import Poses
from scenemem.kept.compare import WEIGHT
from scenemem.kept.evidence import gather
from scenemem.kept.place import Place
from scenemem.kept.store import COARSE, KeptViews, signature
from scenemem.kept.view import Lens, Rgba, halved, resized, to_lens, to_rgba
from scenemem.kept.warps import rays
from scenemem.queries.alignment import Motions, align

_SHORTLIST, _FRAMES = 384, 4
_STAGES = ((8, 64, 8), (4, 14, 7), (2, 4, 4))  # How much coarser, how many starts, how many steps.
_SAME = 0.04, np.radians(3)  # Answers this close, in scales and in angle, are one.


def locate(place: Place, walk: Frames, count: int) -> Poses:
    """The last frame's pose, best first."""
    walk, size = walk[spaced(len(walk), _FRAMES)], place.kept[0].image.shape[:2]
    masks = [None] * len(walk) if walk.mask is None else walk.mask
    images = [
        resized(to_rgba(image, mask), size) for image, mask in zip(walk.images, masks, strict=True)
    ]
    lenses = (
        [place.usual_lens(walk.size)[0]] * len(walk)
        if walk.intrinsics is None
        else to_lens(walk.intrinsics, walk.size)
    )
    to_last = geometry.invert(walk.poses) @ walk.poses[-1]
    found = [_guesses(place, *seen, count) for seen in zip(images, lenses, strict=True)]
    judged = np.concatenate(
        [best @ motion for (best, _), motion in zip(found, to_last, strict=True)]
    )
    costs = [
        sum(
            _mismatch(place, *seen)
            for seen in zip(pose @ geometry.invert(to_last), images, lenses, strict=True)
        )
        for pose in judged
    ]
    poses = np.concatenate([judged[np.argsort(costs)], found[-1][1]])
    return poses[_distinct(poses, np.arange(len(poses)), count, place.scale)]


def _guesses(place: Place, image: Rgba, lens: Lens, count: int) -> tuple[Poses, Poses]:
    """The poses that last through all stages, and then the runners-up."""
    kept, scale = place.kept, place.scale
    views, motions = _starts(kept, image, lens, scale, _STAGES[0][1])
    chosen, stages = np.arange(len(views)), []
    for coarser, starts, steps in _STAGES:
        views, motions = views[chosen[:starts]], motions[chosen[:starts]]
        size = max(6, image.shape[0] // coarser), max(6, image.shape[1] // coarser)
        motions, costs = align(kept, views, motions, image, lens, scale, size, steps)
        poses = kept.poses[views] @ geometry.invert(
            geometry.compose(motions[..., :3], motions[..., 3] * scale)
        )
        chosen = _distinct(poses, costs, max(count, _STAGES[1][1]), scale)
        stages.append(poses[chosen])
    return stages[-1], np.concatenate(stages[-2::-1])


def _starts(
    kept: KeptViews, image: Rgba, lens: Lens, scale: float, count: int
) -> tuple[Int[np.ndarray, " start"], Motions]:
    """Compares thumbnails, as if the camera had turned and stepped from each view in many ways."""
    thumbnail = resized(image, COARSE)
    views = np.argsort(-(kept.signatures[: len(kept)] @ signature(thumbnail)))[:_SHORTLIST]
    turns, steps, places = _moves(tuple(lens), tuple(kept.lenses[views[0]]))
    fine = cv2.blur(resized(image, (3 * COARSE[0], 3 * COARSE[1])), (3, 3))
    moved = cv2.remap(fine, places, None, cv2.INTER_LINEAR).astype(np.float32)  # type: ignore[call-overload]
    shown = (moved[..., 3] > 250).astype(np.float32)
    pixels = shown.sum(1) + 1e-3
    ours = moved[..., :3] * shown[..., None]
    theirs = kept.thumbnails[views, ..., :3].reshape(len(views), -1, 3).astype(np.float32)
    both = ours.reshape(len(ours), -1) @ theirs.reshape(len(views), -1).T
    their_squares, our_squares = shown @ np.square(theirs).sum(2).T, np.square(ours).sum((1, 2))
    gain = (both / (their_squares + 1)).clip(0.8, 1.25)
    errors = our_squares[:, None] - 2 * gain * both + gain**2 * their_squares
    spread = our_squares - np.square(ours.sum(1)).sum(1) / pixels + 30 * pixels
    errors = (
        (errors.clip(0) + 10 * pixels[:, None])
        / spread[:, None]
        / (pixels[:, None] / shown.shape[1]) ** 1.5
    )
    errors[pixels < 0.2 * shown.shape[1]] = np.inf

    # A view that is much like the image gets a start for each length of step.
    by_step = errors.reshape(len(_STEPS), -1, len(views))
    move, least = by_step.argmin(1), by_step.min(1)
    least = least * np.where(least > least.min(0), 1.5, 1)
    step, view = np.unravel_index(least.argsort(None)[:count], least.shape)
    chosen = step * by_step.shape[1] + move[step, view]
    depth = 1 / (kept.typical[views[view]] * scale).clip(0.1)
    return views[view], np.concatenate(
        [turns[chosen], (steps[chosen] * depth[:, None])[..., None]], 2
    )


_STEPS = -0.35, 0.0, 0.25  # Forward, as shares of the view's depth.
_YAWS, _PITCHES = np.linspace(-0.6, 0.6, 17), np.linspace(-0.3, 0.3, 7)  # Shares of the field.


@lru_cache(4)
def _moves(
    lens: tuple[float, ...], theirs: tuple[float, ...]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each move's rotation and shift, and where it puts a view's thumbnail pixels in the image."""
    step, yaw, pitch = (
        each.ravel() for each in np.meshgrid(_STEPS, _YAWS, _PITCHES, indexing="ij")
    )
    field = 2 * np.arctan(0.5 / np.array(lens[:2]))
    turns = np.stack(
        [
            cv2.Rodrigues(np.array([b * field[1], a * field[0], 0]))[0]
            for a, b in zip(yaw, pitch, strict=True)
        ]
    )
    shifts = -step[:, None] * turns[:, :, 2]
    x, y, z = (turns @ rays(np.array(theirs), COARSE).reshape(3, -1) + shifts[..., None]).swapaxes(
        0, 1
    )
    places = np.stack([x, y], -1) / z.clip(1e-3)[..., None] * lens[:2] + lens[2:]
    return (
        turns,
        shifts,
        (places * (3 * COARSE[1], 3 * COARSE[0]) - 0.5).clip(-9, 99).astype(np.float32),
    )


def _mismatch(place: Place, pose: Poses, image: Rgba, lens: Lens) -> float:
    """How far the memory's colours at a pose are from the image's, over the image's contrast."""
    size = max(8, image.shape[0] // 4 * 2), max(8, image.shape[1] // 4 * 2)
    evidence = gather(place.kept, pose, lens, size, place.scale, (4, 1)).evidence
    target = resized(image, halved(size)).astype(np.float32)
    shown = target[..., 3] > 200
    ours, theirs = target[shown, :3], 255 * evidence.base.transpose(1, 2, 0)[shown]
    if not len(ours):
        return 0.0
    gain = np.clip(ours.mean() / (theirs.mean() + 1e-3), 0.75, 1.33)
    errors = np.abs(ours - gain * theirs).mean(1) / (ours.std(0).mean() + 2)
    return float(np.where(evidence.cues[0, WEIGHT][shown] > 1e-4, errors.clip(0, 1), 0.45).mean())


def _distinct(
    poses: Poses, costs: np.ndarray, count: int, scale: float
) -> Int[np.ndarray, " chosen"]:
    """The best `count`, without any that is close to a better one."""
    chosen, left = list[int](), costs.argsort()
    while len(left) and len(chosen) < count:
        chosen.append(left[0])
        apart = np.linalg.norm(poses[left, :3, 3] - poses[left[0], :3, 3], axis=1)
        cosines = ((poses[left, :3, :3] * poses[left[0], :3, :3]).sum((1, 2)) - 1) / 2
        left = left[1:][((apart > _SAME[0] * scale) | (cosines < np.cos(_SAME[1])))[1:]]
    return np.array(chosen)
