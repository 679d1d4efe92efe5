"""Colours each pixel from its face's texture and light."""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from scenemem.kernels import kernel
from scenemem.sim.rooms.raster import (
    FACET,
    Vector,
    dot,
    minus,
    nearest_texel,
    pixel_rays,
    plus,
    rasterize,
    scaled,
    texture_place,
)
from scenemem.sim.rooms.scenery import LEVELS, Mesh
from scenemem.sim.rooms.textures import SIDE
from scenemem.sim.rooms.world import SKY_TEXTURE


class Look(NamedTuple):
    filtered: bool = True
    """Textures and edges are smoothed. Otherwise each pixel shows the one texel at its centre."""
    fog: float = 0.0
    """One over the depth at which half of the colour is lost."""
    fog_grey: float = 0.0
    """0 darkens with distance."""
    bands: float = 0.0
    """The number of steps that fog comes in; 0 for smooth."""


def render(
    mesh: Mesh, pose: np.ndarray, intrinsics: np.ndarray, size: tuple[int, int], look: Look
) -> tuple[Float[np.ndarray, "height width 3"], Float[np.ndarray, "height width"]]:
    """Colours from 0 to 255 and beyond, and depth along z."""
    facets, colours = np.empty(len(mesh.corners), FACET), np.empty((*size, 3), np.float32)
    faces, nearness = np.empty(size, np.int32), np.empty(size)
    rasterize(mesh, pose, intrinsics, faces, nearness, facets)
    with np.errstate(divide="ignore"):
        depth = (1 / nearness).astype(np.float32)
    if look.filtered:
        intrinsics, finer = 2 * intrinsics, (2 * size[0], 2 * size[1])
        faces = np.empty(finer, np.int32)
        rasterize(mesh, pose, intrinsics, faces, np.empty(finer), facets)
    _shade(mesh, pose, intrinsics, look, faces, facets, colours)
    return colours, depth


@kernel(fastmath=True, error_model="numpy")
def _shade(
    mesh: Mesh,
    pose: np.ndarray,
    intrinsics: np.ndarray,
    look: Look,
    faces: np.ndarray,
    facets: np.ndarray,
    colours: np.ndarray,
) -> None:
    """When filtered, `faces` has four samples a pixel, which are shaded apart only at edges."""
    right, down, corner = pixel_rays(pose, intrinsics)
    eye, texels = (pose[0, 3], pose[1, 3], pose[2, 3]), mesh.texels
    materials, lights = mesh.materials, mesh.lights
    material_of, light_of = mesh.material, mesh.light
    extra = int(look.filtered)
    for row in range(colours.shape[0]):
        for column in range(colours.shape[1]):
            top, left = row << extra, column << extra
            first = faces[top, left]
            whole = first == faces[top, left + extra] == faces[top + extra, left]
            whole &= first == faces[top + extra, left + extra]
            samples, middle = (1, extra / 2) if whole else (4, 0.0)
            total = 0.0, 0.0, 0.0
            for sample in range(samples):
                face = faces[top + sample // 2, left + sample % 2]
                x, y = left + sample % 2 + middle, top + sample // 2 + middle
                ray = plus(plus(corner, scaled(right, x)), scaled(down, y))
                if face < 0:
                    total = plus(total, _sky(texels, ray, look))
                    continue
                material, light = materials[material_of[face]], lights[light_of[face]]
                total = plus(
                    total, _surface(texels, facets[face], material, light, look, eye, ray, x, y)
                )
            total = scaled(total, 1.0 if whole else 0.25)
            colours[row, column, 0], colours[row, column, 1], colours[row, column, 2] = total


@kernel(inline="always")
def _surface(
    texels: np.ndarray,
    facet: np.record,
    material: np.record,
    light: np.record,
    look: Look,
    eye: Vector,
    ray: Vector,
    x: float,
    y: float,
) -> Vector:
    depth = 1 / max(facet.nearness[0] * x + facet.nearness[1] * y + facet.nearness[2], 1e-6)
    u, v = texture_place(facet, x, y, depth)
    if look.filtered:
        colour = _filtered(texels, material.texture, u, v, 4 * _footprint(facet, u, v, depth))
    else:
        colour = _unpack(nearest_texel(texels, material.texture, u, v))
    normal, sight = (facet.normal[0], facet.normal[1], facet.normal[2]), scaled(ray, depth)
    lit, shine = _illuminate(light, material.gloss, normal, eye, sight)
    if light.shadows >= 0:
        lit *= _unshadowed(texels, light, plus(eye, sight))
    clear = 1 / (1 + look.fog * depth)
    if look.bands:
        clear = math.ceil(clear * look.bands) / look.bands
    gain = material.gain * (lit + material.glow * (1 - lit)) * clear
    added = 255 * (shine * clear + look.fog_grey * (1 - clear))
    tinted = colour[0] * (1 + light.warmth), colour[1], colour[2] * (1 - light.warmth)
    return plus(scaled(tinted, gain), (added, added, added))


@kernel(inline="always")
def _unshadowed(texels: np.ndarray, light: np.record, point: Vector) -> float:
    u, v = (point[0] - light.x) * light.per_metre, (point[1] - light.y) * light.per_metre
    by_furniture, by_walls, _ = _bilinear(texels, light.shadows, u + SIDE / 2, v + SIDE / 2, 0)
    low = min(max(1 - 1.3 * (point[2] - light.floor), 0), 1)
    return (1 - low * (1 - by_furniture / 255)) * by_walls / 255


@kernel(inline="always")
def _illuminate(
    light: np.record, gloss: float, normal: Vector, eye: Vector, sight: Vector
) -> tuple[float, float]:
    """The diffuse light and the highlight at the point `sight` away from the eye."""
    lit = light.ambient * (0.9 + 0.12 * normal[0] + 0.1 * normal[2])
    if not light.power:
        return lit, 0.0
    towards = minus(minus((light.x, light.y, light.z), eye), sight)
    squared = dot(towards, towards) + 1e-6
    facing, inverse = dot(towards, normal), 1 / math.sqrt(squared)
    power = light.power * light.reach**2 / (light.reach**2 + squared)
    lit += power * max(0.25 + 0.75 * facing * inverse, 0)
    if not gloss or facing < 0:
        return lit, 0.0
    mirrored = dot(towards, sight) - 2 * facing * dot(sight, normal)
    alignment = max(mirrored * inverse / math.sqrt(dot(sight, sight)), 0)
    return lit, gloss * power * alignment**32


@kernel(inline="always")
def _sky(texels: np.ndarray, ray: Vector, look: Look) -> Vector:
    u = math.atan2(ray[1], ray[0]) * (2 * SIDE / math.pi)
    climb = ray[2] / math.sqrt(dot(ray, ray))
    v = min(max((0.9 - 1.3 * climb) * SIDE, 1), SIDE - 1)
    if look.filtered:
        return _bilinear(texels, SKY_TEXTURE, u, v, 0)
    return _unpack(nearest_texel(texels, SKY_TEXTURE, u, v))


@kernel(inline="always")
def _footprint(facet: np.record, u: float, v: float, depth: float) -> float:
    """The squared size of a pixel in texels, leaning to its shorter side to keep floors sharp."""
    near = facet.nearness
    across = (facet.u[0] - u * near[0]) ** 2 + (facet.v[0] - v * near[0]) ** 2
    down = (facet.u[1] - u * near[1]) ** 2 + (facet.v[1] - v * near[1]) ** 2
    return max(min(across, down), max(across, down) / 4) * depth**2


@kernel(inline="always")
def _filtered(texels: np.ndarray, texture: int, u: float, v: float, footprint: float) -> Vector:
    level = 0
    while footprint > 2.5 and level < LEVELS - 1:
        footprint, level = footprint / 4, level + 1
    return _bilinear(texels, texture, u, v, level)


@kernel(inline="always")
def _bilinear(texels: np.ndarray, texture: int, u: float, v: float, level: int) -> Vector:
    side = SIDE >> level
    start, wrap = (SIDE * SIDE - side * side) * 4 // 3, side - 1
    # Places in 256ths of a texel.
    x, y = (math.floor(u * 256) >> level) - 128, (math.floor(v * 256) >> level) - 128
    left, right = x >> 8 & wrap, (x >> 8) + 1 & wrap
    upper, lower = start + (y >> 8 & wrap) * side, start + ((y >> 8) + 1 & wrap) * side
    above = _blend(texels[texture, upper + left], texels[texture, upper + right], x & 255)
    below = _blend(texels[texture, lower + left], texels[texture, lower + right], x & 255)
    return _unpack(_blend(above, below, y & 255))


@kernel(inline="always")
def _blend(first: np.integer, second: np.integer, share: int) -> np.int64:
    """Of packed colours, with `share` in 256ths. Red and blue go through one product."""
    a, b = np.int64(first), np.int64(second)
    red_blue = (a & 0xFF00FF) * (256 - share) + (b & 0xFF00FF) * share + 0x800080
    green = (a & 0xFF00) * (256 - share) + (b & 0xFF00) * share + 0x8000
    return (red_blue >> 8 & 0xFF00FF) | (green >> 8 & 0xFF00)


@kernel(inline="always")
def _unpack(texel: np.int64) -> Vector:
    return float(texel & 255), float(texel >> 8 & 255), float(texel >> 16 & 255)
