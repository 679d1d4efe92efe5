"""What the kept views around a camera say of its pose."""

from functools import cache, partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from jaxtyping import Float

from scenemem import geometry
from scenemem.geometry import Poses
from scenemem.kept.album import Album
from scenemem.kept.view import Lens, Plane, Rgba, View
from scenemem.queries.tracking.motion import fit_motion
from scenemem.queries.tracking.patches import follow_patches, to_grey

Twist = Float[np.ndarray, "6"]

_NEAREST, _OLDEST = 3, 2
_APART, _TURNED = 0.6, 1.4  # At most: as a share of a view's depth, and of half its field.
_LOOSE = np.full(6, 0.1**2)
_SOME, _PLENTY = 0.1, 0.35  # Shares of the patches that agree.
_DOUBTERS = 20  # Patches that are counted against any view, so that a handful cannot carry it.
_COARSEST = 16  # Pixels.
# Patches share their errors, so a view knows less than they add up to: by a factor, and with
# floors for its angles and lengths in pixels, and for its lengths as a share of the baseline.
_OVERSTATED, _ANGLE_FLOOR, _LENGTH_FLOOR, _BASELINE_FLOOR = 2.5, 0.13, 0.15, 0.04

_GREYS = WeakKeyDictionary[View, Plane]()


class Testimony(NamedTuple):
    """One view's Gaussian over the twist, in information form."""

    information: Float[np.ndarray, "6 6"]
    pull: Twist
    age: int
    agreement: float


def moved(pose: Poses, twist: Twist, scale: float) -> Poses:
    return pose @ geometry.compose(cv2.Rodrigues(twist[3:])[0], twist[:3] * scale)


def consult(album: Album, image: Rgba, lens: Lens, guess: Poses) -> list[Testimony]:
    """About the twist from `guess`, newest first."""
    views, grey = _choose(album, guess, lens), cache(partial(to_grey, image))

    def heard_at(twist: Twist) -> list[Testimony]:
        pose = moved(guess, twist, album.scale)
        heard = filter(None, (_testimony(album, view, grey(1), lens, pose) for view in views))
        return [each._replace(pull=each.pull + each.information @ twist) for each in heard]

    twist = np.zeros(6)
    heard = heard_at(twist)
    if views and _agreement(heard) < _PLENTY:  # The guess may be off by more than patches reach.
        halvings = int(np.log2(min(image.shape[:2]) / _COARSEST))
        for coarser in (2**each for each in range(min(halvings, 2), -1, -1)):
            theirs, pose = to_grey(views[0].image, coarser), moved(guess, twist, album.scale)
            motion = _motion(album, views[0], pose)
            twist = twist + _fit(album, views[0], theirs, grey(coarser), lens, motion)[0]
        if _agreement(again := heard_at(twist)) > max(2 * _SOME, 1.3 * _agreement(heard)):
            heard = again
    return sorted(heard, key=lambda each: each.age)


def _agreement(heard: list[Testimony]) -> float:
    return max((each.agreement for each in heard), default=0.0)


def _choose(album: Album, pose: Poses, lens: Lens) -> list[View]:
    """The nearest views, which measure best, and the oldest, which have drifted least."""
    kept = album.kept
    poses, times, typical = (each[: len(kept)] for each in (kept.poses, kept.times, kept.typical))
    apart = np.linalg.norm(poses[:, :3, 3] - pose[:3, 3], axis=1) * typical.clip(0.3 / album.scale)
    turned = np.arccos((poses[:, :3, 2] @ pose[:3, 2]).clip(-1, 1)) / np.arctan(0.5 / lens[0])
    costs = (apart / _APART) ** 2 + (turned / _TURNED) ** 2
    usable, close = np.flatnonzero(costs < 1), np.flatnonzero(costs < 0.5)
    chosen = *usable[costs[usable].argsort()[:_NEAREST]], *close[times[close].argsort()[:_OLDEST]]
    return [kept[index] for index in dict.fromkeys(chosen)]


def _motion(album: Album, view: View, pose: Poses) -> Float[np.ndarray, "3 4"]:
    return np.linalg.solve(pose, view.pose)[:3] / (1, 1, 1, album.scale)


def _fit(
    album: Album, view: View, theirs: Plane, ours: Plane, lens: Lens, motion: np.ndarray
) -> tuple[Twist, np.ndarray, Twist, float]:
    nearness = view.nearness * np.float32(album.scale)
    patches, tried = follow_patches(
        theirs, nearness, view.confidence, view.lens, ours, lens, motion
    )
    twist, information, pull, agreeing = fit_motion(patches, motion, _LOOSE)
    return twist, information, pull, agreeing / (tried + _DOUBTERS)


def _testimony(album: Album, view: View, grey: Plane, lens: Lens, pose: Poses) -> Testimony | None:
    if view not in _GREYS:
        _GREYS[view] = to_grey(view.image, 1)
    motion = _motion(album, view, pose)
    _, information, pull, agreement = _fit(album, view, _GREYS[view], grey, lens, motion)
    if agreement < _SOME:
        return None
    pixel = 1 / (lens[0] * grey.shape[1])
    lengths = (_LENGTH_FLOOR * pixel) ** 2 + _BASELINE_FLOOR**2 * (motion[:, 3] ** 2).sum()
    # A wrong focal length stretches every turn.
    angles = (_ANGLE_FLOOR * pixel) ** 2 + album.lens_doubt**2 * (3 - np.trace(motion[:, :3]))
    soften = np.linalg.inv(_OVERSTATED * np.eye(6) + information * np.repeat([lengths, angles], 3))
    return Testimony(soften @ information, soften @ pull, album.kept.clock - view.time, agreement)
