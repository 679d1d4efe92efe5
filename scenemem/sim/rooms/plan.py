"""A building's plan: convex rooms, joined by doorways, corridors, ramps and stairs.

Points on the ground are complex numbers, so that a product turns them.
"""

import cmath
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from scenemem.sim.rooms.chance import log_uniform, pick


class Architecture(NamedTuple):
    """Ranges are in metres, and the rest are chances."""

    rooms: tuple[int, int]
    side: tuple[float, float]
    height: tuple[float, float]
    door: tuple[float, float]
    crooked: float
    uneven: float
    yard: float


HOME = Architecture((2, 4), (2.8, 7.5), (2.3, 3.4), (0.85, 1.8), 0.2, 0.2, 0.08)
HALLS = Architecture((4, 8), (3.5, 16.0), (2.4, 6.0), (1.0, 3.0), 0.35, 0.3, 0.15)
DUNGEON = Architecture((6, 11), (3.5, 28.0), (2.3, 9.0), (1.5, 7.0), 0.6, 0.6, 0.22)


class Opening(NamedTuple):
    """A hole in a wall, by distances along it and by heights."""

    start: float
    end: float
    bottom: float
    top: float


class Footprint(NamedTuple):
    """A rectangle on the ground. `heading` has length 1, and points along its width."""

    centre: complex
    heading: complex
    half_width: float
    half_depth: float

    def distance(self, points: np.ndarray) -> np.ndarray:
        local = (points - self.centre) / self.heading
        across, along = abs(local.real) - self.half_width, abs(local.imag) - self.half_depth
        return np.hypot(np.maximum(across, 0), np.maximum(along, 0))

    def outline(self) -> list[complex]:
        signs = (-1, -1), (1, -1), (1, 1), (-1, 1)
        offsets = (complex(x * self.half_width, y * self.half_depth) for x, y in signs)
        return [self.centre + self.heading * offset for offset in offsets]


@dataclass(eq=False)
class Room:
    outline: list[complex]
    """Anticlockwise. Wall i runs from corner i to the next."""
    floor: float
    height: float
    roofed: bool
    openings: dict[int, list[Opening]] = field(default_factory=dict)
    doorsteps: list[complex] = field(default_factory=list)
    """The places just inside its doors."""
    obstacles: list[Footprint] = field(default_factory=list)
    platforms: list[tuple[Footprint, float]] = field(default_factory=list)
    """Raised floor that can be walked on, with its height above the rest."""
    sights: list[tuple[float, float, float]] = field(default_factory=list)
    """Points worth looking at."""

    def wall(self, index: int) -> tuple[complex, complex, float]:
        """Its start, direction and length. The room lies to its left."""
        start = self.outline[index]
        span = self.outline[(index + 1) % len(self.outline)] - start
        return start, span / abs(span), abs(span)

    def inset(self, points: np.ndarray) -> np.ndarray:
        """How far inside the nearest wall."""
        walls = map(self.wall, range(len(self.outline)))
        return np.min([((points - start) / along).imag for start, along, _ in walls], axis=0)

    def scatter(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Points spread evenly over the floor."""
        spokes = np.array(self.outline[1:]) - self.outline[0]
        areas = np.cumsum((spokes[:-1].conj() * spokes[1:]).imag)
        fan = np.searchsorted(areas, rng.random(count) * areas[-1])
        share, reach = rng.random(count), np.sqrt(rng.random(count))
        return self.outline[0] + reach * (share * spokes[fan] + (1 - share) * spokes[fan + 1])

    @property
    def area(self) -> float:
        return float(cv2.contourArea(_contour(self.outline)))

    def ground(self, points: np.ndarray) -> np.ndarray:
        heights = np.zeros(points.shape)
        for footprint, rise in self.platforms:
            heights = np.maximum(heights, rise * (footprint.distance(points) == 0))
        return self.floor + heights


@dataclass(eq=False)
class Passage:
    outline: list[complex]
    """A parallelogram whose first side is in the first room's wall, and third in the second's."""
    rooms: tuple[Room, Room]
    height: float
    steps: int
    """0 for a level floor or a ramp."""

    @property
    def ends(self) -> tuple[complex, complex]:
        a, b, c, d = self.outline
        return (a + b) / 2, (c + d) / 2

    @property
    def doorsteps(self) -> tuple[complex, complex]:
        side = self.outline[1] - self.outline[0]
        forward = 0.5j * side / abs(side)
        return self.ends[0] - forward, self.ends[1] + forward

    def ground(self, points: np.ndarray) -> np.ndarray:
        a, b, c, _ = self.outline
        share = np.clip(((points - a) / (b - a)).imag / ((c - a) / (b - a)).imag, 0, 1 - 1e-9)
        if self.steps:
            share = (np.floor(share * self.steps) + 0.5) / self.steps
        return self.rooms[0].floor + share * (self.rooms[1].floor - self.rooms[0].floor)


class Plan(NamedTuple):
    rooms: list[Room]
    passages: list[Passage]


def draw_plan(rng: np.random.Generator, kind: Architecture) -> Plan:
    """Grows from one room, by passages that lead to new rooms wherever there is space."""
    plan = Plan([_room(rng, kind, 0j, cmath.rect(1, rng.uniform(0, 7)), 1.0, 0.0)], [])
    wanted = rng.integers(kind.rooms[0], kind.rooms[1] + 1)
    attempts = 0
    while len(plan.rooms) < (wanted if attempts < 6 * wanted else 2):
        _extend(rng, kind, plan, plan.rooms[rng.integers(len(plan.rooms))])
        attempts += 1
    return plan


def overlap(first: list[complex], second: list[complex]) -> bool:
    """Of two convex outlines."""
    return bool(cv2.intersectConvexConvex(_contour(first), _contour(second))[0] > 1e-4)


def _contour(outline: list[complex]) -> np.ndarray:
    return np.array(outline, np.complex64).view(np.float32).reshape(-1, 2)


def _room(
    rng: np.random.Generator,
    kind: Architecture,
    door: complex,
    along: complex,
    gap: float,
    z: float,
) -> Room:
    """A room whose first wall has space for a door `gap` wide at `door`."""
    width = max(log_uniform(rng, *kind.side), gap + 0.3)
    depth = float(np.clip(width * log_uniform(rng, 0.5, 2), *kind.side))
    left = -gap / 2 - rng.uniform(0.1, width - gap - 0.1)
    right = left + width
    outline = [complex(left), complex(right), complex(right, depth), complex(left, depth)]
    if rng.random() < kind.crooked:
        if rng.random() < 0.5:
            shifts = rng.uniform(-0.2, 0.25, 4) * min(width, depth)
            outline[2] += complex(shifts[0], shifts[1])
            outline[3] += complex(-shifts[2], shifts[3])
        else:
            cut = rng.uniform(0.15, 0.35) * min(width, depth)
            outline[2:] = [right + 1j * (depth - cut), right - cut + 1j * depth]
            outline += [left + cut + 1j * depth, left + 1j * (depth - cut)]
            if rng.random() < 0.5:
                outline.insert(2, right + cut + 1j * (depth - cut) / 2)
                outline.append(left - cut + 1j * (depth - cut) / 2)
    height = log_uniform(rng, kind.height[0], np.clip(width, kind.height[0] + 0.5, kind.height[1]))
    return Room([door + along * corner for corner in outline], z, height, rng.random() > kind.yard)


def _extend(rng: np.random.Generator, kind: Architecture, plan: Plan, room: Room) -> None:
    wall = int(rng.integers(len(room.outline)))
    corner, along, length = room.wall(wall)
    gap = min(log_uniform(rng, *kind.door), length - 0.3)
    if gap < kind.door[0]:
        return
    start = rng.uniform(0.12, length - gap - 0.12)
    if not is_blank(room, wall, start, start + gap):
        return
    run, rise, steps = _climb(rng, kind)
    reach = -1j * along * run
    if run > 1 and gap > 1.1 and rng.random() < kind.crooked / 2:
        reach += along * run * rng.uniform(-0.6, 0.6)
    a, b = corner + along * start, corner + along * (start + gap)
    new = _room(rng, kind, (a + b) / 2 + reach, -along, gap, room.floor + rise)
    headroom = min(room.height, new.height)
    height = (
        headroom if rng.random() < 0.25 else min(headroom, log_uniform(rng, 2.1, 2.1 + gap / 2))
    )
    passage = Passage([b, a, a + reach, b + reach], (room, new), height, steps)
    others: list[Room | Passage] = [*plan.rooms, *plan.passages]
    if any(
        _collide(new, other) or (other is not room and _collide(passage, other)) for other in others
    ):
        return
    entry = abs(b + reach - new.outline[0])
    room.openings.setdefault(wall, []).append(
        Opening(start, start + gap, room.floor, room.floor + height)
    )
    new.openings[0] = [Opening(entry, entry + gap, new.floor, new.floor + height)]
    for side, doorstep in zip(passage.rooms, passage.doorsteps, strict=True):
        side.doorsteps.append(doorstep)
    plan.rooms.append(new)
    plan.passages.append(passage)


def is_blank(room: Room, wall: int, start: float, end: float) -> bool:
    """Whether this stretch of a wall is well clear of its openings."""
    return all(end + 0.2 < o.start or o.end + 0.2 < start for o in room.openings.get(wall, []))


def _climb(rng: np.random.Generator, kind: Architecture) -> tuple[float, float, int]:
    """A passage's length, rise and number of steps."""
    run = rng.uniform(0.15, 0.6) if rng.random() < 0.5 else log_uniform(rng, 1, 0.7 * kind.side[1])
    if rng.random() > kind.uneven:
        return run, 0.0, 0
    sign = pick(rng, {1: 1, -1: 1})
    way = pick(rng, {"step": 3, "stairs": 3, "storey": 2, "ramp": 1.5})
    if way == "step":
        return run, sign * rng.uniform(0.1, 0.4), 1
    if way == "ramp":
        return run, sign * min(run * rng.uniform(0.08, 0.3), 3), 0
    rise = rng.uniform(0.5, 2) if way == "stairs" else kind.height[0] + rng.uniform(0.6, 2)
    return rise * rng.uniform(1.4, 3), sign * rise, math.ceil(rise / rng.uniform(0.16, 0.3))


def _collide(first: Room | Passage, second: Room | Passage) -> bool:
    (low, high), (other_low, other_high) = _heights(first), _heights(second)
    if low > other_high + 0.1 or other_low > high + 0.1:
        return False
    return overlap(first.outline, second.outline)


def _heights(space: Room | Passage) -> tuple[float, float]:
    if isinstance(space, Room):
        return space.floor, space.floor + space.height if space.roofed else math.inf
    floors = [room.floor for room in space.rooms]
    return min(floors), max(floors) + space.height
