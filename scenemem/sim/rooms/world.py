"""Builds a plan's walls, floors and stairs, and lights and furnishes its rooms."""

import cmath
import itertools
from typing import NamedTuple

import numpy as np

from scenemem.sim.rooms import textures
from scenemem.sim.rooms.chance import log_uniform, pick
from scenemem.sim.rooms.furniture import PIECES, Piece, Site
from scenemem.sim.rooms.lighting import cast_shadows, draw_light
from scenemem.sim.rooms.palette import Palette
from scenemem.sim.rooms.plan import (
    Architecture,
    Footprint,
    Opening,
    Passage,
    Plan,
    Room,
    draw_plan,
    is_blank,
    overlap,
)
from scenemem.sim.rooms.scenery import Light, Mesh, Scenery, Solid, at

SKY_TEXTURE = 0
_LAND = 150.0


class World(NamedTuple):
    plan: Plan
    mesh: Mesh


def build_world(rng: np.random.Generator, architecture: Architecture, game: bool) -> World:
    """A game's world has pixel art and sprites where others have furniture and gloss."""
    plan, scenery = draw_plan(rng, architecture), Scenery()
    scenery.texture(textures.sky(rng, game))
    palette = Palette(rng, scenery, game)
    for room in plan.rooms:
        scenery.lights.append(draw_light(rng, room, game))
        _cut_windows(rng, room)
        _build_room(palette, room)
        _raise_pillars(palette, room)
        _furnish(palette, room, game)
        _lay_platforms(palette, room, game)
        if scenery.lights[-1].power and rng.random() < 0.85:
            cast_shadows(rng, scenery, room)
        for passage in plan.passages:
            if passage.rooms[1] is room:
                scenery.lights.append(scenery.lights[-1]._replace(shadows=-1))
                _build_passage(palette, passage)
    scenery.lights.append(Light(0, 0, 0, 0, 1, rng.uniform(0.7, 1.4), 0))
    land = Footprint(0j, 1, _LAND, _LAND).outline()
    scenery.level(land, min(room.floor for room in plan.rooms) - 0.5, palette.building())
    return World(plan, scenery.mesh())


def _cut_windows(rng: np.random.Generator, room: Room) -> None:
    for wall in range(len(room.outline)):
        length = room.wall(wall)[2]
        if rng.random() < 0.12 and length > 1.5:
            width = rng.uniform(0.2, 0.6) * length
            start = rng.uniform(0.2, length - width - 0.2)
            bottom, top = room.floor + room.height * rng.uniform((0.25, 0.7), (0.45, 0.95))
            if is_blank(room, wall, start, start + width):
                room.openings.setdefault(wall, []).append(
                    Opening(start, start + width, bottom, top)
                )


def _build_room(palette: Palette, room: Room) -> None:
    rng, scenery = palette.rng, palette.scenery
    angle, top = cmath.phase(room.wall(0)[1]), room.floor + room.height
    scenery.level(room.outline, room.floor, palette.building(angle))
    if room.roofed:
        scenery.level(room.outline, top, palette.building(angle))
        _dress_ceiling(palette, room)
    usual, trim = palette.building(), palette.building()
    skirting = pick(rng, {0.0: 5, 0.1: 3, rng.uniform(0.3, 1.2): 2})
    for wall in range(len(room.outline)):
        corner, along, length = room.wall(wall)
        material = usual if rng.random() < 0.75 else palette.building()
        done = 0.0
        for hole in [*sorted(room.openings.get(wall, [])), Opening(length, length, top, top)]:
            a, b, c = (corner + along * distance for distance in (done, hole.start, hole.end))
            scenery.upright(a, b, room.floor, room.floor + skirting, trim)
            scenery.upright(a, b, room.floor + skirting, top, material)
            scenery.upright(b, c, room.floor, hole.bottom, material)
            scenery.upright(b, c, hole.top, top, material)
            _dress_wall(palette, room, a, b)
            done = hole.end


def _dress_wall(palette: Palette, room: Room, a: complex, b: complex) -> None:
    """Pictures, panels and pilasters, too shallow to be in a walker's way."""
    rng, length = palette.rng, abs(b - a)
    if length < 1:
        return
    yaw = cmath.phase(b - a)
    if length > 3 and rng.random() < 0.2:
        material, count = palette.building(), int(length / rng.uniform(1.2, 3)) + 1
        size = rng.uniform(0.05, 0.4), rng.uniform(0.03, 0.08), room.height
        for index in range(count):
            base = at(a + (b - a) * (index + 0.5) / count, room.floor)
            palette.scenery.solid(Solid(*base, *size, yaw, material))
    for _ in range(rng.poisson(min(length / 3, 2))):
        half = min(log_uniform(rng, 0.1, 0.9), length / 2.2)
        height = min(half * rng.uniform(1, 3), room.height - 0.8)
        z = room.floor + rng.uniform(0.6, min(room.height - height, 1.8))
        material = palette.picture(glow=rng.random() < 0.15)
        if rng.random() < 0.25:
            z, height, material = room.floor, rng.uniform(2, 2.25), palette.building()
        place = a + (b - a) / length * rng.uniform(half, length - half)
        place += 0.011j * (b - a) / length
        depth = rng.uniform(0.002, 0.01) if rng.random() < 0.7 else rng.uniform(0.01, 0.05)
        place += 1j * (b - a) / length * (depth - 0.01)
        palette.scenery.solid(Solid(*at(place, z), half, depth, height, yaw, material))
        room.sights.append(at(place, z + height / 2))


def _dress_ceiling(palette: Palette, room: Room) -> None:
    """Lamps, and slabs or beams where there is headroom."""
    rng, heading = palette.rng, room.wall(0)[1]
    places = room.scatter(rng, int(rng.integers(0, 6)))
    for place, space in zip(places.tolist(), room.inset(places).tolist(), strict=True):
        lamp = rng.random() < 0.5
        drop = 0.04 if lamp else rng.uniform(0.1, 0.6) * (room.height - 2.25)
        wide, deep = np.minimum(rng.uniform(0.1, 0.6 if lamp else 5, 2), 0.7 * space)
        base = at(place, room.floor + room.height - drop)
        material = palette.lamp() if lamp else palette.building(cmath.phase(heading))
        palette.scenery.solid(
            Solid(*base, wide, deep, drop - 0.002, cmath.phase(heading), material)
        )


def _build_passage(palette: Palette, passage: Passage) -> None:
    scenery, (a, b, c, d) = palette.scenery, passage.outline
    near, far = (room.floor for room in passage.rooms)
    floor, ceiling, wall, riser = (palette.building(cmath.phase(b - a)) for _ in range(4))
    roof = near + passage.height, far + passage.height
    scenery.face([at(a, roof[0]), at(b, roof[0]), at(c, roof[1]), at(d, roof[1])], ceiling)
    sunk = abs(far - near) / passage.steps / 2 if passage.steps else 0.0
    for p, q in ((a, d), (b, c)):
        scenery.face([at(p, roof[0]), at(q, roof[1]), at(q, far - sunk), at(p, near - sunk)], wall)
    if not passage.steps:
        scenery.face([at(a, near), at(b, near), at(c, far), at(d, far)], floor)
        return
    tread = (d - a) / passage.steps
    middles = passage.ends[0] + tread * (np.arange(passage.steps) + 0.5)
    heights = [near, *passage.ground(middles).tolist(), far]
    for step, (before, after) in enumerate(itertools.pairwise(heights)):
        p, q = a + step * tread, b + step * tread
        scenery.upright(p, q, before, after, riser)
        if step < passage.steps:
            scenery.level([p, q, q + tread, p + tread], after, floor)


def _raise_pillars(palette: Palette, room: Room) -> None:
    rng = palette.rng
    if room.area < 30 or rng.random() > 0.35:
        return
    half, sides = log_uniform(rng, 0.12, 0.8), pick(rng, {4: 3, 8: 1, 14: 1})
    pitch = max(room.area**0.5 / rng.uniform(2.5, 4.5), 2 * half + 1.5)
    heading, material = room.wall(0)[1], palette.building()
    for x, y in itertools.product((-1.5, -0.5, 0.5, 1.5), repeat=2):
        centre = sum(room.outline) / len(room.outline) + heading * pitch * complex(x, y)
        if _claim(room, footprint := Footprint(centre, heading, half, half)):
            Site(palette, room, footprint).part(
                (0, 0, 0), (half, half, room.height), material, sides
            )


def _furnish(palette: Palette, room: Room, game: bool) -> None:
    rng = palette.rng
    weights = {piece: piece.in_game if game else piece.at_home for piece in PIECES}
    density = log_uniform(rng, 0.02, 0.15) if game else log_uniform(rng, 0.4, 2)
    for place in room.scatter(rng, min(round(room.area * density), 14 if game else 30)).tolist():
        piece = pick(rng, weights)
        if _claim(room, footprint := _footprint(rng, room, piece, place)):
            piece.build(Site(palette, room, footprint))


def _footprint(rng: np.random.Generator, room: Room, piece: Piece, place: complex) -> Footprint:
    half_width, half_depth = rng.uniform(*piece.width) / 2, rng.uniform(*piece.depth) / 2
    corner, heading, length = room.wall(int(rng.random() * len(room.outline)))
    if rng.random() < piece.against_wall and length > 2 * half_width:
        place = corner + heading * complex(
            rng.uniform(half_width, length - half_width), half_depth + 0.01
        )
    elif rng.random() < 0.5:
        heading = cmath.rect(1, rng.uniform(0, 7))
    return Footprint(place, heading, half_width, half_depth)


def _claim(room: Room, footprint: Footprint) -> bool:
    """Take this ground, unless it is outside, taken, or in front of a door."""
    outline = footprint.outline()
    if (
        any(overlap(outline, other.outline()) for other in room.obstacles)
        or room.inset(np.array(outline)).min() < 0
        or footprint.distance(np.array(room.doorsteps)).min() < 0.75
    ):
        return False
    room.obstacles.append(footprint)
    return True


def _lay_platforms(palette: Palette, room: Room, game: bool) -> None:
    """Rugs, or in a game steps up from the floor."""
    rng, heading = palette.rng, room.wall(0)[1]
    places = room.scatter(rng, int(rng.integers(0, 4 if game else 2)))
    for place, space in zip(places.tolist(), room.inset(places).tolist(), strict=True):
        footprint = Footprint(place, heading, *(rng.uniform(0.4, 0.7, 2) * space))
        rise = rng.uniform(0.004, 0.02)
        if game and room.height > 3.2 and rng.random() < 0.7:
            rise = rng.uniform(0.1, 0.45)
        site = Site(palette, room, footprint)
        site.part((0, 0, 0), (site.x, site.y, rise), palette.building(site.yaw))
        if rise > 0.05:
            room.platforms.append((footprint, rise))
