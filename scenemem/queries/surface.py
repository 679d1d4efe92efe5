"""A coloured point cloud of a scene, finer than its cells."""

from itertools import batched

import numpy as np
from jaxtyping import Float, UInt8

from scenemem.kept.place import Place
from scenemem.kept.view import resized
from scenemem.kept.voxels import chance_of_surface
from scenemem.kept.warps import rays

_POINTS_A_SIDE = 4  # Of a cell.
_SURE = 0.5
_VIEWS_AT_ONCE = 64


def surface_points(
    place: Place,
) -> tuple[Float[np.ndarray, "point 3"], UInt8[np.ndarray, "point 3"]]:
    """Kept views' confident pixels, where the cells hold a surface too. Close ones are merged."""
    grain = place.voxels.spacing / _POINTS_A_SIDE
    parts = []
    for views in batched(place.kept, _VIEWS_AT_ONCE, strict=False):
        rows = []
        for view in views:
            sure = (view.confidence > _SURE) & (view.nearness > 0)
            local = rays(view.lens, sure.shape)[:, sure] / view.nearness[sure]
            points = local.T @ view.pose[:3, :3].T + view.pose[:3, 3]
            colours = resized(view.image, sure.shape)[sure, :3]
            rows.append(np.column_stack([points, colours, view.confidence[sure] * view.strength]))
        parts.append(_merged(np.vstack(rows), grain))
    cloud = _merged(np.vstack(parts), grain)
    cloud = cloud[chance_of_surface(place.voxels.nearest(cloud[:, :3]))[0] > 0.5]
    return cloud[:, :3], cloud[:, 3:6].round().astype(np.uint8)


def _merged(rows: Float[np.ndarray, "point 7"], grain: float) -> Float[np.ndarray, "merged 7"]:
    """The weighted mean of the rows in each small cube; the last column is the weight."""
    if not len(rows):
        return rows
    cubes = np.floor(rows[:, :3] / grain)
    order = np.lexsort(cubes.T)
    starts = np.flatnonzero(np.r_[True, np.diff(cubes[order], axis=0).any(1)])
    rows = rows[order]
    weights = np.add.reduceat(rows[:, 6:], starts)
    return np.hstack([np.add.reduceat(rows[:, :6] * rows[:, 6:], starts) / weights, weights])
