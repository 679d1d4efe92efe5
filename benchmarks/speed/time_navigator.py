"""A step of the navigator, memory included, on one thread. The simulator's time is left out."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium
import torch
from measure import Row, gauged

import scenemem
from scenemem.sim.tasks import IDS

UNIT, WRITE = "ms", "smn-maze, a write alone"
_WARM_UP = 40


def step_time(
    row: Row, task: str, steps: int, options: Any = None, model: str = "smn-maze", **settings: Any
) -> Row:
    """`settings` are the navigator's; a goal among them names a key of the observation."""
    env, spent = gymnasium.make(IDS[task], **options or {}), 0.0
    keys = {name: settings.pop(name) for name in settings.keys() & {"point", "thing"}}
    navigator = scenemem.Navigator(model, env.action_space, **settings)
    observation, _ = env.reset(seed=0)
    with gauged(row):
        for step in range(_WARM_UP + steps):
            goal, start = (
                {name: observation[key] for name, key in keys.items()},
                time.process_time(),
            )
            action = navigator(observation["image"], observation["pose"], **goal)
            spent += (time.process_time() - start) * (step >= _WARM_UP)
            observation, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                observation, _ = env.reset()
                navigator.reset()
    row.value = 1000 * spent / steps
    return row


def write_time(steps: int) -> Row:
    env, memory = gymnasium.make(IDS["collect"]), scenemem.load("smn-maze").new_memory(views=0)
    env.reset(seed=0)
    env.action_space.seed(0)
    frames = [env.step(env.action_space.sample())[0] for _ in range(_WARM_UP + steps)]
    for step, frame in enumerate(frames):
        if step == _WARM_UP:
            start = time.process_time()
        memory.write(frame["image"], frame["pose"])
    return Row(WRITE, UNIT, value=1000 * (time.process_time() - start) / steps)


def rows(folder: Path) -> Iterator[Row]:
    torch.set_num_threads(1)
    yield write_time(300)

    def timed(name: str, *arguments: Any, **settings: Any) -> Row:
        return step_time(Row(name, UNIT, WRITE), *arguments, **settings)

    balls = {"with_example": True}
    yield timed("exploring", "collect", 600, views=0)
    yield timed("point-goal", "point-goal", 600, point="goal", views=0)
    yield timed("collect", "collect", 900, balls, thing="example")
    yield timed("collect, 51x51", "collect", 900, balls | {"size": 51}, thing="example")
    yield timed(
        "collect, tracked", "collect", 400, balls | {"drift": True}, thing="example", track=True
    )
    yield timed("exploring with smn-any", "collect", 200, model="smn-any")
