"""Pictures that show a player what to look for. They are taken in a maze of their own."""

from functools import cache

import numpy as np
from jaxtyping import UInt8

from scenemem.sim import renderer
from scenemem.sim.scenes import OBJECT, Colour, random_ball_maze

SIDE = 64
_SEED = 2**79 + 1  # Of no maze that is scored or trained in.
_CAMERA, _PLACE, _YAW = (1.8, 2.5, 0.0), (3.3, 2.5), 0.4
_FRAME, _FIELD_OF_VIEW, _TOP = 96, 60.0, 28


@cache
def example(shape: int, colour: Colour, radius: float) -> UInt8[np.ndarray, "side side 3"]:
    """The object in the middle, with a floor and a wall around it."""
    maze, _ = random_ball_maze(np.random.default_rng(_SEED), 5, balls=1)
    scene = maze._replace(objects=np.array([[(shape, _PLACE, radius, _YAW, colour)]], OBJECT))
    frame = renderer.render(scene, np.array([_CAMERA]), size=_FRAME, fov=_FIELD_OF_VIEW)[0]
    left = (_FRAME - SIDE) // 2
    picture = frame[_TOP : _TOP + SIDE, left : left + SIDE].copy()
    picture.flags.writeable = False
    return picture


def examples_of(objects: np.ndarray) -> UInt8[np.ndarray, "object side side 3"]:
    kinds = objects["solid"].tolist(), objects["colour"].tolist(), objects["radius"].tolist()
    rows = zip(*kinds, strict=True)
    return np.stack([example(shape, tuple(colour), radius) for shape, colour, radius in rows])
