"""Which pixels of one set of views show a surface that another set saw."""

import numpy as np

from scenemem import geometry
from scenemem.frames.posed import Frames, Mask

_AGREEMENT = 0.05
"""By what share two depths may differ, and still be of one surface."""


def seen_before(context: Frames, target: Frames) -> Mask | None:
    """True where a target's surface is in view from the context, and never in the sky.

    None unless both have depth and intrinsics.
    """
    if context.depth is None or context.intrinsics is None:
        return None
    if target.depth is None or target.intrinsics is None:
        return None
    view, row, column = np.nonzero(np.isfinite(target.depth) & (target.depth > 0))
    lens, depth = target.intrinsics[view], target.depth[view, row, column, None]
    rays = (np.column_stack([column, row]) + 0.5 - lens[:, 2:]) / lens[:, :2]
    points = np.column_stack([rays * depth, depth, np.ones_like(depth)])
    ends = np.searchsorted(view, np.arange(1, len(target)))
    world = np.concatenate(
        [own @ pose.T for own, pose in zip(np.split(points, ends), target.poses, strict=True)]
    )

    seen, size = np.zeros(target.depth.shape, bool), np.array(context.size[::-1])
    unseen = np.arange(len(world))
    for to_camera, lens, depths in zip(
        geometry.invert(context.poses), context.intrinsics, context.depth, strict=True
    ):
        there = world[unseen] @ to_camera[:3].T
        pixels = there[:, :2] / there[:, 2:].clip(1e-12) * lens[:2] + lens[2:]
        inside = np.flatnonzero((there[:, 2] > 0) & ((pixels >= 0) & (pixels < size)).all(1))
        # At a glancing angle depth changes much within a pixel, so its neighbours bound it.
        corner = np.floor(pixels[inside] - 0.5).astype(int)
        around = np.clip(corner + np.array([[[0, 0]], [[0, 1]], [[1, 0]], [[1, 1]]]), 0, size - 1)
        measured, z = depths[around[..., 1], around[..., 0]], there[inside, 2]
        nearest = np.where(measured > 0, measured, np.inf).min(0)
        furthest = np.minimum(measured.max(0), 1.5 * nearest)
        found = inside[(z > (1 - _AGREEMENT) * nearest) & (z < (1 + _AGREEMENT) * furthest)]
        seen[view[unseen[found]], row[unseen[found]], column[unseen[found]]] = True
        unseen = np.delete(unseen, found)
    return seen
