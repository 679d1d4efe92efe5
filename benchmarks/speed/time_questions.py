"""A memory's other calls, on one thread, each as if just after a write."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch
from measure import Row, gauged, seconds
from time_memory import remembered

import scenemem
from scenemem.sim import cameras, renderer, scenes


def calls(maze: scenes.Scenes, memory: scenemem.Memory, path: Path) -> dict[str, Callable]:
    model, rng = memory.model, np.random.default_rng(1)
    poses, walk = cameras.scattered(rng, maze, 1000), cameras.walk(rng, maze, 10, stride=1)
    images, thawed = renderer.render(maze, walk), scenemem.load("smn-maze").requires_grad_(True)

    def learn() -> None:
        scenemem.Write(thawed)(fresh := thawed.new_memory(), torch.tensor(images), walk)
        scenemem.Read(thawed)(fresh, walk).sum().backward()

    return {
        "look": lambda: memory.look(poses[0]),
        "occupancy of 1,000 points": lambda: memory.occupancy(poses[:, :2]),
        "seen of 1,000 points": lambda: memory.seen(poses[:, :2]),
        "floor_plan": memory.floor_plan,
        "locate an image": lambda: memory.locate(images[0]),
        "locate a walk": lambda: memory.locate(images, walk),
        "route": lambda: memory.route(poses[0], poses[1]),
        "entropy, keys and values": lambda: (memory.entropy(), memory.keys, memory.values),
        "merge": lambda: model.new_memory().merge(memory),
        "save": lambda: memory.save(path),
        "load_memory": lambda: model.load_memory(path),
        "Encode 10 images": lambda: scenemem.Encode(model)(torch.tensor(images)),
        "Write, Read and backward, 10 images": learn,
    }


def each_step(size: int, views: int) -> Iterator[Row]:
    """What a navigator asks as it goes, beside the write of the same frame."""
    rng, memory = np.random.default_rng(1), scenemem.load("smn-maze").new_memory()
    maze, _ = scenes.random_ball_maze(rng, size, balls=size)
    walk = cameras.walk(rng, maze, views + 40, stride=1)
    images, ball = renderer.render(maze, walk), np.full((24, 24, 3), 128, np.uint8)
    ball[np.hypot(*(np.indices((24, 24)) - 11.5)) < 7] = scenes.BALL_COLOUR
    memory.write(images[:views], walk[:views])
    times = [
        {
            "track": seconds(memory.track, image, pose + 0.005),
            "write": seconds(memory.write, image, pose),
            "find": seconds(memory.find, ball),
            "find near a place": seconds(memory.find, ball, 5, pose[:2], 2),
        }
        for image, pose in zip(images[views:], walk[views:], strict=True)
    ]
    for name in ("write", "track", "find", "find near a place"):
        against = None if name == "write" else f"write, after {views:,} steps"
        median = np.median([each[name] for each in times])
        yield Row(f"{name}, after {views:,} steps", "ms", against, 1000 * median)


def rows(folder: Path) -> Iterator[Row]:
    torch.set_num_threads(1)
    yield from each_step(17, 500)
    yield from each_step(101, 10_000)
    for size, views, repeats in ((11, 100, 5), (101, 10_000, 1)):
        maze, memory = remembered(scenemem.load("smn-maze"), size, views)
        for name, call in calls(maze, memory, folder / "memory").items():
            if size > 11 and "10 images" in name:
                continue
            row = Row(f"{name}, {size}x{size}", "ms", f"{name}, 11x11" if size > 11 else None)
            with gauged(row):
                times = [memory.state.tiles.cache.clear() or seconds(call) for _ in range(repeats)]
            row.value = 1000 * np.median(times)
            yield row
