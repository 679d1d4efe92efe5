"""Pieces of the kernels that project points and look up pixels.

numba widens float32 to float64 beside a plain number, which halves a vector; hence `f32`.
"""

from typing import Any

import numpy as np

from scenemem.kernels import kernel

f32 = np.float32
fast = kernel(fastmath=True, error_model="numpy")


@fast
def project(warp: Any, u: Any, v: Any, nearness: Any) -> tuple[Any, Any, Any]:
    """u', v' and 1 / z. What lies behind the other camera lands far outside its image."""
    z = warp[2, 0] * u + warp[2, 1] * v + warp[2, 2] + warp[2, 3] * nearness
    x = warp[0, 0] * u + warp[0, 1] * v + warp[0, 2] + warp[0, 3] * nearness
    y = warp[1, 0] * u + warp[1, 1] * v + warp[1, 2] + warp[1, 3] * nearness
    inverse = f32(1) / max(z, f32(1e-3))
    return (x * inverse if z > f32(1e-3) else f32(-9)), y * inverse, inverse


@fast
def corner(share: Any, size: int) -> tuple[Any, Any]:
    """The first of the two pixels around a coordinate, and how far past it that lies."""
    place = min(max(share * f32(size) - f32(0.5), f32(0)), f32(size - 1.001))
    # Clamped again as a whole number, so that not even NaN can lead outside an image.
    first = min(np.uint32(np.int32(place)), np.uint32(size - 2))
    return first, f32(place - f32(np.int32(first)))


@fast
def between(a: Any, b: Any, c: Any, d: Any, right: Any, down: Any) -> Any:
    top, bottom = a + right * (b - a), c + right * (d - c)
    return top + down * (bottom - top)


@fast
def bilinear(plane: Any, u: Any, v: Any) -> Any:
    (x, right), (y, down) = corner(u, plane.shape[1]), corner(v, plane.shape[0])
    return between(plane[y, x], plane[y, x + 1], plane[y + 1, x], plane[y + 1, x + 1], right, down)


@fast
def byte(word: Any, bits: Any) -> Any:
    return f32(np.int32((word >> np.uint32(bits)) & np.uint32(255)))


@fast
def centres(rows: int, columns: int) -> tuple[Any, Any]:
    """u and v of every pixel, row by row."""
    u, v = np.empty((rows, columns), f32), np.empty((rows, columns), f32)
    for row in range(rows):
        for column in range(columns):
            u[row, column], v[row, column] = (column + 0.5) / columns, (row + 0.5) / rows
    return u.ravel(), v.ravel()


@fast
def land(
    warp: Any,
    u: Any,
    v: Any,
    near: Any,
    step: Any,
    height: int,
    width: int,
    index: Any,
    right: Any,
    down: Any,
) -> None:
    """Where points land at `step` times their nearness, as `corner` gives it."""
    warp = warp.copy()  # So that the compiler knows that no output overlaps it.
    for point in range(len(u)):
        s, t, _ = project(warp, u[point], v[point], near[point] * step)
        x, right[point] = corner(s, width)
        y, down[point] = corner(t, height)
        index[point] = y * np.uint32(width) + x


@fast
def load_corners(pixels: Any, index: Any, width: int, loaded: Any) -> None:
    below, one = np.uint64(width), np.uint64(1)
    for point in range(len(index)):
        at = np.uint64(index[point])
        loaded[0, point], loaded[1, point] = pixels[at], pixels[at + one]
        loaded[2, point], loaded[3, point] = pixels[at + below], pixels[at + below + one]
