"""Which kept views see what a camera sees, judged on a coarse grid of its pixels."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from scenemem.geometry import Poses
from scenemem.kept import compare
from scenemem.kept.compare import ANGLE, BLUR, CONFIDENCE, HIDDEN, MARGIN, WEIGHT
from scenemem.kept.sampling import fast
from scenemem.kept.splat import guess_depth
from scenemem.kept.store import KeptViews
from scenemem.kept.view import Lens, Plane, resized
from scenemem.kept.warps import pair

PROBES = 9, 12
_GUESSERS = 8
_BEST_ANGLES = 0.15, 0.06, 0.25, 0.12  # Short baselines are unambiguous, and long ones precise.
_ALIKE = 0.05  # Radians between rays, within which a view adds little to another.
_FADED = 0.1

type Worth = Float[np.ndarray, "view probe"]


class Overlap(NamedTuple):
    views: Int[np.ndarray, " view"]
    cues: Float[np.ndarray, "view cue probe"]
    depth: float
    """The median of what the camera is expected to see."""

    def sources(self, count: int) -> Int[np.ndarray, " chosen"]:
        """Views that together show the most of it, from the nearest directions."""
        worth = np.sqrt(self.cues[:, WEIGHT])
        return self.views[_greedy(worth[None], count, 0.15)]

    def partners(self) -> Int[np.ndarray, " chosen"]:
        """Views that together give the most of it a useful parallax."""
        worth = np.stack([self.parallax(angle) for angle in _BEST_ANGLES])
        return self.views[_greedy(worth, len(_BEST_ANGLES), 0.5)]

    def parallax(self, best_angle: float = _BEST_ANGLES[0]) -> Worth:
        off = np.log(self.cues[:, ANGLE] / np.float32(best_angle) + np.float32(1e-3))
        return self.seen() * np.exp(-(off**2) / 2 - np.minimum(3 * self.cues[:, BLUR] ** 2, 9))

    def seen(self) -> Worth:
        blocked = self.cues[:, HIDDEN].clip(0) * self.cues[:, CONFIDENCE] / 0.25
        return (self.cues[:, MARGIN] > 0) / (1 + blocked**2)

    def likeness(self) -> Worth:
        """How nearly each view stands in for the camera."""
        apart = (self.cues[:, ANGLE] / _ALIKE) ** 2 + (self.cues[:, BLUR] / 0.15) ** 2
        return (self.cues[:, MARGIN] > 0) * np.exp(-np.minimum(apart, 30))

    def novelty(self) -> float:
        """The share of the camera's view for which no kept view stands in."""
        return float((1 - self.likeness().max(0, initial=0)).mean())


def overlap(
    kept: KeptViews,
    pose: Poses,
    lens: Lens,
    scale: float,
    nearness: Plane | None = None,
    without: int | None = None,
) -> Overlap:
    """`nearness` is the camera's, if that is known."""
    views = kept.candidates(pose, without)
    if not len(views):
        return Overlap(views, np.zeros((0, compare.CUES, PROBES[0] * PROBES[1]), np.float32), scale)
    pairs, strength = (
        pair(pose, lens, kept.poses[views], kept.lenses[views], scale),
        kept.strengths(views),
    )
    theirs, confidence = kept.coarse[views, 0] * np.float32(scale), kept.coarse[views, 1]
    if nearness is None:
        first = slice(_GUESSERS)
        probes = guess_depth(
            theirs[first], confidence[first], pairs.take(first), strength[first], PROBES
        ).nearness
    else:
        probes = resized(nearness, PROBES) * np.float32(scale)
    cues = compare.compare(probes, lens, theirs, confidence, pairs, strength)
    solid = np.sort(probes[probes > 0.03], None)
    depth = scale / float(solid[len(solid) // 2]) if len(solid) else scale
    return Overlap(views, cues.reshape(len(views), compare.CUES, -1), depth)


def fade(kept: KeptViews, found: Overlap, share: float) -> list[int]:
    """Weaken the views that a new one overlaps. Returns those to drop, highest number first."""
    faded = []
    for index, seen in zip(found.views.tolist(), found.seen().mean(1).tolist(), strict=True):
        kept[index].strength *= 1 - share * seen
        kept[index].strength = max(kept[index].strength, 1e-3)
        if kept[index].strength < _FADED and seen > 0.5:
            faded.append(index)
    return sorted(faded, reverse=True)


@fast
def _greedy(worth: Any, count: int, enough: float) -> Any:
    """Each pick is the view that adds most where the others have given least. Picks take turns
    among the measures of worth along the first axis."""
    measures, views, probes = worth.shape
    have, chosen = np.zeros(probes, np.float32), np.full(min(count, views), -1)
    for pick in range(len(chosen)):
        values, most = worth[pick % measures], np.float32(-1)
        for view in range(views):
            gain = np.float32(0)
            for probe in range(probes):
                gain += values[view, probe] / (
                    np.float32(enough) + have[probe] + values[view, probe]
                )
            if gain > most and not np.any(chosen[:pick] == view):
                chosen[pick], most = view, gain
        have += values[chosen[pick]]
    return chosen
