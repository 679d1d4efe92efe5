"""Do a dataset's poses agree with its images? If not, which import option would mend them?"""

from dataclasses import replace
from itertools import product
from typing import Literal, NamedTuple, get_args

import numpy as np
from jaxtyping import Float

from scenemem import geometry
from scenemem.data import matches, overlap
from scenemem.data.conventions import Axes, Convention
from scenemem.data.lens import Lens
from scenemem.data.matches import CLEAR, errors_above_zero
from scenemem.data.sources import FileSource
from scenemem.data.store import SceneFile

_PAIRS, _DRAWS = 200, 800
_ENOUGH_TO_BLAME = 50
_FAINT = 0.3
_UNEXPLAINED = (
    "Many points match between views, but the poses explain few of them. "
    "Either textures repeat, or images and poses are wrongly paired."
)
_ADVICE = "Another convention fits clearly better. Import again with: "


class Verdict(NamedTuple):
    outcome: Literal["agree", "disagree", "unknown"]
    explanation: str
    fits: dict[str, float]
    """From 0 to 1, for the poses as they are and under each other convention."""


class _Fitted(NamedTuple):
    poses: Float[np.ndarray, "2 pair 4 4"]
    field_of_view: float
    fit: Float[np.ndarray, " pair"]


def check_poses(source: FileSource) -> Verdict:
    """By matched points where the images have enough, and otherwise by plane-sweep stereo."""
    try:
        source.check_trainable()
    except ValueError as error:
        return Verdict("disagree", str(error), {})
    matched = _by_matches(SceneFile(source.file.path))
    if matched.outcome != "unknown":
        return matched
    swept = _by_sweep(source)
    return matched if swept.outcome == "agree" and matched.explanation else swept


def _by_matches(file: SceneFile) -> Verdict:
    """An unknown outcome has an explanation only if it speaks against the poses."""
    ends, poses = np.cumsum(file.view_counts), {}

    def view(index: int) -> tuple[np.ndarray, Lens | None]:
        scene = int(np.searchsorted(ends, index, "right"))
        read = file.read(scene, np.array([index - ends[scene] + file.view_counts[scene]]))
        poses[index], known = read.poses[0], read.intrinsics
        return read.images[0], None if known is None else Lens(*read.size[::-1], *known[0].tolist())

    scenes = [range(end - count, end) for end, count in zip(ends, file.view_counts, strict=True)]
    found = matches.find_matches(view, [scene for scene in scenes if len(scene) > 1])
    if found.pairs < 3:
        return Verdict("unknown", "", {})
    stored, pairs = file.convention, np.array([[poses[i] for i in row] for row in found.views])
    own = matches.explained(found, pairs)
    others = {
        other.flags(stored): matches.explained(found, other.apply(stored.undo(pairs)))
        for other in _conventions(stored, get_args(Axes))
    }
    fits = {name: float(fit.mean()) for name, fit in {"as they are": own, **others}.items()}
    name = _plainest(fits)
    if matches.is_convincing(others[name]) and matches.is_better(others[name], own):
        return Verdict("disagree", _ADVICE + name, fits)
    beaten = np.mean([matches.is_better(own, fit) for fit in others.values()])
    # Repeating textures give false matches, which lower every convention's fit alike.
    stands_out = own.mean() >= max(_FAINT, 0.99 * fits[name]) and beaten > 0.75
    if stands_out or (own.mean() > max(matches.EXPLAINED, 0.9 * fits[name]) and beaten):
        return Verdict("agree", f"Poses and images agree in {found.pairs} pairs of views.", fits)
    against = found.pairs >= _ENOUGH_TO_BLAME and own.mean() < _FAINT / 2
    return Verdict("unknown", _UNEXPLAINED * bool(against), fits)


def _plainest(fits: dict[str, float]) -> str:
    """Of the best other conventions. Some differ only by a turn of the whole world."""
    _, *names = fits
    top = max(fits[name] for name in names)
    return min((name for name in names if fits[name] >= 0.99 * top), key=lambda x: x.count("--"))


def _by_sweep(source: FileSource) -> Verdict:
    pairs = overlap.similar_pairs(source.draw, _PAIRS, _DRAWS)
    if pairs is None or pairs.poses.shape[1] < 3:
        return Verdict("unknown", "Too few views overlap to tell whether the poses are right.", {})
    stored, count = source.file.convention, pairs.poses.shape[1]
    own = _fitted(pairs, pairs.poses)
    others = {
        other.flags(stored): _fitted(pairs, other.apply(stored.undo(pairs.poses)))
        for other in _conventions(stored, ("opencv", "opengl"))
    }
    fits = {name: float(each.fit.mean()) for name, each in {"as they are": own, **others}.items()}
    name = _plainest(fits)
    better = (
        errors_above_zero(others[name].fit - own.fit) > CLEAR and fits[name] > 1.04 * own.fit.mean()
    )
    if better and min(_evidence(pairs, others[name])) > 2:
        return Verdict("disagree", _ADVICE + name, fits)

    turns, moves = _evidence(pairs, own)
    places_fit = errors_above_zero(pairs.nearness - 0.5) > CLEAR
    if count >= _ENOUGH_TO_BLAME and places_fit and (turns < CLEAR or moves < 2):
        advice = (
            "Views that look alike stand near each other, but their headings explain nothing, "
            "as when degrees are read as radians. Import again with: --angles degrees"
        )
        return Verdict("disagree", advice, fits)
    if max(turns, moves) > CLEAR:
        found = f"in {count} pairs of views, best at a field of view near {own.field_of_view:.0f}°"
        return Verdict("agree", f"Poses and images agree {found}.", fits)
    return Verdict("unknown", "Views overlap too little to tell whether the poses are right.", fits)


def _fitted(pairs: overlap.Pairs, poses: np.ndarray) -> _Fitted:
    return _Fitted(poses, *overlap.best_fit(pairs, poses))


def _conventions(stored: Convention, axes: tuple[Axes, ...]) -> list[Convention]:
    """Every mix of these axes, direction and yaw, and the other quaternion order."""
    flags = False, True
    mixed = [
        Convention(axes=kind, world_to_camera=inverse, mirror_yaw=mirror, yaw_zero=stored.yaw_zero)
        for kind, inverse, mirror in product(axes, flags, flags)
    ]
    reordered = [
        replace(stored, quaternion=order, world_to_camera=inverse)  # type: ignore[arg-type]
        for order, inverse in product(("wxyz", "xyzw"), flags)
    ]
    return [each for each in mixed if each != stored] + reordered


def _evidence(pairs: overlap.Pairs, fitted: _Fitted) -> tuple[float, float]:
    """By how many standard errors the fit falls when each second camera is turned at random by
    about 15°, and when it is moved in a random direction instead of its own."""
    poses, angle, own = fitted
    rng, relative = np.random.default_rng(0), geometry.invert(poses[0]) @ poses[1]
    count = len(relative)
    about_y = geometry.upright((0, 1, 0))
    falls = []
    for part, spread in ((np.s_[:, :3, :3], 0.25), (np.s_[:, :3, 3:], np.pi)):
        fits = []
        for sign in (1, -1):
            errors = np.zeros((count, 3))
            errors[:, 2] = sign * spread * rng.uniform(0.5, 1, count)
            turn = (about_y.T @ geometry.ground_motion(errors) @ about_y)[:, :3, :3]
            spoiled = relative.copy()
            spoiled[part] = turn @ relative[part]
            fits.append(overlap.fit(pairs, np.stack([poses[0], poses[0] @ spoiled]), angle))
        falls.append(errors_above_zero(own - np.mean(fits, 0)))
    return falls[0], falls[1]
