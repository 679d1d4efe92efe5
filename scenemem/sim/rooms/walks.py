"""A made-up world, and a camera's walk through it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from scenemem import geometry
from scenemem.frames import MAX_SIDE, MAX_VIEWS, Frames
from scenemem.sim.rooms import gaits
from scenemem.sim.rooms.chance import log_uniform, pick
from scenemem.sim.rooms.plan import DUNGEON, HALLS, HOME, Architecture, Plan
from scenemem.sim.rooms.sensor import Film, draw_lens, misreport
from scenemem.sim.rooms.shading import Look, render
from scenemem.sim.rooms.world import build_world


class Style(NamedTuple):
    share: float
    """Of the walks that name no style."""
    gait: Callable[[np.random.Generator, Plan, int], geometry.Poses]
    buildings: dict[Architecture, float]
    field_of_view: tuple[float, float]
    game: bool = False
    tracked: bool = False
    """Its poses and focal lengths are estimates."""


STYLES = {
    "game": Style(0.4, gaits.play, {DUNGEON: 4, HALLS: 1}, (60, 100), game=True),
    "robot": Style(0.15, gaits.drive, {HALLS: 1, HOME: 1}, (50, 95)),
    "handheld": Style(0.45, gaits.carry, {HOME: 6, HALLS: 1}, (35, 80), tracked=True),
}


def walk(
    rng: np.random.Generator,
    views: int,
    size: tuple[int, int] = (120, 160),
    style: str | None = None,
    faults: bool = True,
) -> Frames:
    """Consecutive frames from a new world, in metres, with intrinsics and exact depth.

    `size` is height and width. `style` is game, robot or handheld, and by default drawn at random.
    `faults` adds those of real cameras to the same walk.
    """
    if style is not None and style not in STYLES:
        raise ValueError(f"no style {style!r}; choose from {', '.join(STYLES)}")
    if not 0 < views <= MAX_VIEWS or len(size) != 2 or not 0 < min(size) <= max(size) <= MAX_SIDE:
        raise ValueError(
            f"a walk has 1 to {MAX_VIEWS:,} views, with a height and a width of 1 to {MAX_SIDE}; "
            f"got {views} views of {size}"
        )
    chosen = STYLES[style] if style else STYLES[pick(rng, _SHARES)]
    world = build_world(rng, pick(rng, chosen.buildings), chosen.game)
    lens, look = draw_lens(rng, size, chosen.field_of_view, chosen.game), _look(rng, chosen.game)
    poses = chosen.gait(rng, world.plan, views)
    strength = 0.4 * (rng.random() < 0.15) if chosen.game else 1.0
    film = Film(rng, poses, lens, size, strength * faults, metered=not chosen.game)
    steady = world.mesh.lights["ambient"].copy()
    flickering = rng.random(len(steady)) < 0.05 * (faults and chosen.game)
    blinks = rng.random(views) < 0.3
    images, depth = np.empty((views, *size, 3), np.uint8), np.empty((views, *size), np.float32)
    for view, pose in enumerate(poses):
        world.mesh.lights["ambient"] = steady * np.where(flickering & blinks[view], 0.7, 1)
        colours, depth[view] = render(world.mesh, pose, lens, size, look)
        images[view] = film.develop(colours, view)
    frames = Frames(images, poses, np.tile(lens, (views, 1)), depth)
    return misreport(rng, frames) if faults and chosen.tracked else frames


def _look(rng: np.random.Generator, game: bool) -> Look:
    haze = rng.uniform(0.3, 0.9) * (rng.random() < 0.15)
    if not game:
        return Look(True, log_uniform(rng, 0.005, 0.08) * (haze > 0), haze)
    fog = log_uniform(rng, 0.015, 0.2) * (rng.random() < 0.85)
    return Look(rng.random() < 0.2, fog, haze, pick(rng, {0.0: 1, 16.0: 1, 32.0: 1}))


_SHARES = {name: style.share for name, style in STYLES.items()}
