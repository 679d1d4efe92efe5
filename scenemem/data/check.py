"""Do a dataset's poses agree with its images? If not, which import option would mend them?"""

from dataclasses import replace
from itertools import product
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from scenemem import geometry
from scenemem.data import overlap
from scenemem.data.conventions import Convention
from scenemem.data.sources import FileSource

_PAIRS, _DRAWS = 200, 800
_CLEAR = 3.5  # Standard errors.
_ENOUGH_TO_BLAME = 50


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
    pairs = overlap.similar_pairs(source.draw, _PAIRS, _DRAWS)
    if pairs is None or pairs.poses.shape[1] < 3:
        return Verdict("unknown", "Too few views overlap to tell whether the poses are right.", {})
    stored, count = source.file.convention, pairs.poses.shape[1]
    own = _fitted(pairs, pairs.poses)
    others = {
        _options(stored, other): _fitted(pairs, other.apply(stored.undo(pairs.poses)))
        for other in _conventions(stored)
    }
    fits = {name: float(each.fit.mean()) for name, each in {"as they are": own, **others}.items()}
    # Some conventions differ only by a turn of the whole world; the plainest is named.
    top = max(fits[name] for name in others)
    name = min((name for name in others if fits[name] > 0.99 * top), key=lambda x: x.count("--"))
    better = _errors(others[name].fit - own.fit) > _CLEAR and fits[name] > 1.04 * own.fit.mean()
    if better and min(_evidence(pairs, others[name])) > 2:
        advice = f"Another convention fits clearly better. Import again with: {name}"
        return Verdict("disagree", advice, fits)

    turns, moves = _evidence(pairs, own)
    places_fit = _errors(pairs.nearness - 0.5) > _CLEAR
    if count >= _ENOUGH_TO_BLAME and places_fit and (turns < _CLEAR or moves < 2):
        advice = (
            "Views that look alike stand near each other, but their headings explain nothing, "
            "as when degrees are read as radians. Import again with: --angles degrees"
        )
        return Verdict("disagree", advice, fits)
    if max(turns, moves) > _CLEAR:
        found = f"in {count} pairs of views, best at a field of view near {own.field_of_view:.0f}°"
        return Verdict("agree", f"Poses and images agree {found}.", fits)
    return Verdict("unknown", "Views overlap too little to tell whether the poses are right.", fits)


def _fitted(pairs: overlap.Pairs, poses: np.ndarray) -> _Fitted:
    return _Fitted(poses, *overlap.best_fit(pairs, poses))


def _conventions(stored: Convention) -> list[Convention]:
    """Every mix of axes, direction and yaw, and the other quaternion order with either axes."""
    axes, flags = ("opencv", "opengl"), (False, True)
    mixed = [
        Convention(axes=kind, world_to_camera=inverse, mirror_yaw=mirror)  # type: ignore[arg-type]
        for kind, inverse, mirror in product(axes, flags, flags)
    ]
    reordered = [
        replace(stored, quaternion=order, world_to_camera=inverse)  # type: ignore[arg-type]
        for order, inverse in product(("wxyz", "xyzw"), flags)
    ]
    return [each for each in mixed if each != stored] + reordered


def _options(stored: Convention, wanted: Convention) -> str:
    changes = []
    for name in ("axes", "quaternion", "world_to_camera", "mirror_yaw"):
        value, flag = getattr(wanted, name), name.replace("_", "-")
        if value != getattr(stored, name):
            changes.append(
                {True: f"--{flag}", False: f"--no-{flag}"}.get(value, f"--{flag} {value}")
            )
    return " ".join(changes)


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
        falls.append(_errors(own - np.mean(fits, 0)))
    return falls[0], falls[1]


def _errors(samples: Float[np.ndarray, " sample"]) -> float:
    """How many standard errors the mean lies above zero."""
    if len(samples) < 3:
        return 0.0
    return float(samples.mean() / (samples.std(ddof=1) + 1e-6) * len(samples) ** 0.5)
