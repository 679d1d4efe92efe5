"""A heading that does not drift. In a built place, most level edges run in a few directions.

Those are found in the oldest kept views, so they need not be at right angles. Where the edges
agree on none, as among trees, the compass says nothing.
"""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from jaxtyping import Float

from scenemem import geometry
from scenemem.kept.album import Album
from scenemem.kept.sampling import fast
from scenemem.kept.view import Lens, Rgba, View
from scenemem.queries.tracking.edges import Edges, straight_edges

Bearings = Float[np.ndarray, "line 2"]
"""The direction that each edge has on the ground if it is level, from 0 to π; and its deviation."""

_BEST, _WORST = np.radians(0.25), np.radians(4)
_BINS = 180
_SHARE = 0.08  # Of all the edges' weight, that a direction must hold.
_AGREED = 0.3  # Of an image's edges, for a reading.
_ORDERLY = 0.55  # Of the older edges: with fewer along the usual directions, it cannot be trusted.
_WITNESSES = 96  # The oldest views.

_BEARINGS = WeakKeyDictionary[View, tuple[Lens, bytes, Bearings]]()


class Reading(NamedTuple):
    turn: float
    """That the camera's heading needs."""
    variance: float


def read_compass(
    album: Album, image: Rgba, lens: Lens, rotation: Float[np.ndarray, "3 3"], doubt: float
) -> Reading | None:
    """`rotation` is the camera's in the upright frame, with a heading that is off by `doubt`."""
    kept, upright = album.kept, geometry.upright(album.up)[:3, :3]
    oldest, key = kept.times[: len(kept)].argsort()[:_WITNESSES], upright.round(3).tobytes()
    lines = []
    for view in map(kept.__getitem__, oldest.tolist()):
        known = _BEARINGS.get(view)
        if known is None or known[0] is not view.lens or known[1] != key:
            found = bearings(straight_edges(view.image), view.lens, upright @ view.pose[:3, :3])
            known = _BEARINGS[view] = view.lens, key, found
        lines.append(known[2])
    usual = directions(witnessed := np.concatenate(lines))
    if heading(witnessed, usual, 0.1 * _BEST)[2] < _ORDERLY:
        return None
    turn, variance, share = heading(bearings(straight_edges(image), lens, rotation), usual, doubt)
    return Reading(turn, variance + (album.lens_doubt / 2) ** 2) if share > _AGREED else None


@fast
def bearings(edges: Edges, lens: Lens, rotation: Float[np.ndarray, "3 3"]) -> Bearings:
    """`rotation` is the camera's, in a frame with z up."""
    found, count = np.empty((len(edges), 2)), 0
    for u0, v0, u1, v1, error in edges:
        x0, y0 = (u0 - lens[2]) / lens[0], (v0 - lens[3]) / lens[1]
        x1, y1 = (u1 - lens[2]) / lens[0], (v1 - lens[3]) / lens[1]
        # The plane through the camera and the edge holds one level direction.
        plane = (y0 - y1, x1 - x0, x0 * y1 - x1 * y0)
        east = rotation[0, 0] * plane[0] + rotation[0, 1] * plane[1] + rotation[0, 2] * plane[2]
        north = rotation[1, 0] * plane[0] + rotation[1, 1] * plane[1] + rotation[1, 2] * plane[2]
        rise0 = rotation[2, 0] * x0 + rotation[2, 1] * y0 + rotation[2, 2]
        rise1 = rotation[2, 0] * x1 + rotation[2, 1] * y1 + rotation[2, 2]
        up = rotation[2, 0] * plane[0] + rotation[2, 1] * plane[1] + rotation[2, 2] * plane[2]
        flat = east**2 + north**2
        # An upright edge, or one that crosses the horizon, cannot be level.
        if rise0 * rise1 <= 0 or up * up < 0.03 * flat:
            continue
        sway = np.sqrt((rise0**2 + rise1**2) * (flat + up * up)) / (flat + 1e-12)
        deviation = error / lens[0] * sway
        if deviation < _WORST:
            found[count, 0] = np.arctan2(east, -north) % np.pi
            found[count, 1], count = np.hypot(deviation, _BEST), count + 1
    return found[:count]


@fast
def directions(lines: Bearings) -> Float[np.ndarray, "direction 2"]:
    """The directions that many edges share, each with its variance."""
    votes = np.zeros(_BINS)
    for bearing, deviation in lines:
        votes[int(bearing / np.pi * _BINS) % _BINS] += 1 / deviation
    around = votes + np.roll(votes, 1) + np.roll(votes, -1)
    enough, found, count = max(_SHARE * votes.sum(), 1.5 / _BEST), np.empty((_BINS, 2)), 0
    while around.max() > enough:
        peak = around.argmax()
        for step in range(-8, 9):
            around[(peak + step) % _BINS] = 0
        first = np.array([[(peak + 0.5) * np.pi / _BINS, 0.0]])
        turn, variance, _ = heading(lines, first, np.radians(1.5))
        found[count, 0], found[count, 1], count = first[0, 0] - turn, variance, count + 1
    return found[:count]


@fast
def heading(lines: Bearings, known: Any, doubt: float) -> tuple[float, float, float]:
    """The turn that brings edges onto known directions, if it is about `doubt` or less; its
    variance; and the share of the edges that agree."""
    misses, extra = np.full(len(lines), np.pi), 0.0
    for index in range(len(lines)):
        for direction, variance in known:
            miss = (direction - lines[index, 0] + np.pi / 2) % np.pi - np.pi / 2
            if abs(miss) < abs(misses[index]):
                misses[index], extra = miss, max(extra, variance)
    turn, total, pull, agreeing = 0.0, 0.0, 0.0, 0.0
    for width in (2 * doubt, doubt, 0.0, 0.0):
        total, pull, agreeing = 1e-9, 0.0, 0.0
        for index in range(len(lines)):
            variance = lines[index, 1] ** 2
            trust = 1 / (1 + (misses[index] - turn) ** 2 / (6 * variance + width**2)) ** 2
            total, pull = total + trust / variance, pull + trust * misses[index] / variance
            agreeing += trust / lines[index, 1]
        turn = pull / (total + 1 / (3 * doubt) ** 2)
    return pull / total, 1 / total + extra, agreeing / ((1 / lines[:, 1]).sum() + 1e-9)
