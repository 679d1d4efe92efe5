"""Finds the nearest face at each pixel, and its exact depth.

A ray meets a convex face if it lies inside every plane through the camera and an edge. That is
linear along a row of pixels, and so is inverse depth, so faces need no clipping.
"""

import math

import numpy as np

from scenemem.kernels import kernel
from scenemem.sim.rooms.scenery import SKIN, SPRITE, Mesh
from scenemem.sim.rooms.textures import SIDE

type Vector = tuple[float, float, float]

FACET = np.dtype([(name, np.float64, 3) for name in ("nearness", "u", "v", "normal")])
"""A face in one view. Its product with a pixel's (x, y, 1) is 1, u or v over the depth."""

_SEAM = 1e-7  # Pixels by which faces overlap, so that rounding opens no cracks.


@kernel(inline="always")
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel(inline="always")
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel(inline="always")
def plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@kernel(inline="always")
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel(inline="always")
def scaled(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@kernel(inline="always")
def pixel_rays(pose: np.ndarray, intrinsics: np.ndarray) -> tuple[Vector, Vector, Vector]:
    """In the world, pixel (x, y) looks along x times the first + y times the second + the third."""
    fx, fy, cx, cy = intrinsics[0], intrinsics[1], intrinsics[2], intrinsics[3]
    right = scaled((pose[0, 0], pose[1, 0], pose[2, 0]), 1 / fx)
    down = scaled((pose[0, 1], pose[1, 1], pose[2, 1]), 1 / fy)
    forward = pose[0, 2], pose[1, 2], pose[2, 2]
    return right, down, minus(minus(forward, scaled(right, cx - 0.5)), scaled(down, cy - 0.5))


@kernel(error_model="numpy")
def rasterize(
    mesh: Mesh,
    pose: np.ndarray,
    intrinsics: np.ndarray,
    faces: np.ndarray,
    nearness: np.ndarray,
    facets: np.ndarray,
) -> None:
    """Fills `faces` (-1 in the sky), `nearness` (1 over the depth), and the visible `facets`."""
    height, width = faces.shape
    faces[:], nearness[:] = -1, 0
    rays = pixel_rays(pose, intrinsics)
    eye = pose[0, 3], pose[1, 3], pose[2, 3]
    volume = dot(rays[0], cross(rays[1], rays[2]))
    to_x, to_y = (
        scaled(cross(rays[1], rays[2]), 1 / volume),
        scaled(cross(rays[2], rays[0]), 1 / volume),
    )
    to_z = scaled(cross(rays[0], rays[1]), 1 / volume)
    edges = np.empty((4, 3))
    for face in range(len(mesh.corners)):
        corners = _corners(mesh.corners, face, mesh.kind[face] == SPRITE, eye, rays[0])
        normal = cross(minus(corners[2], corners[0]), minus(corners[3], corners[1]))
        offset = dot(normal, corners[0])
        if abs(offset) < 1e-12 or (offset > 0 and mesh.kind[face] == SKIN):
            continue
        outside, top, bottom = 31, math.inf, -math.inf
        for corner in corners:
            x, y, z = dot(corner, to_x), dot(corner, to_y), dot(corner, to_z)
            outside &= (
                (z <= 0) + 2 * (x < -z) + 4 * (x > width * z) + 8 * (y < -z) + 16 * (y > height * z)
            )
            top = min(top, y / z if z > 1e-9 else -math.inf)
            bottom = max(bottom, y / z if z > 1e-9 else math.inf)
        if outside:
            continue
        for index in range(4):
            plane = scaled(cross(corners[index], corners[(index + 1) % 4]), np.sign(offset))
            edges[index, 0], edges[index, 1], edges[index, 2] = _on_screen(plane, rays)
        material, facet = mesh.materials[mesh.material[face]], facets[face]
        _describe(facet, material, corners, normal, eye, rays)
        first, last = math.ceil(max(top - _SEAM, 0)), math.floor(min(bottom + _SEAM, height - 1))
        slope, rise, base = facet.nearness[0], facet.nearness[1], facet.nearness[2]
        for row in range(first, last + 1):
            start, stop = _span(edges, row, width)
            level = rise * row + base
            if material.holes:
                for column in range(start, stop):
                    near = slope * column + level
                    if near > nearness[row, column]:
                        u, v = texture_place(facet, column, row, 1 / near)
                        if nearest_texel(mesh.texels, material.texture, u, v) >> 31:
                            nearness[row, column], faces[row, column] = near, face
                continue
            # Unsigned columns spare the test for negative indices, which lets this vectorise.
            for column in range(np.uint32(start), np.uint32(stop)):
                near = slope * column + level
                if near > nearness[row, column]:
                    nearness[row, column], faces[row, column] = near, face


@kernel(inline="always")
def texture_place(facet: np.record, x: float, y: float, depth: float) -> tuple[float, float]:
    """In texels."""
    u, v = facet.u, facet.v
    return (u[0] * x + u[1] * y + u[2]) * depth, (v[0] * x + v[1] * y + v[2]) * depth


@kernel(inline="always")
def nearest_texel(texels: np.ndarray, texture: int, u: float, v: float) -> np.int64:
    return np.int64(texels[texture, (math.floor(v) & SIDE - 1) * SIDE + (math.floor(u) & SIDE - 1)])


@kernel(inline="always")
def _corners(
    corners: np.ndarray, face: int, turned: bool, eye: Vector, right: Vector
) -> tuple[Vector, Vector, Vector, Vector]:
    """Relative to the eye."""
    a = minus((corners[face, 0, 0], corners[face, 0, 1], corners[face, 0, 2]), eye)
    b = minus((corners[face, 1, 0], corners[face, 1, 1], corners[face, 1, 2]), eye)
    c = minus((corners[face, 2, 0], corners[face, 2, 1], corners[face, 2, 2]), eye)
    d = minus((corners[face, 3, 0], corners[face, 3, 1], corners[face, 3, 2]), eye)
    if not turned:
        return a, b, c, d
    half = (b[0] - a[0]) / 2
    reach = half / max(math.hypot(right[0], right[1]), 1e-12)
    shift = right[0] * reach - half, right[1] * reach, 0.0
    return minus(a, shift), plus(b, shift), plus(c, shift), minus(d, shift)


@kernel(inline="always")
def _on_screen(plane: Vector, rays: tuple[Vector, Vector, Vector]) -> Vector:
    return dot(plane, rays[0]), dot(plane, rays[1]), dot(plane, rays[2])


@kernel(inline="always")
def _span(edges: np.ndarray, row: int, width: int) -> tuple[int, int]:
    left, right = 0.0, width - 1.0
    for index in range(4):
        slope = edges[index, 0]
        level = (
            edges[index, 1] * row + edges[index, 2] + _SEAM * (abs(slope) + abs(edges[index, 1]))
        )
        if slope > 0:
            left = max(left, -level / slope)
        elif slope < 0:
            right = min(right, -level / slope)
        elif level < 0:
            right = -1.0
    return math.ceil(min(left, width)), math.floor(max(right, -1.0)) + 1


@kernel(inline="always")
def _describe(
    facet: np.record,
    material: np.record,
    corners: tuple[Vector, Vector, Vector, Vector],
    normal: Vector,
    eye: Vector,
    rays: tuple[Vector, Vector, Vector],
) -> None:
    offset = dot(normal, corners[0])
    nearness = _on_screen(scaled(normal, 1 / offset), rays)
    unit = scaled(normal, 1 / math.sqrt(dot(normal, normal)))
    if material.tile:
        level = math.hypot(unit[0], unit[1])
        across = math.cos(material.angle), math.sin(material.angle), 0.0
        if level > 0.01:
            across = -unit[1] / level, unit[0] / level, 0.0
        down = scaled(cross(across, unit), SIDE / material.tile)
        across, origin = scaled(across, SIDE / material.tile), scaled(eye, -1.0)
    else:
        across, down, origin = (
            minus(corners[1], corners[0]),
            minus(corners[3], corners[0]),
            corners[0],
        )
        across = scaled(across, SIDE / max(dot(across, across), 1e-12))
        down = scaled(down, SIDE / max(dot(down, down), 1e-12))
    u = minus(_on_screen(across, rays), scaled(nearness, dot(across, origin)))
    v = minus(_on_screen(down, rays), scaled(nearness, dot(down, origin)))
    for axis in range(3):
        facet.nearness[axis], facet.u[axis], facet.v[axis] = nearness[axis], u[axis], v[axis]
        facet.normal[axis] = -np.sign(offset) * unit[axis]
