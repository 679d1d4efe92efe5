"""Simulators on one core, under random actions and with their resets."""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path

import gymnasium
import numpy as np
from measure import Row, rate

from scenemem.extras import needs
from scenemem.sim.tasks import IDS

with needs("peers"):
    import pyglet
    import vizdoom

UNIT, RNG = "steps/s", np.random.default_rng(0)


def doom(folder: Path, steps: int) -> Row:
    """Its maze scenario, at its smallest picture, and without Gymnasium's wrapper."""
    game = vizdoom.DoomGame()
    game.load_config(str(Path(vizdoom.scenarios_path, "my_way_home.cfg")))
    game.set_screen_resolution(vizdoom.ScreenResolution.RES_160X120)
    game.set_window_visible(False)
    buttons = np.eye(game.get_available_buttons_size(), dtype=int)

    def play() -> None:
        for action in RNG.choice(buttons, steps).tolist():
            if game.is_episode_finished():
                game.new_episode()
            game.get_state()
            game.make_action(action)

    with contextlib.chdir(folder), contextlib.closing(game):
        game.init()
        row = rate(Row("ViZDoom", UNIT), steps, play)
    row.mib = None  # The game is another process.
    return row


def single(name: str, env: gymnasium.Env, steps: int) -> Row:
    def play(steps: int) -> None:
        for action in RNG.integers(env.action_space.n, size=steps):
            if any(env.step(action)[2:4]):
                env.reset()

    env.reset(seed=0)
    play(2)
    return rate(Row(name, UNIT, "ViZDoom"), steps, play, steps)


def batched(name: str, envs: gymnasium.vector.VectorEnv, steps: int) -> Row:
    def play() -> None:
        for actions in RNG.integers(5, size=(steps, envs.num_envs)):
            envs.step(actions)

    envs.reset(seed=0)
    return rate(Row(name, UNIT, "ViZDoom"), steps * envs.num_envs, play)


def rows(folder: Path) -> Iterator[Row]:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    yield doom(folder, 15_000)
    pyglet.options["headless"] = True
    with contextlib.redirect_stdout(io.StringIO()):
        maze = gymnasium.make("miniworld:MiniWorld-MazeS3-v0", obs_width=64, obs_height=64)
    yield single("Miniworld", maze, 1000)
    for size in (11, 101):
        task = IDS["collect"]
        yield single(f"one {size}x{size} maze", gymnasium.make(task, size=size), 20_000)
        yield batched(f"256 {size}x{size} mazes", gymnasium.make_vec(task, 256, size=size), 1001)
    for task in ("point-goal", "object-goal", "map-goal"):
        yield batched(f"256 mazes of {task}", gymnasium.make_vec(IDS[task], 256), 1001)
