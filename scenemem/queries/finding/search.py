"""A search of one scene, and its answer."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from scenemem.geometry import Poses
from scenemem.kept.album import Album
from scenemem.queries.finding.examples import Example
from scenemem.queries.finding.things import Places, find_things

FOUND = 0.5
"""The score from which a thing counts as found."""

_FAINTEST = 0.1
_SIGHT = 3.0  # In scales: views further than this from where a search looks are left out.


class Found(NamedTuple):
    places: Any
    """The centre of each thing, (thing, 3), best first."""
    scores: Any
    """From 0 to 1. At 0.5 or more a thing is found; under that, it is only somewhat alike."""

    @property
    def sure(self) -> Any:
        """The places of the things that are found."""
        return self.places[self.scores >= FOUND]


class Region(NamedTuple):
    """A ball, or with two coordinates an upright cylinder. `frame` leads to that of `centre`."""

    centre: Float[np.ndarray, " xy_or_xyz"]
    radius: float
    frame: Poses

    def holds(self, points: Places, margin: float = 0.0) -> np.ndarray:
        offsets = points @ self.frame[: len(self.centre), :3].T - self.centre
        return np.linalg.norm(offsets, axis=1) <= self.radius + margin


def search(album: Album, example: Example, count: int, region: Region | None) -> Found:
    kept = album.kept
    among = np.arange(len(kept))
    if region is not None:
        among = among[region.holds(kept.poses[among, :3, 3], _SIGHT * album.scale)]
    places, scores = find_things(kept, among, example, album.scale)
    if region is not None:
        scores = scores * region.holds(places)
    best = np.argsort(-scores, kind="stable")[: min(count, (scores >= _FAINTEST).sum())]
    return Found(places[best], scores[best])
