"""Write, render and read, in float32 on one thread: median ms for each frame of a walk.

Memories keep no views, except in the rows with recall.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from measure import Row, arithmetic, gauged, matrix_products, seconds

import scenemem
from scenemem.models import weights
from scenemem.models.base import SceneModel
from scenemem.models.config import PRESETS
from scenemem.sim import cameras, renderer, scenes

CALLS = "write", "render", "read", "write and render"


def remembered(
    model: SceneModel, size: int, views: int, kept: int | None = 0
) -> tuple[scenes.Scenes, scenemem.Memory]:
    rng = np.random.default_rng(size)
    maze, memory = scenes.random_maze(rng, size), model.new_memory(views=kept)
    poses = cameras.scattered(rng, maze, views)
    memory.write(renderer.render(maze, poses, size=model.config.image_size[0]), poses)
    return maze, memory


def walk(
    name: str, against: str | None, maze: scenes.Scenes, memory: scenemem.Memory, frames: int
) -> list[Row]:
    rng, worlds = np.random.default_rng(0), memory.batch or 1
    poses = np.stack([cameras.walk(rng, maze, frames, stride=2) for _ in range(worlds)], 1)
    side = memory.model.config.image_size[0]
    images = renderer.render(maze, poses.reshape(-1, 3), size=side).reshape(
        frames, -1, side, side, 3
    )
    found = [Row(f"{call}, {name}", "ms", against and f"{call}, {against}") for call in CALLS]
    with gauged(*found):
        times = [
            (
                write := seconds(memory.write, image, pose),
                render := seconds(memory.render, pose),
                seconds(memory.read, pose),
                write + render,
            )
            for image, pose in zip(images, poses, strict=True)
        ]
    for row, median in zip(found, np.median(times, axis=0), strict=True):
        row.value = 1000 * median / worlds
    return found


def rows(folder: Path) -> Iterator[Row]:
    torch.set_num_threads(1)
    ours, paper = scenemem.load("smn-maze"), weights.build(PRESETS["smn-paper"]).eval()
    large = weights.build(replace(ours.config, image_size=(128, 128))).eval()
    large.load_state_dict(ours.state_dict() | {"mean_image": large.mean_image})
    maze, memory = remembered(ours, 11, 10)
    first = walk("smn", None, maze, memory, 400)
    yield from first
    yield from walk("with recall", "smn", *remembered(ours, 11, 10, None), 200)
    yield from walk("smn-paper", "smn", *remembered(paper, 11, 10), 30)
    yield from walk("10,000 views of 101x101", "smn", *remembered(ours, 101, 10_000), 400)
    yield from walk("128 pixels", "smn", *remembered(large, 11, 10), 100)
    yield from walk("batch of 256", "smn", maze, ours.new_memory(256, views=0), 5)

    def frame() -> None:
        memory.write(np.zeros((64, 64, 3), np.uint8), [5, 5, 0])
        memory.render([5, 5, 0])

    yield matrix_products()
    yield arithmetic("write and render", frame, 1000 / first[-1].value)
