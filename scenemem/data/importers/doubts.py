"""Where a file does not say what its poses mean, its pictures decide."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from scenemem import geometry
from scenemem.data import matches
from scenemem.data.conventions import Axes, Convention, Heading
from scenemem.data.importers.capture import Capture, Doubt, blaming
from scenemem.data.importers.pictures import decode
from scenemem.data.lens import Lens
from scenemem.frames import spaced

_SCENES_TRIED = 12
_NOT_THE_USUAL = Convention()
"""What pictures show that rule out the usual reading, but leave several others."""
_RULED_OUT = (
    "its pictures rule out the usual reading of its poses, but cannot choose among the others; "
    "say which with --axes, --world-to-camera, --mirror-yaw, --yaw-zero or --angles"
)
_UNCLEAR = (
    "it does not say which way its camera's axes point, and its pictures cannot tell; pass --axes "
    f"with one of {', '.join(get_args(Axes))}, and --world-to-camera if the poses are inverted"
)


class Reading(NamedTuple):
    convention: Convention
    note: str = ""


def poses_as(capture: Capture, convention: Convention) -> geometry.Poses:
    other = capture.doubt.in_degrees if capture.doubt and convention.angles == "degrees" else None
    return convention.apply(capture.poses if other is None else other)


def remaining(capture: Capture, given: Convention) -> Capture:
    """Options that say how poses are meant are trusted, and leave no doubt."""
    doubt = capture.doubt
    said = given.axes, given.world_to_camera, given.mirror_yaw, given.yaw_zero, given.quaternion
    if not (doubt and any(said)):
        return capture
    if doubt.refusal:
        raise ValueError(doubt.refusal)
    return capture._replace(doubt=None)


def decide(
    paths: Sequence[Path], captures: Sequence[Capture], usual: Sequence[Convention]
) -> list[Convention | None]:
    """What each capture's pictures show. Of many only a few are tried, if those agree."""

    def look(number: int) -> Convention | None:
        with blaming(paths[number]):
            return _shown(captures[number], usual[number])

    doubted = [number for number, capture in enumerate(captures) if capture.doubt]
    tried = [doubted[index] for index in spaced(len(doubted), _SCENES_TRIED)] if doubted else []
    shown = {number: look(number) for number in tried}
    found = set(filter(None, shown.values())) - {_NOT_THE_USUAL}
    if len(found) > 1:
        shown |= {n: look(n) for n in doubted if n not in shown}
    elif found:
        shown = {n: each for n in doubted for each in found if each in _ways(captures[n], usual[n])}
    return [shown.get(number) for number in range(len(captures))]


def settle(capture: Capture, usual: Convention, shown: Convention | None) -> Reading:
    doubt = capture.doubt
    if doubt is None:
        return Reading(usual)
    if shown == _NOT_THE_USUAL:
        raise ValueError(doubt.refusal or _RULED_OUT)
    if shown:
        return Reading(shown, f"Poses are read as {_words(shown, doubt)}; the pictures agree.")
    if not (doubt.assume or (not doubt.headings and _is_level(usual.apply(capture.poses)))):
        raise ValueError(doubt.refusal or _UNCLEAR)
    note = f"Poses are assumed to be {_words(usual, doubt)}; the pictures cannot tell."
    return Reading(usual, note)


def _words(convention: Convention, doubt: Doubt) -> str:
    if doubt.headings:
        turning = "clockwise" if convention.mirror_yaw else "anticlockwise"
        unit = "" if doubt.in_degrees is None else f" in {convention.angles or 'radians'}"
        return f"a yaw{unit}, {turning} from {convention.yaw_zero or '+x'}"
    direction = "world-to-camera" if convention.world_to_camera else "camera-to-world"
    order = f" and quaternions as {convention.quaternion or 'xyzw'}" * doubt.quaternion
    return f"{direction}, with {convention.axes} axes{order}"


def _ways(capture: Capture, usual: Convention) -> list[Convention]:
    """The plainest first."""
    doubt, flags = capture.doubt or Doubt(), (False, True)
    if doubt.headings:
        units = [usual] + [replace(usual, angles="degrees")] * (doubt.in_degrees is not None)
        zeros = None, *get_args(Heading)[1:]
        return [
            replace(unit, yaw_zero=zero, mirror_yaw=mirror)
            for zero, mirror, unit in product(zeros, flags, units)
        ]
    orders = [usual] + [replace(usual, quaternion="wxyz")] * doubt.quaternion
    return [
        replace(order, axes=axes, world_to_camera=inverse)
        for axes, order, inverse in product(
            dict.fromkeys((usual.axes, *get_args(Axes))), orders, flags
        )
    ]


def _shown(capture: Capture, usual: Convention) -> Convention | None:
    def view(index: int) -> tuple[np.ndarray, Lens | None]:
        lens = capture.lenses[index] if capture.lenses else None
        return decode(capture.pictures[index], lens), lens

    found = matches.find_matches(view, [range(len(capture.poses))])
    if not found.pairs:
        return None
    poses = {way: poses_as(capture, way) for way in _ways(capture, usual)}
    fits = {way: matches.explained(found, each[found.views]) for way, each in poses.items()}
    best = max(fits.values(), key=np.mean)
    chosen, *rivals = (way for way, fit in fits.items() if not matches.is_better(best, fit))
    alone = all(_is_fancier(way, chosen) or _same_path(poses[chosen], poses[way]) for way in rivals)
    if chosen == usual:
        return usual if alone and fits[usual].mean() > matches.EXPLAINED else None
    if not matches.is_convincing(fits[chosen]):
        return None
    return chosen if alone else _NOT_THE_USUAL


def _is_fancier(way: Convention, chosen: Convention) -> bool:
    """Whether a tie counts against it. On level ground, left-handed axes always tie."""
    plain_yaw = replace(way, mirror_yaw=False, yaw_zero=None)
    return way.axes in ("unity", "unreal") or plain_yaw == chosen


def _same_path(first: geometry.Poses, second: geometry.Poses) -> bool:
    a, b = (geometry.invert(poses[:1]) @ poses for poses in (first, second))
    apart = np.abs(a - b).max(0)
    return bool(
        apart[:3, :3].max() < 0.01 and apart[:3, 3].max() <= 0.01 * np.abs(a[:, :3, 3]).max()
    )


def _is_level(poses: geometry.Poses) -> bool:
    """Upright in a world with z up, which poses read the wrong way hardly ever are."""
    return bool(np.allclose(poses[:, 2, 1], -1, atol=1e-3))
