"""Blobs of many views, joined into things; and whether later views still show each."""

from typing import Any

import numpy as np
from jaxtyping import Float, Int

from scenemem.kept.sampling import fast
from scenemem.kept.store import KeptViews
from scenemem.queries.finding.blobs import (
    AREA,
    CONFIDENCE,
    CUT,
    MATCH,
    NEARNESS,
    PIXELS,
    Blobs,
    U,
    V,
)
from scenemem.queries.finding.examples import Example

Places = Float[np.ndarray, "thing 3"]

_FURTHEST = 8.0  # In scales: where a blob with no depth is taken to be.
_WELL_SEEN = 0.02  # Past this share of an image, a larger blob says no more.
_GLIMPSE = 6e-4  # A thing that never covered more of an image than this is in doubt.


def find_things(
    kept: KeptViews, among: Int[np.ndarray, " view"], example: Example, scale: float
) -> tuple[Places, Float[np.ndarray, " thing"]]:
    """Centres and scores, in no order. `scale` is the typical depth of a view."""
    searched = [(index, example.blobs(kept[index])) for index in among.tolist()]
    found = {index: blobs for index, blobs in searched if blobs is not None}
    counts = np.array([len(blobs) for blobs in found.values()], np.int64)
    if not counts.sum():
        return np.zeros((0, 3)), np.zeros(0)
    views, blobs = np.array(list(found)), np.concatenate(list(found.values()))
    poses, lenses, of_blob = kept.poses[views], kept.lenses[views], np.repeat(views, counts)

    lens = kept.lenses[of_blob]
    rays = np.column_stack([(blobs[:, [U, V]] - lens[:, 2:]) / lens[:, :2], np.ones(len(blobs))])
    lengths = np.linalg.norm(rays, axis=1)
    directions = np.einsum("bij,bj->bi", kept.poses[of_blob, :3, :3], rays / lengths[:, None])
    angles = np.sqrt(blobs[:, AREA] / (np.pi * lens[:, 0] * lens[:, 1] * lengths**3))
    weights = np.minimum(blobs[:, AREA], _WELL_SEEN) * np.where(blobs[:, CUT] > 0, 0.05, 1)
    # A thing may be partly hidden, or run into a wall of its colour, so good sightings count most.
    weights *= blobs[:, MATCH] ** 5
    depths = 1 / np.maximum(blobs[:, NEARNESS], 1 / (_FURTHEST * scale))
    # A view shows a thing's front, which lies about a radius before its centre.
    distances, doubts = _ranged(blobs, lengths * depths * (1 + angles), angles, depths / scale)
    origins = kept.poses[of_blob, :3, 3]
    # Ties go by time, so that no result depends on where views are stored.
    order = np.lexsort((kept.times[of_blob], -weights))
    owners, centres, radii = _join(
        order, origins, directions, distances, doubts, angles, blobs[:, CUT] > 0
    )

    matches = np.bincount(owners, weights * blobs[:, MATCH]) / np.bincount(owners, weights)
    largest = np.zeros(len(centres))
    np.maximum.at(largest, owners, blobs[:, AREA])
    presence = _presence(
        centres,
        radii,
        largest,
        poses,
        lenses,
        kept.times[views],
        views,
        kept.coarse,
        np.concatenate([[0], counts.cumsum()]),
        owners,
        directions,
        angles,
    )
    return centres, matches * largest / (largest + _GLIMPSE) * presence


def _ranged(
    blobs: Blobs, distances: np.ndarray, angles: np.ndarray, depths: np.ndarray
) -> tuple[Float[np.ndarray, " blob"], Float[np.ndarray, " blob"]]:
    """Distances, and their deviations as shares of them. `depths` are in scales.

    Depth is poor for what is small and far. But things that look alike are mostly of a size, so
    the best sightings tell how far off the others are.
    """
    unsure, small = (1 - blobs[:, CONFIDENCE]) ** 3, 1 / blobs[:, PIXELS]
    by_depth = 0.01 + 0.3 * unsure + 3 * small + (0.15 * depths) ** 2
    whole = (blobs[:, CUT] == 0) * blobs[:, MATCH] ** 6
    if not whole.any():
        return distances, np.sqrt(by_depth)
    sizes = np.log(distances * angles)
    usual = np.average(sizes, weights=whole / by_depth**4)
    by_size = (0.02 + 0.5 * small) / (whole + 1e-6)
    trust = by_depth / (by_depth + by_size)
    doubts = np.sqrt(np.maximum(by_depth * (1 - trust), by_depth.min()))
    return distances * np.exp(trust * (usual - sizes)), doubts


@fast
def _join(
    order: Any, origins: Any, directions: Any, distances: Any, spreads: Any, angles: Any, cuts: Any
) -> tuple[Any, Any, Any]:
    """Each blob, the best first, joins the thing that its ray meets at a fitting distance, or else
    starts one. A centre is the least-squares meeting of rays, helped by their depths."""
    count, owners = 0, np.empty(len(order), np.int64)
    centres, radii = np.empty((len(order), 3)), np.empty(len(order))
    firsts, pulls = np.empty((len(order), 3)), np.zeros((len(order), 3))
    informations, doubts = np.zeros((len(order), 3, 3)), np.empty((len(order), 3, 3))
    members = np.zeros(len(order))
    for blob in order:
        origin, ray, distance = origins[blob], directions[blob], distances[blob]
        cut, doubt = cuts[blob], spreads[blob]
        best, least = count, 1.0
        for thing in range(count):
            x, y, z = _offset(centres[thing], origin)
            along = x * ray[0] + y * ray[1] + z * ray[2]
            if along <= 0:
                continue
            x, y, z = x - along * ray[0], y - along * ray[1], z - along * ray[2]
            aside = x * x + y * y + z * z
            slack = max(radii[thing], along * angles[blob]) * (1.5 if cut else 1) + 0.02 * along
            miss = aside / (slack**2 + 4 * _form(doubts[thing], x, y, z) / (aside + 1e-30))
            if miss < least:
                deep = max(abs(along - distance) - radii[thing], 0) / (2.5 * doubt * along)
                sized = 9.0 if cut else abs(np.log(along * angles[blob] / radii[thing])) / 0.35
                miss += min(deep, sized) ** 2
                if miss < least:
                    best, least = thing, miss
        point = origin + distance * ray
        if best == count:
            firsts[best], radii[best], count = point, distance * angles[blob], count + 1
        sideways = 1 / (distance * (0.015 + angles[blob] * (1.0 if cut else 0.2))) ** 2
        members[best] += 1  # The errors of depth are alike from view to view.
        forward = 1 / (distance * max(doubt, 0.5 * cut) * members[best]) ** 2
        for i in range(3):
            for j in range(3):
                weight = sideways * (i == j) + (forward - sideways) * ray[i] * ray[j]
                informations[best, i, j] += weight
                pulls[best, i] += weight * (point[j] - firsts[best, j])
        doubts[best] = np.linalg.inv(informations[best])
        centres[best], owners[blob] = firsts[best] + doubts[best] @ pulls[best], best
    return owners, centres[:count], radii[:count]


@fast
def _presence(
    centres: Any,
    radii: Any,
    largest: Any,
    poses: Any,
    lenses: Any,
    times: Any,
    views: Any,
    coarse: Any,
    starts: Any,
    owners: Any,
    directions: Any,
    angles: Any,
) -> Any:
    """From 0 to 1. A view that has a clear look at a thing's place and no blob there speaks against
    it: as one vote while others still show it, and with the last word after that."""
    first, last = np.full(len(centres), times.max()), np.full(len(centres), times.min())
    shown, presence = np.zeros(len(centres)), np.ones(len(centres))
    for view, time in enumerate(times):
        for thing in owners[starts[view] : starts[view + 1]]:
            first[thing], last[thing] = min(first[thing], time), max(last[thing], time)
            shown[thing] += 1
    for thing, centre in enumerate(centres):
        missed = 0.0
        for view, time in enumerate(times):
            if time < first[thing]:
                continue
            x, y, z = _offset(centre, poses[view, :3, 3])
            distance = np.sqrt(x * x + y * y + z * z) + 1e-30
            clear = _clear_look(
                x,
                y,
                z,
                radii[thing],
                largest[thing],
                poses[view],
                lenses[view],
                coarse[views[view]],
            )
            for blob in range(starts[view], starts[view + 1] if clear else 0):
                ray = directions[blob]
                cosine = (x * ray[0] + y * ray[1] + z * ray[2]) / distance
                if owners[blob] == thing or cosine > np.cos(angles[blob] + 0.02):
                    clear = 0.0
            if time > last[thing]:
                presence[thing] *= 1 - clear
            else:
                missed += clear
        presence[thing] *= shown[thing] / (shown[thing] + 0.5 * missed)
    return presence


@fast
def _clear_look(
    x: float, y: float, z: float, radius: float, largest: float, pose: Any, lens: Any, coarse: Any
) -> float:
    """How surely a view would show a thing that lies x, y and z from it, from 0 to 1."""
    ahead = x * pose[0, 2] + y * pose[1, 2] + z * pose[2, 2]
    if ahead < 0.3 * radius or x * x + y * y + z * z < (1.2 * radius) ** 2:  # Behind, or inside it.
        return 0.0
    u = (x * pose[0, 0] + y * pose[1, 0] + z * pose[2, 0]) / ahead * lens[0] + lens[2]
    v = (x * pose[0, 1] + y * pose[1, 1] + z * pose[2, 1]) / ahead * lens[1] + lens[3]
    wide, high = radius / ahead * lens[0], radius / ahead * lens[1]
    if abs(u - 0.5) > 0.5 + wide or abs(v - 0.5) > 0.5 + high:
        return 0.0
    rows, columns = coarse.shape[1:]
    inside, nearest, sure = 0, 1e-30, 0.0
    for across in (-0.6, 0.0, 0.6):
        for down in (-0.6, -0.2, 0.2):
            s, t = u + across * wide, v + down * high
            if 0 < s < 1 and 0 < t < 1:
                nearness, confidence = coarse[:, int(t * rows), int(s * columns)]
                inside, nearest, sure = inside + 1, max(nearest, nearness), sure + confidence
    unhidden = (1.15 / nearest - ahead) / radius + 1.5
    large = np.pi * wide * high * inside / 9 / min(largest, _WELL_SEEN)
    return 0.9 * min(max(unhidden, 0.0), 1.0) * min(sure / 0.6, 1.0) * min(2 * large, 1.0) ** 2


@fast
def _offset(point: Any, origin: Any) -> tuple[float, float, float]:
    return point[0] - origin[0], point[1] - origin[1], point[2] - origin[2]


@fast
def _form(matrix: Any, x: float, y: float, z: float) -> float:
    diagonal = matrix[0, 0] * x * x + matrix[1, 1] * y * y + matrix[2, 2] * z * z
    return diagonal + 2 * (matrix[0, 1] * x * y + matrix[0, 2] * x * z + matrix[1, 2] * y * z)
