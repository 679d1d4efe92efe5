"""The planning grid: what the memory says of the ground, and what the body found out by touch.

Lengths are in squares, and a point is a complex number. Square (i, j) has its centre at i + jj.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cv2
import numpy as np
from jaxtyping import Bool, Complex, Float, Int

from scenemem.memory.plan import Nearby, check_plan_size

WALL = 60.0
"""The price from which a square is taken to be closed. Open ground costs 1."""

_SURE_WALL = 3000.0
_UNSEEN, _GUESSED_WALL = 0.15, 2.5  # What is added to the price of unseen ground: least and most.
_DOUBTED_WALL, _HOPED = 6.0, 0.5
_ROOM, _TIGHT = 2.0, 0.8  # Squares to keep from a wall's centre, and what closer costs at most.
_WARY_ROOM, _WARY_TIGHT = 1.8, 1.5  # What full wariness adds to those.
_BUMP = 0.5  # What each bump adds to the probability of an obstacle.
_AROUND = np.ones((3, 3), np.uint8)
_MARGIN = 40  # Squares about the camera that the grid always has.

type Layer = Float[np.ndarray, "x y"]
type Index = Int[np.ndarray, "2"]
type Squares = tuple[Int[np.ndarray, " square"], Int[np.ndarray, " square"]]

_LAYERS = {
    "occupancy": np.float32(0.3),
    "seen": np.False_,
    "bumps": np.float32(0),
    "trodden": np.False_,
    "looked": np.uint8(0),
    "shunned": np.float32(0),
    "solid": np.False_,
    "faced": np.False_,
    "hope": np.float32(1),
    "price": np.float32(2),
}


class Grid:
    """It grows with the camera's path. Nothing on it is closed for good: a wall is only dear."""

    occupancy: Layer
    seen: Bool[np.ndarray, "x y"]
    bumps: Layer
    trodden: Bool[np.ndarray, "x y"]
    looked: Int[np.ndarray, "x y"]
    """How well the camera has looked a square over; see `frontiers`."""
    shunned: Layer
    """What is added to a frontier's cost, where the body failed to get to one."""
    solid: Bool[np.ndarray, "x y"]
    faced: Bool[np.ndarray, "x y"]
    """Walls that were seen squarely. From a slant, a doorway looks much like a wall."""
    price: Layer
    hope: Layer
    """The price if all that is in doubt turns out to be open."""

    def __init__(self, spacing: float, place: complex) -> None:
        self.spacing = spacing
        self.sweeps = 0
        """How often it has run out of frontiers."""
        self.wariness = 0.0
        """From 0 to 1: how much more room to leave, for a body that cannot stop at once."""
        self.first = square_of(self.point(place))
        for name, blank in _LAYERS.items():
            setattr(self, name, np.full((1, 1), blank))
        self.include(self.point(place))

    def point(self, place: Any) -> Any:
        """From the units of the poses."""
        return place / self.spacing - (0.5 + 0.5j)

    def place(self, point: complex) -> complex:
        return (point + (0.5 + 0.5j)) * self.spacing

    @property
    def origin(self) -> complex:
        return complex(*self.first)

    def index(self, point: complex) -> tuple[int, int]:
        """Of the nearest square on the grid."""
        own, (width, height) = point - self.origin, self.price.shape
        return min(max(round(own.real), 0), width - 1), min(max(round(own.imag), 0), height - 1)

    def indices(self, points: Complex[np.ndarray, " point"]) -> Squares:
        own, (width, height) = (points - self.origin).round(), self.price.shape
        return own.real.clip(0, width - 1).astype(int), own.imag.clip(0, height - 1).astype(int)

    def prices_along(self, points: Complex[np.ndarray, " point"]) -> Float[np.ndarray, " point"]:
        return self.price[self.indices(points)]

    def points_within(self, point: complex, radius: float) -> Squares:
        around = np.arange(-int(radius) - 1, int(radius) + 2)
        points = (self.origin + complex(*self.index(point)) + around[:, None] + 1j * around).ravel()
        x, y = self.indices(points)
        near = (np.abs(points - point) <= radius) & (self.origin + x + 1j * y == points)
        return x[near], y[near]

    def include(self, point: complex, margin: int = _MARGIN) -> None:
        own, (width, height) = point - self.origin, self.price.shape
        if margin <= own.real < width - margin - 1 and margin <= own.imag < height - margin - 1:
            return
        square = square_of(point) - self.first
        lacking = np.array([margin - square, square + margin + 1 - self.price.shape]).clip(0)
        if lacking.any():
            added = np.where(lacking, lacking + 8, 0)
            check_plan_size(added.sum(0) + self.price.shape)
            for name, blank in _LAYERS.items():
                setattr(self, name, np.pad(getattr(self, name), added.T, constant_values=blank))
            self.first = self.first - added[0]

    @contextmanager
    def updating(self, nearby: Nearby) -> Iterator[None]:
        """Take in what the memory says. Prices follow, once the caller has marked its looks."""
        shape = np.array(nearby.seen.shape)
        for corner in (nearby.first, nearby.first + shape):
            self.include(complex(*corner), 0)
        low = nearby.first - self.first
        window = _window(low, low + shape)
        self.occupancy[window], self.seen[window] = nearby.occupancy, nearby.seen
        self._chance(window)
        yield
        self._reprice(low, low + shape)

    def tread(self, start: complex, end: complex) -> None:
        self.include(end)
        steps = int(abs(end - start)) + 1 if abs(end - start) < _MARGIN / 4 else 1
        for share in range(steps):
            square = self.index(end + (start - end) * share / steps)
            if not self.trodden[square]:
                self.trodden[square], self.bumps[square] = True, 0
                if self.solid[square]:
                    self._reprice(np.array(square), np.array(square) + 1)

    def bump(self, point: complex, direction: complex) -> None:
        """Something stopped the body at `point`. It is taken to be three squares wide."""
        own = self.index(point)
        for aside, weight in ((0, 1.0), (1j, 0.6), (-1j, 0.6)):
            if (square := self.index(point + direction * (1.1 + aside))) != own:
                self.bumps[square] += _BUMP * weight
        self._reprice(np.array(own) - 2, np.array(own) + 3)

    def _chance(self, window: tuple[slice, slice]) -> Layer:
        """The probability of an obstacle, which also settles what is `solid`."""
        bumps = self.bumps[window]
        chance = self.occupancy[window] * ~self.trodden[window] + bumps
        self.solid[window] = chance > np.where(self.seen[window] | (bumps > 0), 0.55, 0.85)
        self.faced[window] &= self.solid[window]
        return chance

    def _reprice(self, low: Index, high: Index) -> None:
        room, tight = _ROOM + _WARY_ROOM * self.wariness, _TIGHT + _WARY_TIGHT * self.wariness
        reach = int(room) + 1
        corner, start = (low - 2 * reach).clip(0), (low - reach).clip(0)
        outer, inner = (
            _window(corner, high + 2 * reach),
            _window(start - corner, high + reach - corner),
        )
        chance, seen, bumps = self._chance(outer), self.seen[outer], self.bumps[outer]
        sure = cv2.dilate(self.faced[outer].view(np.uint8), _AROUND).view(bool) & self.solid[outer]
        sure |= bumps > 0
        gaps = cv2.distanceTransform((~self.solid[outer]).view(np.uint8), cv2.DIST_L2, 3)
        price = 1 + tight * np.square((room - gaps.clip(1)).clip(0) / (room - 1))
        wall = _SURE_WALL ** ((chance - 0.3) / 0.6).clip(0, 1) * (1 + bumps) - 1
        doubt = np.where(seen, wall.clip(max=_DOUBTED_WALL), _UNSEEN + _GUESSED_WALL * chance**2)
        window = _window(start, high + reach)
        self.price[window] = (price + np.where(sure, wall, doubt))[inner]
        self.hope[window] = (1 + np.where(sure, wall, _HOPED * chance))[inner]


def square_of(point: complex) -> Index:
    return np.array([round(point.real), round(point.imag)])


def _window(low: Index, high: Index) -> tuple[slice, slice]:
    return slice(low[0], high[0]), slice(low[1], high[1])
