"""What a scene consists of, and how random ones are drawn."""

import colorsys
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped

from scenemem.sim import layouts, textures
from scenemem.sim.shapes import Shape

type Colour = tuple[float, float, float]

BALL_RADIUS = 0.25
BALL_COLOUR = (235.0, 20.0, 20.0)

MATERIAL = np.dtype([("pattern", "i8"), ("first", "f8", 3), ("second", "f8", 3)])
OBJECT = np.dtype(
    [("solid", "i8"), ("position", "f8", 2), ("radius", "f8"), ("yaw", "f8"), ("colour", "f8", 3)]
)
"""An object of radius 0 is absent."""
LIGHT = np.dtype([("ambient", "f8"), ("sun", "f8", 3), ("horizon", "f8", 3), ("zenith", "f8", 3)])


class Scenes(NamedTuple):
    """A batch of scenes. Material 0 is the floor's; colours are on 0..255."""

    layouts: Int[np.ndarray, "scene y x"]
    materials: Shaped[np.ndarray, "scene material"]
    objects: Shaped[np.ndarray, "scene object"]
    lights: Shaped[np.ndarray, " scene"]


def concatenate(scenes: Sequence[Scenes]) -> Scenes:
    return Scenes(*(np.concatenate(parts) for parts in zip(*scenes, strict=True)))


def random_room(rng: np.random.Generator) -> Scenes:
    """A 7x7 room with one to three objects."""
    layout = layouts.empty_room(9)
    places = layouts.spread_points(rng, layout, int(rng.integers(1, 4)), apart=1.2, margin=0.49)
    return _dress(rng, layout, 2, _random_objects(rng, places, radii=(0.3, 0.48)))


def random_maze(rng: np.random.Generator, size: int) -> Scenes:
    """A maze with objects in some of its rooms, and red balls here and there."""
    layout, rooms = layouts.maze(rng, size)
    places = layouts.spread_points(rng, layout, 3 * len(rooms), apart=0.9, margin=0.4)
    furnished = rooms[rng.random(len(rooms)) < 0.6]
    inside = (np.abs(places[:, None] - furnished - layouts.ROOM / 2) < layouts.ROOM / 2).all(-1)
    objects = _random_objects(rng, places[inside.any(1)], radii=(0.18, 0.38))
    balls = _balls(places[~inside.any(1)][: rng.integers(len(rooms) + 1)])
    return _dress(rng, layout, len(rooms) + 2, np.concatenate([objects, balls]))


def random_ball_maze(
    rng: np.random.Generator, size: int, balls: int, apart: float = 1, margin: float = BALL_RADIUS
) -> tuple[Scenes, Float[np.ndarray, "2"]]:
    """A maze with red balls, and a place to start: all `apart`, and `margin` from the walls."""
    layout, rooms = layouts.maze(rng, size)
    places = layouts.spread_points(rng, layout, balls + 1, apart, margin)
    return _dress(rng, layout, len(rooms) + 2, _balls(places[1:])), places[0]


def _balls(places: Float[np.ndarray, "ball 2"]) -> np.ndarray:
    return np.array([(Shape.BALL, place, BALL_RADIUS, 0, BALL_COLOUR) for place in places], OBJECT)


def _random_objects(
    rng: np.random.Generator, places: Float[np.ndarray, "object 2"], radii: tuple[float, float]
) -> np.ndarray:
    objects = np.zeros(len(places), OBJECT)
    objects["solid"] = rng.integers(len(Shape), size=len(places))
    objects["position"] = places
    objects["radius"] = rng.uniform(*radii, len(places))
    objects["yaw"] = rng.uniform(-np.pi, np.pi, len(places))
    for thing in objects:
        thing["colour"] = _hsv(rng.random(), rng.beta(2, 0.8), rng.uniform(0.6, 1))
    return objects


def _dress(
    rng: np.random.Generator, layout: layouts.Layout, materials: int, objects: np.ndarray
) -> Scenes:
    surfaces = np.array([_random_material(rng) for _ in range(materials)], MATERIAL)
    return Scenes(
        layout[None], surfaces[None], objects[None], np.array([_random_light(rng)], LIGHT)
    )


def _random_material(rng: np.random.Generator) -> tuple[int, Colour, Colour]:
    # Half are the earthy colours of real building materials.
    hue = rng.random() if rng.random() < 0.5 else rng.uniform(0, 0.16)
    saturation, value = 0.85 * rng.random() ** 1.2, rng.uniform(0.2, 0.9)
    second = _hsv(
        hue + rng.normal(0, 0.08),
        saturation * rng.uniform(0.3, 1.1),
        value * np.exp(rng.uniform(-0.8, 0.4)),
    )
    return int(rng.integers(textures.PATTERNS)), _hsv(hue, saturation, value), second


def _random_light(rng: np.random.Generator) -> tuple[float, np.ndarray, Colour, Colour]:
    bearing, elevation = rng.uniform(-np.pi, np.pi), rng.uniform(0.4, 1.4)
    sun = np.append(
        np.cos(elevation) * np.array([np.cos(bearing), np.sin(bearing)]), np.sin(elevation)
    )
    if rng.random() < 0.6:
        sky = np.array([rng.normal(0.59, 0.03), rng.uniform(0.15, 0.6), rng.uniform(0.8, 1.05)])
    else:
        sky = rng.uniform((0, 0, 0.25), (1, 0.5, 1))
    deepening = rng.uniform(-0.5, 1) * np.array([0, 0.25, -0.15])
    zenith = sky + deepening if deepening[1] > 0 else sky
    return rng.uniform(0.45, 0.8), sun * rng.uniform(0.15, 0.5), _hsv(*sky), _hsv(*zenith)


def _hsv(hue: float, saturation: float, value: float) -> Colour:
    red, green, blue = colorsys.hsv_to_rgb(hue % 1, min(saturation, 1), min(value, 1))
    return 255 * red, 255 * green, 255 * blue
