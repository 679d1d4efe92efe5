"""What the camera has looked over, and where it should look next."""

import cmath
from typing import Any

import cv2
import numpy as np

from scenemem.agents.navigator.grid import Grid, Layer
from scenemem.kernels import kernel

SIGHT = 18
"""Squares within which a look counts."""

FACING = 14
"""And within which a wall can be faced."""

LOOKED, STUDIED = 8, 9
"""`Grid.looked` of a square that was in sight, and of one that was close too. One that the memory
makes nothing of counts its close looks, up to the first."""

_CLOSE = 8  # Squares.
_RAY = 0.5  # Squares between samples, along a ray and between the ends of two.
_SMALL = 3  # Squares of a frontier that can wait.
_SCRAP, _DOUBT = 35.0, 100.0  # The cost of such a one; and of a wall that was only glimpsed.
_SHUNNED = 20.0  # The cost of each failure to get to a frontier.
_NOOK = 0.36  # With a smaller share of open ground around it, a square is in a corner or an end.
_SQUARELY = 0.8  # The least cosine between a ray and the normal of a wall that it faces.
_EDGE = 0.95  # The share of the field of view that counts.
_BLOCK, _CROSS = np.ones((2, 2), np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_DISC = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (5, 5))


def look(grid: Grid, point: complex, yaw: float, angle: float) -> None:
    layers = grid.solid, grid.seen, grid.looked, grid.faced
    _look(*layers, point - grid.origin, yaw, angle * _EDGE)


def news(grid: Grid, point: complex, yaw: float, angle: float) -> float:
    """The area in view that has not been looked over, if nothing unknown is in the way."""
    return _news(grid.solid, grid.looked, point - grid.origin, yaw, angle * _EDGE)


def frontier_costs(grid: Grid) -> Layer:
    """Finite where ground that was not looked over borders on open ground that was."""
    done = (grid.looked >= LOOKED) | grid.trodden
    clear = done & ~grid.solid & (grid.seen | grid.trodden | (grid.looked == STUDIED))
    beside = cv2.dilate(clear.view(np.uint8), _CROSS)
    unknown = (~done & ~grid.solid).view(np.uint8)
    # Slivers along walls could hide nothing.
    wide = cv2.dilate(cv2.erode(unknown, _BLOCK, anchor=(0, 0)), _BLOCK, anchor=(1, 1))
    frontier = beside & unknown
    _, labels, stats, _ = cv2.connectedComponentsWithStats(frontier & wide)
    costs = np.where(stats[:, cv2.CC_STAT_AREA] < _SMALL, _SCRAP, 0).astype(np.float32)
    costs[0] = np.inf
    return np.minimum(costs[labels], _doubts(grid)) + grid.shunned


def _doubts(grid: Grid) -> Layer:
    """Finite beside walls that were never faced, since a corridor that turns looks like one that
    ends. Such ends need a visit; elsewhere a close look will do."""
    known = (grid.looked >= LOOKED) & grid.seen & ~grid.solid
    unsure = grid.solid if grid.sweeps % 2 else grid.solid & ~grid.faced
    beside = known.view(np.uint8) & cv2.dilate(unsure.view(np.uint8), _CROSS)
    room = cv2.blur(known.astype(np.float32), (9, 9))
    visited = cv2.dilate(grid.trodden.view(np.uint8), _DISC).view(bool)
    doubtful = beside & (~visited & ((room < _NOOK) | (grid.looked == LOOKED)))
    crowd = cv2.boxFilter(doubtful, -1, (5, 5), normalize=False)
    costs = _DOUBT * (room / _NOOK).clip(0.8, 1.3) ** 2
    return np.where(doubtful & (crowd >= _SMALL), costs, np.float32(np.inf))


def start_over(grid: Grid) -> None:
    """No frontier is left. The first time it doubts every wall, and the next it forgets all."""
    grid.sweeps += 1
    if not grid.sweeps % 2:
        grid.looked[:] = grid.shunned[:] = 0


def give_up(grid: Grid, point: complex) -> None:
    """On a frontier that the body cannot get to: for now, and at the third time for good."""
    squares = grid.points_within(point, _SMALL)
    shunned = grid.shunned[squares] + _SHUNNED
    grid.shunned[squares] = np.where(shunned < 3 * _SHUNNED, shunned, np.inf)


def trust(grid: Grid) -> None:
    """Take all that the memory has seen as looked over."""
    grid.looked[grid.seen & ~grid.solid] = LOOKED
    grid.faced |= grid.seen & grid.solid


@kernel
def _look(
    solid: Any, seen: Any, looked: Any, faced: Any, point: complex, yaw: float, angle: float
) -> None:
    last, x, y = (-1, -1), round(point.real), round(point.imag)
    looked[x - 1 : x + 2, y - 1 : y + 2] = STUDIED  # The body takes these up.
    for bearing in np.linspace(yaw - angle / 2, yaw + angle / 2, int(angle * SIGHT / _RAY) + 2):
        along = cmath.rect(1.0, bearing)
        for distance in np.arange(2 * _RAY, SIGHT, _RAY):
            x, y = round((point + distance * along).real), round((point + distance * along).imag)
            if solid[x, y]:
                inward = 0j
                for i, j in np.ndindex(5, 5):
                    inward += solid[x + i - 2, y + j - 2] * complex(i - 2, j - 2)
                facing = (inward / along).real >= _SQUARELY * abs(inward)
                faced[x, y] |= facing and distance < FACING and seen[x, y]
                break
            if not seen[x, y] and distance >= 2:
                if distance < _CLOSE and (x, y) != last and looked[x, y] < LOOKED:
                    looked[x, y] += 1
                last = x, y
                break
            looked[x, y] = max(looked[x, y], STUDIED if distance < _CLOSE else LOOKED)


@kernel
def _news(solid: Any, looked: Any, point: complex, yaw: float, angle: float) -> float:
    rays, area = int(angle * SIGHT) + 2, 0.0
    for bearing in np.linspace(yaw - angle / 2, yaw + angle / 2, rays):
        along = cmath.rect(1.0, bearing)
        for distance in range(1, SIGHT):
            x, y = round((point + distance * along).real), round((point + distance * along).imag)
            if solid[x, y]:
                break
            area += (looked[x, y] < LOOKED) * distance * angle / rays
    return area
