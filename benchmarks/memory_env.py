"""Record one walk in a maze, train only in its memory, and score in the maze itself.

python benchmarks/memory_env.py --out runs/replay      (run it again to continue after a stop)
"""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import tyro
from experiments import interval, markdown, run_jobs
from gymnasium.wrappers.vector import TransformObservation

import scenemem
from scenemem.agents import weights
from scenemem.agents.config import EPSILON
from scenemem.agents.dqn.config import PRESETS
from scenemem.agents.policy import Actions, Policy, RandomPolicy, TimeStep
from scenemem.data.store import SceneFile
from scenemem.integrations import any_env, environments
from scenemem.sim.oracle import Oracle, steer
from scenemem.sim.tasks import IDS

TASK = IDS["point-goal"]
AGENT = replace(PRESETS["dqn"], discount=0.95, exploration=0.1, learning_rate=1e-3, threads=1)
WALKING_SEED = 10**6

type Scores = dict[str, list[float]]


class Endless(gymnasium.Wrapper):
    """The walk goes on if it happens on the goal."""

    def step(self, action: Any) -> tuple:
        observation, reward, _, _, info = self.env.step(action)
        return observation, reward, False, False, info


class Greedy:
    """Heads straight for the goal, and slides along what it meets."""

    def initial_state(self, worlds: int) -> Any:
        return None

    def observe(self, state: Any, now: TimeStep) -> Any:
        return now.observation

    def act(self, state: Any, rng: np.random.Generator) -> Actions:
        return np.array(list(map(steer, state["pose"], state["goal"], strict=True)))


def remember_a_walk(maze: int, frames: int, folder: Path) -> Path:
    """The navigator explores, from images and poses alone."""
    walk, path = folder / "walk.h5", folder / "maze.memory"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        env, model = Endless(gymnasium.make(TASK, maze=maze)), scenemem.load("smn-maze")
        explorer = scenemem.Navigator(model, env.action_space, views=0)
        scenemem.record(env, walk, frames, policy=explorer, seed=WALKING_SEED, overwrite=True)
        (views,), memory = SceneFile(walk), model.new_memory()
        memory.write(views.images, views.poses)
        memory.save(path)
    return path


def score(player: Any, maze: int, episodes: int, dark: bool = False) -> Scores:
    """In the real maze. `player` is a policy, or makes one from the environments."""
    envs = environments.open_envs(TASK, episodes, maze=maze)
    policy: Policy[Any] = player if isinstance(player, Policy) else player(envs)
    if dark:
        envs = TransformObservation(envs, lambda seen: seen | {"image": 0 * seen["image"]})
    play, ended = scenemem.Play(envs, policy, 0, EPSILON), {}
    while len(ended) < episodes:
        for world in np.flatnonzero(play.step().ended).tolist():
            ended.setdefault(world, play.scores(world))
    return {name: [ended[world][name] for world in range(episodes)] for name in ("success", "spl")}


def in_memory(maze: int, frames: int, steps: int, episodes: int, folder: Path) -> dict[str, Any]:
    memory, start = remember_a_walk(maze, frames, folder), time.process_time()
    any_env.train(replace(AGENT, steps=steps, seed=maze), folder / "agent", str(memory))
    print(f"Maze {maze}: training took {time.process_time() - start:.0f} s of CPU")
    policy = weights.load(folder / "agent").policy
    players = {
        "Trained only in the memory": (policy, False),
        "The same agent, shown black images": (policy, True),
        "Greedy walk toward the goal": (Greedy(), False),
        "Random": (lambda envs: RandomPolicy(envs.single_action_space), False),
        "Oracle": (lambda envs: Oracle(envs.unwrapped.worlds), False),
    }
    return {name: score(player, maze, episodes, dark) for name, (player, dark) in players.items()}


def in_maze(maze: int, steps: int, episodes: int, folder: Path) -> dict[str, Scores]:
    config = replace(AGENT, steps=steps, seed=maze, options=(f"maze={maze}",))
    any_env.train(config, folder, TASK)
    return {"Trained in the real maze": score(weights.load(folder).policy, maze, episodes)}


def main(
    out: Path,
    mazes: tuple[int, ...] = (0, 1, 2),
    frames: int = 1000,
    steps: int = 100_000,
    episodes: int = 100,
    only: str = "",
    jobs: int = 2,
) -> None:
    """Write table.md.

    Args:
        out: The folder for the walks, the memories, the runs and the results.
        mazes: The seed of each 11x11 maze, which is also its agent's.
        frames: The walk's length.
        steps: Environment steps of training.
        episodes: Starts and goals in the real maze.
        only: Run the jobs that match, such as memory, or real for the agents of the real mazes.
        jobs: Runs at once, on one thread each.
    """
    work = {}
    for maze in mazes:
        name = f"memory_{maze}_{frames}_{steps}"
        work[f"{name}_{episodes}"] = partial(in_memory, maze, frames, steps, episodes, out / name)
        name = f"real_{maze}_{steps}"
        work[f"{name}_{episodes}"] = partial(in_maze, maze, steps, episodes, out / name)
    played: dict[str, list[Scores]] = {}
    for result in run_jobs(work, out, jobs, only).values():
        for name, scores in result.items():
            played.setdefault(name, []).append(scores)
    rows = [["Player", "Success, %", "In each maze", "SPL"]]
    for name, runs in played.items():
        success, spl = (np.array([run[key] for run in runs]) for key in ("success", "spl"))
        each = ", ".join(f"{100 * mean:.0f}" for mean in success.mean(1))
        rows.append([name, interval(100 * success, 0), each, interval(spl, 2)])
    print(markdown(rows))
    (out / "table.md").write_text(markdown(rows), "utf-8")


if __name__ == "__main__":
    tyro.cli(main)
