"""How a pixel of one camera, at some nearness, lands in another."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from scenemem import geometry
from scenemem.geometry import Poses
from scenemem.kept.view import Lens

type Warps = Float[np.ndarray, "view 3 4"]
"""Takes (u, v, 1, nearness) to (u' z, v' z, z), where z is the ratio of the point's two depths."""

FAR = 0.02
"""Nearness, in units of the scene's scale, below which all is equally far."""


class Pairs(NamedTuple):
    """Some views as one camera, the query, finds them. Lengths are in units of a given scale."""

    forward: Warps
    """From the query to each view."""
    backward: Warps
    centres: Float[np.ndarray, "view 3"]
    """Where each stands in the query's frame."""
    zoom: Float[np.ndarray, " view"]
    """The query's focal length over each view's."""

    def take(self, views: Any) -> "Pairs":
        return Pairs(*(part[views] for part in self))


def pair(pose: Poses, lens: Lens, poses: Poses, lenses: Lens, scale: float) -> Pairs:
    relative = geometry.invert(pose) @ poses
    relative[:, :3, 3] /= scale
    own, theirs = camera_matrix(lens), camera_matrix(lenses)
    forward = theirs @ geometry.invert(relative) @ camera_matrix(inverted(lens))
    backward = own @ relative @ camera_matrix(inverted(lenses))
    zoom = np.sqrt(lens[0] * lens[1] / (lenses[:, 0] * lenses[:, 1]))
    parts = forward[:, :3], backward[:, :3], relative[:, :3, 3], zoom
    return Pairs(*(np.ascontiguousarray(part, np.float32) for part in parts))


def camera_matrix(lens: Lens) -> Float[np.ndarray, "*view 4 4"]:
    matrix = np.zeros((*lens.shape[:-1], 4, 4))
    matrix[..., [0, 1, 0, 1], [0, 1, 2, 2]] = lens
    matrix[..., 2, 2] = matrix[..., 3, 3] = 1
    return matrix


def inverted(lens: Lens) -> Lens:
    return np.concatenate([1 / lens[..., :2], -lens[..., 2:] / lens[..., :2]], -1)


def rays(lens: Lens, size: tuple[int, ...]) -> Float[np.ndarray, "3 row column"]:
    """Through the pixels' centres, each with a z of 1."""
    directions = np.ones((3, *size), np.float32)
    directions[0] = ((np.arange(size[1]) + 0.5) / size[1] - lens[2]) / lens[0]
    directions[1] = ((np.arange(size[0])[:, None] + 0.5) / size[0] - lens[3]) / lens[1]
    return directions
