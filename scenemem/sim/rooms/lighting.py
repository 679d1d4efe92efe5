"""Each room's lamp, and the soft shadows under its furniture and in its corners."""

import cv2
import numpy as np

from scenemem.sim.rooms.plan import Room
from scenemem.sim.rooms.scenery import Light, Scenery, at
from scenemem.sim.rooms.textures import SIDE

_COARSE = SIDE // 2


def draw_light(rng: np.random.Generator, room: Room, game: bool) -> Light:
    place = at(room.scatter(rng, 3).mean(), room.floor + room.height * rng.uniform(0.6, 0.95))
    reach = room.area**0.5 * rng.uniform(0.4, 1.2)
    if game and rng.random() < 0.8:
        return Light(*place, 0, reach, rng.uniform(0.45, 1.2))
    return Light(*place, rng.uniform(0.3, 1.2), reach, rng.uniform(0.35, 0.85), rng.normal(0, 0.06))


def cast_shadows(rng: np.random.Generator, scenery: Scenery, room: Room) -> None:
    """Give the last light a plan of the room: red is dark by furniture, and green by walls."""
    light = scenery.lights[-1]
    lamp = complex(light.x, light.y)
    half = max(abs(corner - lamp) for corner in room.outline) + 0.5
    per_metre = _COARSE / 2 / half

    def outline(points: list[complex]) -> np.ndarray:
        sixteenths = ((np.array(points) - lamp) * per_metre + (_COARSE - 1) / 2 * (1 + 1j)) * 16
        return np.stack([sixteenths.real, sixteenths.imag], axis=1).astype(np.int32)

    plan = np.full((_COARSE, _COARSE, 4), (255, 255 * rng.uniform(0.2, 0.9), 0, 0), np.uint8)
    cv2.fillConvexPoly(plan, outline(room.outline), (255, 255), shift=4)
    for obstacle in room.obstacles:
        shade = 255 * rng.uniform(0.25, 0.8), 255
        cv2.fillConvexPoly(plan, outline(obstacle.outline()), shade, shift=4)
    soft = cv2.GaussianBlur(plan, (0, 0), rng.uniform(0.06, 0.3) * per_metre)
    texture = scenery.texture(cv2.resize(soft, (SIDE, SIDE)))
    scenery.lights[-1] = light._replace(
        shadows=texture, per_metre=SIDE / 2 / half, floor=room.floor
    )
