"""Score the navigator in our tasks, beside the learned agents, and in two outside simulators.

python benchmarks/navigator.py --out runs/navigator                   (all; it continues if stopped)
python benchmarks/navigator.py --out runs/navigator --only '^point'   (rows that match)

ViZDoom needs `pip install vizdoom`, and Memory Maze `make memory-maze`.
"""

import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tyro
from experiments import interval, markdown, run_jobs

import scenemem
from scenemem import files
from scenemem.agents.config import EPSILON
from scenemem.agents.play import Play
from scenemem.integrations import mazes, recorder
from scenemem.sim import renderer
from scenemem.sim.wrappers import make_task

sys.path.append(str(Path(__file__).parent.parent / "examples"))

type Scores = list[dict[str, float]]

BATCH = 10  # Our mazes are played so many at a time, by a navigator that knows nothing yet.
EPISODES, MEMORY_MAZES = 100, 10
NEAR_WALL = 0.5
COLUMNS = {"return": 2, "length": 0, "success": 3, "spl": 3, "error": 2, "odometry": 2, "wall": 3}


class Row(NamedTuple):
    play: Callable[[int, int], Scores]
    """From the first seed and the number of episodes."""
    episodes: int = EPISODES
    a_job: int = BATCH


def in_mazes(player: str, epsilon: float, seed: int, episodes: int, **options: Any) -> Scores:
    played = mazes.play_episodes(mazes.load_player(player), episodes, seed, epsilon, **options)
    return [episode.scores for episode in played]


def unguided(seed: int, episodes: int) -> Scores:
    """How often an image goal is met by a navigator that only explores."""
    envs = make_task("image-goal", episodes)
    play = Play(envs, scenemem.Navigator("smn-maze", envs.single_action_space, views=0), seed)
    scores: dict[int, dict[str, float]] = {}
    while len(scores) < episodes:
        for world in np.flatnonzero(play.step().ended).tolist():
            scores.setdefault(world, play.scores(world))
    return list(scores.values())


def drifting(track: bool, seed: int, episodes: int) -> Scores:
    """Balls, and the errors in position after 1,000 steps. It plays on when the last is taken."""
    envs = make_task("collect", episodes, with_example=True, drift=True, max_episode_steps=-1)
    worlds, space = envs.unwrapped.worlds, envs.single_action_space
    judge = worlds._judge
    worlds._judge = lambda before: (judge(before)[0], np.zeros(episodes, bool))
    play = Play(envs, scenemem.Navigator("smn-maze", space, thing="example", track=track), seed)
    for _ in range(1000):
        play.step()
    true, given = worlds.poses[:, :2] @ (1, 1j), play.now.observation["pose"][:, :2] @ (1, 1j)
    believed = [pilot.body.place for pilot in play.state.pilots.values()]
    rows = zip(play.returns, np.abs(believed - true), np.abs(given - true), strict=True)
    return [dict(zip(("return", "error", "odometry"), row, strict=True)) for row in rows]


def recording(seed: int, episodes: int) -> Scores:
    """The share of frames that face a near wall, as `record` explores for 500 steps."""
    envs = make_task("collect", episodes)
    play, walls = Play(envs, recorder.explorer(envs.single_action_space), seed), []
    for _ in range(500):
        poses = play.step().observation["pose"]
        depth = renderer.true_depth(envs.unwrapped.worlds.scenes, poses, np.arange(episodes), 16)
        walls.append(np.median(depth[:, 7], 1) < NEAR_WALL)
    return [{"wall": share} for share in np.mean(walls, 0)]


def in_doom(seed: int, episodes: int) -> Scores:
    import navigate_doom as example

    with example.MyWayHome() as env:
        navigator = example.make_navigator(env)
        return [example.play(env, navigator, each) for each in range(seed, seed + episodes)]


def in_memory_maze(out: Path, size: int, drift: bool, seed: int, episodes: int) -> Scores:
    import navigate_memory_maze as example

    with example.MemoryMaze(size) as env:
        if not (kept := out / f"pictures-{size}.json").exists():
            taken = {key.hex(): each.tolist() for key, each in example.take_pictures(env).items()}
            with files.atomic(kept) as staged:
                staged.write_text(json.dumps(taken), "utf-8")
        pictures = json.loads(kept.read_bytes())
        pictures = {bytes.fromhex(key): np.uint8(each) for key, each in pictures.items()}
        seeds = range(seed, seed + episodes)
        return [{"return": example.play(env, pictures, each, drift)} for each in seeds]


def all_rows(out: Path, agents: dict[str, str]) -> dict[str, Row]:
    rows = {}
    for task in ("collect", "point-goal", "object-goal", "image-goal"):
        rows[f"{task}_navigator"] = Row(partial(in_mazes, "navigator", 0.0, task=task))
        for name, epsilon in (("greedy", 0.0), ("random-moves", EPSILON)) * (task in agents):
            rows[f"{task}_learned_{name}"] = Row(
                partial(in_mazes, agents[task], epsilon), a_job=100
            )
    rows["image-goal_explores-only"] = Row(unguided)
    rows["drift_tracked"] = Row(partial(drifting, True))
    rows["drift_untracked"] = Row(partial(drifting, False))
    rows["record"] = Row(recording, episodes=10)
    rows["my-way-home"] = Row(in_doom, a_job=5)
    for size in (9, 15):
        for name, drift in (("true-poses", False), ("drift", True)):
            play = partial(in_memory_maze, out, size, drift)
            rows[f"memory-maze-{size}_{name}"] = Row(play, MEMORY_MAZES, a_job=1)
    return rows


def main(
    out: Path,
    only: str = "",
    point_goal: str | None = None,
    object_goal: str | None = None,
    episodes: int | None = None,
    at_once: int = 2,
) -> None:
    """Print the table of all that has been played.

    Args:
        out: Keeps each job's episodes as they end.
        only: Play the rows whose names match this regular expression.
        point_goal: An agent from train/agents/point-goal.json, to score beside the navigator.
        object_goal: The same for that task.
        episodes: Play no more than about so many for each row.
        at_once: Jobs that run side by side, on one thread each.
    """
    agents = {"collect": "collector", "point-goal": point_goal, "object-goal": object_goal}
    rows = all_rows(out, {task: agent for task, agent in agents.items() if agent})
    jobs = {
        f"{name}.{seed}": partial(row.play, seed, row.a_job)
        for name, row in rows.items()
        for seed in range(0, min(row.episodes, episodes or row.episodes), row.a_job)
    }
    results, table = run_jobs(jobs, out, at_once, only), [["Row", "Episodes", *COLUMNS]]
    for name in rows:
        played = [
            each for job, part in results.items() if job.startswith(f"{name}.") for each in part
        ]
        if len(played) > 1:
            cells = [
                interval(np.array([[each[key] for each in played]], float), decimals)
                if key in played[0]
                else ""
                for key, decimals in COLUMNS.items()
            ]
            table.append([name, str(len(played)), *cells])
    print(markdown(table))


if __name__ == "__main__":
    tyro.cli(main)
