"""Endless simulated scenes. The split is part of every seed, so splits cannot meet."""

from collections.abc import Iterator
from dataclasses import replace
from enum import IntEnum

import numpy as np

from scenemem import geometry
from scenemem.data.sets import QUERIES, ROOMS, SETS
from scenemem.frames import Frames
from scenemem.sim import cameras, renderer, rooms, scenes

ROOM_SIZE, _ROOM_CONTEXT = (96, 128), 60


class Split(IntEnum):
    TRAIN = 1
    VALIDATION = 2
    TEST = 3


def generator(split: Split, seed: int, *position: int) -> np.random.Generator:
    if seed < 0:
        raise ValueError(f"a seed cannot be negative, got {seed}")
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(split, *position)))


def simulate(
    name: str, split: Split, rng: np.random.Generator, views: int, measured: bool = False
) -> Frames:
    """With `measured`, mazes come with their depth and intrinsics, as rooms always do."""
    if name == ROOMS:
        return rooms.walk(rng, views, ROOM_SIZE)
    scene, frames = simulate_scene(name, split, rng, views)
    if not measured:
        return frames
    half = frames.size[0] / 2
    focal = half / np.tan(np.radians(renderer.FIELD_OF_VIEW) / 2)
    return replace(
        frames,
        intrinsics=np.tile([focal, focal, half, half], (views, 1)),
        depth=renderer.true_depth(scene, geometry.matrix_to_ground(frames.poses)),
    )


def simulate_scene(
    name: str, split: Split, rng: np.random.Generator, views: int
) -> tuple[scenes.Scenes, Frames]:
    """The true scene too, for pictures."""
    spec = SETS[name]
    if split != Split.TEST and spec.trained_on:
        spec = SETS[spec.trained_on[rng.integers(len(spec.trained_on))]]
    scene = scenes.random_maze(rng, spec.size) if spec.size else scenes.random_room(rng)
    if spec.walk:
        poses = cameras.walk(rng, scene, views, stride=int(rng.integers(2, 7)))
    else:
        poses = cameras.scattered(rng, scene, views, spec.area)
    return scene, Frames(
        renderer.render(scene, poses), geometry.ground_to_matrix(poses, renderer.EYE_HEIGHT)
    )


def stream(
    name: str,
    split: Split,
    count: int,
    seed: int = 0,
    views: int | None = None,
    measured: bool = False,
) -> Iterator[Frames]:
    """The first `count` scenes, by default with the set's context views and its queries."""
    context = _ROOM_CONTEXT if name == ROOMS else SETS[name].context
    for index in range(count):
        rng = generator(split, seed, index)
        yield simulate(name, split, rng, views or context + QUERIES, measured)
