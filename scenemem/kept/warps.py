"""How a pixel of one camera, at some nearness, lands in another."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from scenemem import geometry
from scenemem.geometry import Poses
from scenemem.kept.view import Lens
from scenemem.kernels import kernel

Warps = Float[np.ndarray, "view 3 4"]
"""Takes (u, v, 1, nearness) to (u' z, v' z, z), where z is the ratio of the point's two depths."""

fast = kernel(
    fastmath={"reassoc", "contract", "nsz", "arcp", "afn", "nnan", "ninf"}, error_model="numpy"
)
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


@kernel(inline="always")
def project(warp: Any, u: Any, v: Any, nearness: Any) -> tuple[Any, Any, Any]:
    """u', v' and 1 / z. What lies behind the other camera lands far outside its image."""
    z = warp[2, 0] * u + warp[2, 1] * v + warp[2, 2] + warp[2, 3] * nearness
    x = warp[0, 0] * u + warp[0, 1] * v + warp[0, 2] + warp[0, 3] * nearness
    y = warp[1, 0] * u + warp[1, 1] * v + warp[1, 2] + warp[1, 3] * nearness
    inverse = np.float32(1) / max(z, np.float32(1e-3))
    return (x * inverse if z > np.float32(1e-3) else np.float32(-9)), y * inverse, inverse


@kernel(inline="always")
def corner(share: Any, size: int) -> tuple[Any, Any]:
    """The first of the two pixels around a coordinate, and how far past it that lies."""
    place = min(
        max(share * np.float32(size) - np.float32(0.5), np.float32(0)), np.float32(size - 1.001)
    )
    first = np.int32(place)
    return np.uint32(first), place - np.float32(first)


@kernel(inline="always")
def bilinear(plane: Any, u: Any, v: Any) -> Any:
    (x, right), (y, down) = corner(u, plane.shape[1]), corner(v, plane.shape[0])
    x2, y2 = x + np.uint32(1), y + np.uint32(1)
    top = plane[y, x] + right * (plane[y, x2] - plane[y, x])
    bottom = plane[y2, x] + right * (plane[y2, x2] - plane[y2, x])
    return top + down * (bottom - top)
