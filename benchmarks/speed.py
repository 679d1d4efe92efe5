"""Time the simulator and the memory through their public calls, on one thread.

Run it on a quiet machine: python benchmarks/speed.py
"""

import time
from collections.abc import Callable

import gymnasium
import numpy as np
import torch
import tyro

import scenemem
from scenemem.models import weights
from scenemem.models.base import SceneModel
from scenemem.models.config import PRESETS
from scenemem.sim import cameras, renderer, scenes

TASK = "scenemem/Collect-v0"


def seconds(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


def simulator_rate(worlds: int | None) -> float:
    """Steps a second under random actions, with the resets that fall among them."""
    env = gymnasium.make_vec(TASK, worlds) if worlds else gymnasium.make(TASK)
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(5, size=(2002, worlds) if worlds else 1000)
    return actions.size / sum(seconds(env.step, action) for action in actions)


def memory_times(model: SceneModel, size: int, stored: int, frames: int) -> np.ndarray:
    """Median milliseconds to write, then render, then read, along a walk through a maze
    that already has `stored` views in memory."""
    rng = np.random.default_rng(size)
    maze, memory = scenes.random_maze(rng, size), model.new_memory()
    poses = cameras.scattered(rng, maze, stored)
    memory.write(renderer.render(maze, poses), poses)
    poses = cameras.walk(rng, maze, frames, stride=2)
    times = [
        (
            seconds(memory.write, image, pose),
            seconds(memory.render, pose),
            seconds(memory.read, pose),
        )
        for image, pose in zip(renderer.render(maze, poses), poses, strict=True)
    ]
    return 1000 * np.median(times, axis=0)


def main(model: str = "smn-maze") -> None:
    torch.set_num_threads(1)
    print("| Simulator | Steps a second |\n|---|---|")
    for worlds in (None, 64, 256):
        print(f"| {f'{worlds} worlds' if worlds else 'single'} | {simulator_rate(worlds):,.0f} |")

    ours, paper = scenemem.load(model), weights.build(PRESETS["smn-paper"]).eval()
    rows = {
        "11x11 maze, 10 views stored": memory_times(ours, 11, 10, 400),
        "101x101 maze, 10,000 views stored": memory_times(ours, 101, 10_000, 400),
        "`smn-paper`, 11x11 maze": memory_times(paper, 11, 10, 20),
    }
    first = next(iter(rows.values()))
    print("\n| One frame, ms (ratio to the first row) | Write | Render | Read |\n|---|---|---|---|")
    for name, times in rows.items():
        cells = (f"{ms:.2f} ({ms / base:.2f})" for ms, base in zip(times, first, strict=True))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    tyro.cli(main)
