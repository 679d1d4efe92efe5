"""Level cameras in tile worlds: walls by one ray a column, the floor by rows, objects by pixel.

Each image is drawn alone by a serial kernel, so pixels cannot depend on batch size or threads.
"""

import math
from typing import Any

import numpy as np
from jaxtyping import Float, Int, UInt8

from scenemem.geometry import GroundPoses
from scenemem.kernels import kernel
from scenemem.sim import textures
from scenemem.sim.layouts import FREE
from scenemem.sim.scenes import Scenes
from scenemem.sim.shapes import intersect

EYE_HEIGHT = 0.5
WALL_HEIGHT = 1.0
FIELD_OF_VIEW = 80.0

_kernel = kernel(error_model="numpy")
_inline = kernel(inline="always", error_model="numpy")
_SIZE, _LEVELS, _HEADROOM = textures.SIZE, textures.LEVELS, textures.HEADROOM
_LANES = 0xFF_00FF_00FF
_WALL = np.dtype(
    [
        ("depth", "f8"),
        ("material", "i8"),
        ("place", "f8"),
        ("facing", "f8"),
        ("nx", "f8"),
        ("ny", "f8"),
    ]
)
"""Where a column's ray meets a wall: how far along the face, how squarely, and the normal."""
_FIXED = 16  # Texture coordinates advance in fixed point with this many fraction bits.


def render(
    scenes: Scenes,
    poses: GroundPoses,
    which: Int[np.ndarray, " view"] | None = None,
    size: int = 64,
    fov: float = FIELD_OF_VIEW,
) -> UInt8[np.ndarray, "view size size 3"]:
    """View i shows scene `which[i]`; by default all show scene 0."""
    return _render(scenes, poses, which, size, fov, with_depth=False)[0]


def true_depth(
    scenes: Scenes,
    poses: GroundPoses,
    which: Int[np.ndarray, " view"] | None = None,
    size: int = 64,
    fov: float = FIELD_OF_VIEW,
) -> Float[np.ndarray, "view size size"]:
    """Depth along the optical axis, infinite in the sky. For scoring only."""
    return _render(scenes, poses, which, size, fov, with_depth=True)[1]


def _render(
    scenes: Scenes, poses: GroundPoses, which: Any, size: int, fov: float, with_depth: bool
) -> tuple[np.ndarray, np.ndarray]:
    poses = np.ascontiguousarray(poses, np.float64)
    which = np.zeros(len(poses), np.int64) if which is None else np.asarray(which, np.int64)
    if poses.shape != (len(which), 3) or which.ndim != 1:
        raise ValueError("each view needs a pose (x, y, yaw) and the number of a scene")
    images = np.empty((len(poses), size, size, 3), np.uint8)
    depths = np.empty((len(poses) * with_depth, size, size), np.float32)
    focal = size / 2 / math.tan(math.radians(fov) / 2)
    _draw_views(*scenes, textures.pattern_bank(), poses, which, focal, images, depths)
    return images, depths


@_kernel
def _draw_views(
    layouts: Any,
    materials: Any,
    objects: Any,
    lights: Any,
    bank: Any,
    poses: Any,
    which: Any,
    focal: float,
    images: Any,
    depths: Any,
) -> None:
    size = images.shape[1]
    slopes = (np.arange(size) + 0.5 - size / 2) / focal
    canvas, depth = np.empty((size, size), np.int64), np.full((size, size), np.inf, np.float32)
    walls = np.empty(size, _WALL)
    for view in range(len(poses)):
        scene, (x, y, yaw), far_side = which[view], poses[view], layouts.shape[1] - 1
        if not 0 <= scene < len(layouts):
            raise ValueError("a view names a scene that does not exist")
        if not (1 <= x < far_side and 1 <= y < far_side and math.isfinite(yaw)):
            raise ValueError("a camera lies outside the scene's outer walls")
        light, camera = lights[scene], (x, y, math.cos(yaw), math.sin(yaw))
        _find_walls(walls, layouts[scene], camera, slopes)
        _draw_sky(canvas, light, slopes)
        _draw_floor(canvas, walls, materials[scene, 0], bank, light, camera, slopes, focal)
        _draw_walls(canvas, walls, materials[scene], bank, light, focal)
        _draw_objects(canvas, depth, walls, objects[scene], light, camera, slopes, focal)
        _unpack(images[view], canvas)
        if len(depths):
            _merge_depth(depths[view], depth, walls, slopes)
        flat = depth.reshape(-1)
        for index in range(len(flat)):
            flat[index] = np.inf


@_inline
def _brightness(light: Any, nx: float, ny: float, nz: float) -> float:
    facing = nx * light.sun[0] + ny * light.sun[1] + nz * light.sun[2]
    # A little of the contrast stays in the shade, so that shapes read from every side.
    return light.ambient + max(facing, 0.25 * facing)


@_inline
def _pack(colour: Any, scale: float) -> int:
    """Red, green and blue in 16-bit lanes of one integer, so that one product scales all three."""
    red, green = int(min(colour[0] * scale, 255)), int(min(colour[1] * scale, 255))
    return red | green << 16 | int(min(colour[2] * scale, 255)) << 32


@_inline
def _blend(first: int, second: int, first_share: int, second_share: int) -> int:
    """Shares are in 256ths, and add up to 256 at most."""
    return (first * first_share + second * second_share) >> 8 & _LANES


@_inline
def _shade(texel: int, first: int, second: int) -> int:
    return _blend(first, second, texel & 255, texel >> 8)


@_kernel
def _unpack(image: Any, canvas: Any) -> None:
    out, pixels = image.reshape(-1), canvas.reshape(-1)
    for index in range(len(pixels)):
        pixel, at = pixels[index], np.uint64(3 * index)
        out[at], out[at + np.uint64(1)], out[at + np.uint64(2)] = pixel, pixel >> 16, pixel >> 32


@_inline
def _mip_level(footprint: float) -> int:
    """The first level whose texels are about as large as a pixel's footprint."""
    level = 0
    while level < _LEVELS - 1 and footprint * (_SIZE >> level) > 1.3:
        level += 1
    return level


@_kernel
def _draw_sky(canvas: Any, light: Any, slopes: Any) -> None:
    horizon, zenith = _pack(light.horizon, 1), _pack(light.zenith, 1)
    for row in range(len(slopes) // 2):
        up = int(256 * min(-slopes[row], 1.0))
        canvas[row] = _blend(horizon, zenith, 256 - up, up)


@_kernel
def _draw_floor(
    canvas: Any,
    walls: Any,
    material: Any,
    bank: Any,
    light: Any,
    camera: Any,
    slopes: Any,
    focal: float,
) -> None:
    x, y, cos, sin = camera
    brightness = _HEADROOM * _brightness(light, 0, 0, 1)
    first, second = _pack(material.first, brightness), _pack(material.second, brightness)
    depths = walls["depth"].copy()
    furthest = depths.max()
    for row in range(len(slopes) // 2, len(slopes)):
        nearest = EYE_HEIGHT / (slopes[row] + 0.51 / focal)
        if nearest >= furthest:
            continue
        depth = EYE_HEIGHT / max(slopes[row], 1e-3)
        # A pixel is longer on the floor than it is wide; take the geometric mean.
        level = _mip_level(depth / focal * math.sqrt(depth / EYE_HEIGHT))
        texture, pixels = bank[material.pattern, level], canvas[row]
        wrap, scale = (_SIZE >> level) - 1, (_SIZE >> level) << _FIXED
        u = int((x + depth * (cos + slopes[0] * sin)) * scale)
        v = int((y + depth * (sin - slopes[0] * cos)) * scale)
        du, dv = int(depth * sin / focal * scale), int(-depth * cos / focal * scale)
        for column in range(len(slopes)):
            if nearest < depths[column]:
                at = (u >> _FIXED & wrap) * _SIZE + (v >> _FIXED & wrap)
                pixels[column] = _shade(texture[np.uint64(at)], first, second)
            u, v = u + du, v + dv


@_kernel
def _find_walls(walls: Any, layout: Any, camera: Any, slopes: Any) -> None:
    """Walk each column's ray through the grid, one tile edge at a time."""
    x, y, cos, sin = camera
    for column in range(len(slopes)):
        dx, dy = cos + slopes[column] * sin, sin - slopes[column] * cos
        i, j, di, dj = int(x), int(y), 1 if dx >= 0 else -1, 1 if dy >= 0 else -1
        step_x, step_y = 1 / max(abs(dx), 1e-12), 1 / max(abs(dy), 1e-12)
        next_x = (i + 1 - x if dx >= 0 else x - i) * step_x
        next_y = (j + 1 - y if dy >= 0 else y - j) * step_y
        while True:
            along_x = next_x < next_y
            if along_x:
                depth, next_x, i = next_x, next_x + step_x, i + di
            else:
                depth, next_y, j = next_y, next_y + step_y, j + dj
            if layout[np.uint64(j), np.uint64(i)] != FREE:
                break
        wall = walls[column]
        wall.depth, wall.material = max(depth, 1e-3), layout[np.uint64(j), np.uint64(i)]
        if along_x:
            wall.place, wall.facing, wall.nx, wall.ny = y + depth * dy, abs(dx), -di, 0
        else:
            wall.place, wall.facing, wall.nx, wall.ny = x + depth * dx, abs(dy), 0, -dj


@_kernel
def _draw_walls(
    canvas: Any, walls: Any, materials: Any, bank: Any, light: Any, focal: float
) -> None:
    size, texels = len(walls), bank.reshape(-1)
    face, first, second = (-1, 0.0, 0.0), 0, 0
    for column in range(size):
        wall = walls[column]
        material, depth = materials[wall.material], wall.depth
        if face != (wall.material, wall.nx, wall.ny):
            face = wall.material, wall.nx, wall.ny
            brightness = _HEADROOM * _brightness(light, wall.nx, wall.ny, 0)
            first, second = _pack(material.first, brightness), _pack(material.second, brightness)
        level = _mip_level(depth / focal / math.sqrt(wall.facing))
        side = _SIZE >> level
        texture = material.pattern * _LEVELS + level
        strip = (texture * _SIZE + (int(wall.place * side) & (side - 1))) * _SIZE

        top = size / 2 - (WALL_HEIGHT - EYE_HEIGHT) * focal / depth
        bottom = size / 2 + EYE_HEIGHT * focal / depth
        start, stop = max(math.ceil(top), 0), min(int(bottom), size)
        dv = int((side << _FIXED) / (bottom - top))
        v = int((start + 0.5 - top) * dv)
        for row in range(start, stop):
            texel = texels[np.uint64(strip + (v >> _FIXED))]
            canvas[np.uint64(row), column] = _shade(texel, first, second)
            v += dv
        # The partly covered pixel at each end keeps the edge smooth.
        for row, v, cover in ((start - 1, 0, start - top), (stop, side - 1, bottom - stop)):
            if 0 <= row < size:
                colour, share = _shade(texels[strip + v], first, second), int(256 * cover)
                canvas[row, column] = _blend(colour, canvas[row, column], share, 256 - share)


@_inline
def _span(low: float, high: float, near: float, far: float, focal: float, size: int) -> range:
    """The pixels that an interval can cover at depths from `near` to `far`."""
    start, stop = min(low / near, low / far), max(high / near, high / far)
    return range(int(max(start * focal + size / 2, 0)), int(min(stop * focal + size / 2 + 1, size)))


@_kernel
def _draw_objects(
    canvas: Any,
    depth: Any,
    walls: Any,
    objects: Any,
    light: Any,
    camera: Any,
    slopes: Any,
    focal: float,
) -> None:
    cos, sin, size = camera[2], camera[3], len(slopes)
    for thing in objects:
        x, y, radius = camera[0] - thing.position[0], camera[1] - thing.position[1], thing.radius
        ahead, right = -x * cos - y * sin, y * cos - x * sin
        near, far = max(ahead - radius, 1e-3), ahead + radius
        columns = _span(right - radius, right + radius, near, max(far, near), focal, size)
        if far <= near or columns.start >= columns.stop:
            continue
        # In the object's own frame, where its radius is 1.
        c, s = math.cos(thing.yaw), math.sin(thing.yaw)
        origin = (c * x + s * y) / radius, (c * y - s * x) / radius, EYE_HEIGHT / radius - 1
        for column in columns:
            if walls[column].depth < near:
                continue
            dx, dy = cos + slopes[column] * sin, sin - slopes[column] * cos
            dx, dy = (c * dx + s * dy) / radius, (c * dy - s * dx) / radius
            for row in _span(EYE_HEIGHT - 2 * radius, EYE_HEIGHT, near, far, focal, size):
                hit, (nx, ny, nz) = intersect(thing.solid, origin, (dx, dy, -slopes[row] / radius))
                if hit < min(walls[column].depth, depth[row, column]):
                    unit = 1 / math.sqrt(nx * nx + ny * ny + nz * nz + 1e-12)
                    nx, ny, nz = (c * nx - s * ny) * unit, (s * nx + c * ny) * unit, nz * unit
                    canvas[row, column] = _pack(thing.colour, _brightness(light, nx, ny, nz))
                    depth[row, column] = hit


@_kernel
def _merge_depth(merged: Any, object_depth: Any, walls: Any, slopes: Any) -> None:
    for row in range(len(slopes)):
        for column in range(len(slopes)):
            height = EYE_HEIGHT - slopes[row] * walls[column].depth
            if height < 0:
                behind = EYE_HEIGHT / slopes[row]
            else:
                behind = walls[column].depth if height <= WALL_HEIGHT else np.inf
            merged[row, column] = min(behind, object_depth[row, column])
