"""Things that stand in rooms. Each is built inside a footprint, with its back towards -y."""

import cmath
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

from scenemem.sim.rooms.chance import log_uniform, pick
from scenemem.sim.rooms.palette import Palette
from scenemem.sim.rooms.plan import Footprint, Room
from scenemem.sim.rooms.scenery import SPRITE, Solid, at

_CORNERS = (-1, -1), (1, -1), (1, 1), (-1, 1)


class Site:
    """Adds parts by their place within a footprint, and their height above the floor."""

    def __init__(self, palette: Palette, room: Room, footprint: Footprint) -> None:
        self.palette, self.rng, self.room, self.footprint = palette, palette.rng, room, footprint
        self.x, self.y = footprint.half_width, footprint.half_depth
        self.yaw = cmath.phase(footprint.heading)

    def material(self) -> int:
        return self.palette.thing(self.yaw)

    def part(
        self,
        place: tuple[float, float, float],
        size: tuple[float, float, float],
        material: int,
        sides: int = 4,
        taper: float = 1.0,
        turn: float = 0.0,
        lean: float = 0.0,
    ) -> None:
        """`size` is half the width, half the depth, and the whole height."""
        base = at(self._point(*place[:2]), self.room.floor + place[2])
        self.palette.scenery.solid(
            Solid(*base, *size, self.yaw + turn, material, sides, taper, lean)
        )

    def ball(self, x: float, y: float, z: float, radius: float, material: int) -> None:
        rings = [(0.0, 0.3), (0.3, 0.72), (0.75, 0.97), (1.25, 0.97), (1.7, 0.72), (2.0, 0.3)]
        for (low, wide), (high, narrow) in itertools.pairwise(rings):
            size = wide * radius, wide * radius, (high - low) * radius
            self.part((x, y, z + low * radius), size, material, 10, narrow / wide)

    def legs(self, height: float) -> None:
        half, material = self.rng.uniform(0.01, 0.04), self.material()
        for x, y in _CORNERS:
            self.part((x * (self.x - half), y * (self.y - half), 0), (half, half, height), material)

    def clutter(self, z: float, headroom: float = 0.45, most: int = 7) -> None:
        """Small things on a surface at this height."""
        rng = self.rng
        self.room.sights.append(at(self.footprint.centre, self.room.floor + z))
        for _ in range(rng.integers(most + 1)):
            half = min(log_uniform(rng, 0.03, 0.2), 0.65 * min(self.x, self.y), headroom / 2)
            x, y = (rng.uniform(-1, 1) * (side - 1.42 * half) for side in (self.x, self.y))
            material = self.palette.picture() if rng.random() < 0.4 else self.material()
            height, kind = log_uniform(rng, 0.03, headroom), rng.random()
            if kind < 0.55:
                size = half, half * rng.uniform(0.15, 1), height
                self.part((x, y, z), size, material, turn=rng.uniform(0, math.pi))
            elif kind < 0.9:
                self.part(
                    (x, y, z), (half * 0.7, half * 0.7, height), material, 10, rng.uniform(0.4, 1.4)
                )
            else:
                self.ball(x, y, z, half, material)

    def _point(self, x: float, y: float) -> complex:
        return self.footprint.centre + self.footprint.heading * complex(x, y)


def _table(site: Site) -> None:
    height = site.rng.uniform(0.4, 0.5) if site.rng.random() < 0.2 else site.rng.uniform(0.68, 0.95)
    thick = site.rng.uniform(0.02, 0.08)
    site.legs(height - thick)
    site.part((0, 0, height - thick), (site.x, site.y, thick), site.material())
    site.clutter(height, most=10)
    if site.rng.random() < 0.35:
        screen = site.palette.picture(glow=site.rng.random())
        site.part((0, -site.y / 2, height), (0.04, 0.03, 0.15), site.material())
        site.part((0, -site.y / 2, height + 0.15), (min(site.x, 0.28), 0.02, 0.33), screen)


def _round_table(site: Site) -> None:
    height, material, radius = site.rng.uniform(0.45, 1), site.material(), min(site.x, site.y)
    site.part((0, 0, 0), (radius / 2, radius / 2, 0.05), material, 10, 0.2)
    site.part((0, 0, 0), (0.03, 0.03, height), material, 6)
    site.part((0, 0, height), (site.x, site.y, 0.03), site.material(), 16)
    inner = site.footprint._replace(half_width=0.7 * site.x, half_depth=0.7 * site.y)
    Site(site.palette, site.room, inner).clutter(height + 0.03)


def _chair(site: Site) -> None:
    seat, material = site.rng.uniform(0.4, 0.6), site.material()
    site.legs(seat)
    site.part((0, 0, seat), (site.x, site.y, 0.05), material)
    gap = site.rng.uniform(0, 0.25)
    for side in (-1, 1):
        site.part((side * (site.x - 0.02), 0.04 - site.y, seat), (0.015, 0.015, 0.3), material)
    site.part((0, 0.07 - site.y, seat + gap), (site.x, 0.02, 0.5 - gap), material, lean=0.1)
    site.clutter(seat + 0.05, most=0)


def _sofa(site: Site) -> None:
    material, seat = site.material(), site.rng.uniform(0.35, 0.55)
    site.part((0, 0, 0.05), (site.x - 0.02, site.y - 0.02, seat - 0.05), material)
    site.part((0, 0.12 - site.y, 0), (site.x - 0.01, 0.11, seat + 0.45), material, taper=0.93)
    for side in (-1, 1) if site.rng.random() < 0.7 else ():
        site.part((side * (site.x - 0.1), 0, 0), (0.1, site.y, seat + 0.2), material)
    site.clutter(seat, most=3)


def _counter(site: Site) -> None:
    height, body, handle = site.rng.uniform(0.6, 1.1), site.material(), site.material()
    site.part((0, -0.03, 0), (site.x - 0.01, site.y - 0.03, height), body)
    site.part((0, 0, height), (site.x, site.y, 0.04), site.material())
    doors, front = max(1, round(site.x / 0.25)), site.material()
    for door in range(doors):
        x = site.x * ((2 * door + 1) / doors - 1)
        site.part((x, site.y - 0.05, 0.1), (site.x / doors - 0.015, 0.015, height - 0.13), front)
        site.part((x, site.y - 0.02, height - 0.15), (0.06, 0.015, 0.02), handle)
    if site.rng.random() < 0.4:
        site.part((0, -site.y / 2, height + 0.55), (site.x, site.y / 2, 0.6), front)
    site.clutter(height + 0.04, most=10)


def _shelves(site: Site) -> None:
    material, pitch = site.material(), site.rng.uniform(0.3, 0.55)
    boards = int(site.rng.uniform(0.9, 2.1) / pitch) + 1
    for side in (-1, 1):
        size = 0.015, site.y, (boards - 1) * pitch + 0.1
        site.part((side * (site.x - 0.015), 0, 0), size, material)
    for board in range(boards):
        site.part((0, 0, 0.05 + board * pitch), (site.x - 0.03, site.y, 0.025), material)
        site.clutter(0.075 + board * pitch, pitch - 0.05, most=5)


def _crates(site: Site) -> None:
    z, shrink = 0.0, 1.0
    for _ in range(site.rng.integers(1, 4)):
        height = min(
            site.rng.uniform(0.8, 2.4) * min(site.x, site.y) * shrink, site.room.height - z
        )
        material = site.palette.picture() if site.rng.random() < 0.2 else site.material()
        turn = site.rng.uniform(-0.2, 0.2) * (z > 0)
        site.part((0, 0, z), (site.x * shrink, site.y * shrink, height), material, turn=turn)
        z, shrink = z + height, shrink * site.rng.uniform(0.5, 0.75)
    site.room.sights.append(at(site.footprint.centre, site.room.floor + z / 2))


def _cupboard(site: Site) -> None:
    height = site.rng.uniform(1.2, 2.1)
    site.part((0, 0, 0), (site.x, site.y, height), site.material())
    site.clutter(height, 0.2, most=2)


def _barrel(site: Site) -> None:
    height = site.rng.uniform(0.3, 1.2)
    if site.rng.random() < 0.25:
        site.ball(0, 0, 0, min(site.x, site.y), site.material())
    else:
        site.part(
            (0, 0, 0), (site.x, site.y, height), site.material(), 14, site.rng.uniform(0.6, 1)
        )
    site.clutter(height, most=0)


def _lamp(site: Site) -> None:
    height, material = site.rng.uniform(1, 1.8), site.material()
    site.part((0, 0, 0), (site.x * 0.7, site.y * 0.7, 0.03), material, 10)
    site.part((0, 0, 0), (0.015, 0.015, height), material)
    site.part((0, 0, height), (site.x, site.y, 0.25), site.palette.lamp(), 10, 0.6)


def _plant(site: Site) -> None:
    """Two cut-outs that cross, in a pot."""
    site.part((0, 0, 0), (site.x / 2, site.y / 2, 0.3), site.material(), 8, 1.3)
    outline, leaves = site.footprint.outline(), site.palette.cut_out()
    heights = site.room.floor + 0.3, site.room.floor + site.rng.uniform(0.8, 2)
    for a, b in (outline[::2], outline[1::2]):
        site.palette.scenery.upright(a, b, *heights, leaves)


def _sprite(site: Site) -> None:
    centre, half = site.footprint.centre, min(site.x, site.y)
    top = site.room.floor + min(half * site.rng.uniform(1.5, 5), site.room.height)
    material = site.palette.cut_out()
    site.palette.scenery.upright(
        centre - half, centre + half, site.room.floor, top, material, SPRITE
    )


def _railing(site: Site) -> None:
    centre, reach = site.footprint.centre, site.footprint.heading * site.x
    top = site.room.floor + pick(site.rng, {1.0: 2, site.room.height: 1})
    material = site.palette.grille()
    site.palette.scenery.upright(centre - reach, centre + reach, site.room.floor, top, material)


def _block(site: Site) -> None:
    """A pier, a partition or a ledge."""
    height = site.room.height * (1 if site.rng.random() < 0.6 else site.rng.uniform(0.15, 0.6))
    site.part((0, 0, 0), (site.x, site.y, height), site.palette.building(site.yaw))


class Piece(NamedTuple):
    build: Callable[[Site], None]
    width: tuple[float, float]
    depth: tuple[float, float]
    against_wall: float
    at_home: float
    """How common it is there, and below, in a game."""
    in_game: float


PIECES = [
    Piece(_table, (0.8, 2.2), (0.55, 1.1), 0.5, 4, 0.2),
    Piece(_round_table, (0.6, 1.3), (0.6, 1.3), 0.1, 1, 0.1),
    Piece(_chair, (0.4, 0.55), (0.4, 0.55), 0.2, 4, 0.1),
    Piece(_sofa, (0.8, 2.2), (0.7, 1.4), 0.8, 1.5, 0),
    Piece(_counter, (0.6, 3.0), (0.45, 0.7), 0.9, 3, 0.2),
    Piece(_shelves, (0.6, 1.8), (0.25, 0.5), 0.9, 2, 0.1),
    Piece(_cupboard, (0.5, 1.4), (0.4, 0.7), 0.95, 1, 0.3),
    Piece(_crates, (0.3, 1.0), (0.3, 1.0), 0.4, 1.5, 0.5),
    Piece(_crates, (1.0, 2.2), (1.0, 2.2), 0.4, 0.1, 1.5),
    Piece(_barrel, (0.3, 0.8), (0.3, 0.8), 0.4, 1, 0.7),
    Piece(_lamp, (0.3, 0.45), (0.3, 0.45), 0.6, 0.6, 0.2),
    Piece(_plant, (0.4, 0.8), (0.4, 0.8), 0.5, 0.8, 0.1),
    Piece(_sprite, (0.4, 1.5), (0.4, 1.5), 0.1, 0.05, 3),
    Piece(_railing, (1.0, 5.0), (0.05, 0.06), 0.0, 0.2, 0.5),
    Piece(_block, (0.3, 3.0), (0.15, 0.8), 0.6, 0.7, 2),
    Piece(_block, (1.5, 8.0), (1.0, 5.0), 0.6, 0.1, 3),
]
