"""The cheapest way over a grid of prices, to whichever of many ends is best."""

import cmath
import heapq
import math
from typing import Any

import numpy as np
from jaxtyping import Complex, Float

from scenemem.kernels import kernel

SPACING = 0.5
"""Squares between the points of a path."""

type Path = Complex[np.ndarray, " point"]

_MOVES = tuple((x, y) for x in (-1, 0, 1) for y in (-1, 0, 1) if x or y)


def cheapest_path(
    price: Float[np.ndarray, "x y"],
    ends: Float[np.ndarray, "x y"],
    start: complex,
    yaw: float,
    turning: float,
) -> tuple[Path, float]:
    """Also its cost, to which `ends` adds for stopping at each square, infinitely at most of them.
    `turning` is the cost of a radian between `yaw` and the way that it sets out."""
    squares, cost = _dijkstra(price, ends, round(start.real), round(start.imag), yaw, turning)
    corners = _straightened(price, np.append(start, squares[min(1, len(squares) - 1) :]))
    lengths = np.append(0, np.abs(np.diff(corners)).cumsum())
    along = np.linspace(0, lengths[-1], 2 + int(lengths[-1] / SPACING))
    return np.interp(along, lengths, corners), cost


@kernel
def _dijkstra(price: Any, ends: Any, x0: int, y0: int, yaw: float, turning: float) -> Any:
    width, height = price.shape
    costs, came_from = np.full(price.shape, np.inf), np.full(price.shape, -1)
    costs[x0, y0], queue = 0.0, [(0.0, x0 * height + y0)]
    best, last, least_end = np.inf, x0 * height + y0, ends.min()
    while queue and queue[0][0] + least_end < best:
        cost, square = heapq.heappop(queue)
        x, y = divmod(square, height)
        if cost > costs[x, y]:
            continue
        if cost + ends[x, y] < best:
            best, last = cost + ends[x, y], square
        for dx, dy in _MOVES:
            i, j = x + dx, y + dy
            if not (0 <= i < width and 0 <= j < height):
                continue
            move = (price[x, y] + price[i, j]) / 2
            if dx and dy:  # It must not slip between two walls that meet at a corner.
                move = math.sqrt(2) * max(move, min(price[x, j], price[i, y]))
            if max(abs(x - x0), abs(y - y0)) < 2:
                move += turning / 2 * abs(cmath.phase(complex(dx, dy) * cmath.rect(1.0, -yaw)))
            if cost + move < costs[i, j]:
                costs[i, j], came_from[i, j] = cost + move, square
                heapq.heappush(queue, (cost + move, i * height + j))
    way = [last]
    while came_from.flat[way[-1]] >= 0:
        way.append(came_from.flat[way[-1]])
    squares = np.array(way[::-1])
    return squares // height + 1j * (squares % height), best


@kernel(inline="always")
def price_at(price: Any, point: complex, most: float) -> float:
    """Interpolated between squares, none of which counts for more than `most`."""
    x = min(max(point.real, 0.0), price.shape[0] - 1.001)
    y = min(max(point.imag, 0.0), price.shape[1] - 1.001)
    i, j, total = int(x), int(y), 0.0
    for u in range(i, i + 2):
        for v in range(j, j + 2):
            total += min(price[u, v], most) * (1 - abs(x - u)) * (1 - abs(y - v))
    return total


@kernel
def line_cost(price: Any, start: complex, end: complex) -> float:
    samples, total = 1 + int(2 * abs(end - start)), 0.0
    for sample in range(samples):
        point = start + (end - start) * (sample + 0.5) / samples
        own = price[round(point.real), round(point.imag)]
        total += max(price_at(price, point, 6.0), own if own > 6 else 0.0)
    return total * abs(end - start) / samples


@kernel
def _straightened(price: Any, points: Any) -> Any:
    """Drop each corner whose short cut is no dearer than the way round."""
    kept, so_far = [points[0]], line_cost(price, points[0], points[1])
    for index in range(1, len(points) - 1):
        corner, onward = points[index], points[index + 1]
        direct, step = line_cost(price, kept[-1], onward), line_cost(price, corner, onward)
        if direct > so_far + step + 0.02:
            kept.append(corner)
            direct = step
        so_far = direct
    kept.append(points[-1])
    return np.array(kept)
