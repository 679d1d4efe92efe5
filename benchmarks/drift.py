"""How much of odometry's error tracking removes. It continues after a stop.

python benchmarks/drift.py --out runs/drift
python benchmarks/drift.py --out runs/drift-walks --mazes 0 --walks map01.npz kitchen.npz
"""

import time
from functools import partial
from pathlib import Path

import numpy as np
import tyro
from experiments import interval, markdown, run_jobs

import scenemem
from scenemem import geometry
from scenemem.frames import as_poses
from scenemem.odometry import Odometers
from scenemem.sim import body, layouts, renderer, scenes
from scenemem.sim.oracle import steer
from scenemem.sim.paths import ShortestPaths

STEPS, SIZE, BALLS, RANDOM_MOVES = 1000, 17, 15, 0.1
type Scores = dict[str, float]


def tour(
    rng: np.random.Generator, maze: scenes.Scenes, start: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Images and poses of a walk from one random place to the next."""
    paths, goal = ShortestPaths(maze.layouts[0]), start[None]
    pose = np.array([[*start, rng.uniform(-np.pi, np.pi)]])
    poses = [pose[0].copy()]
    for _ in range(steps):
        if np.linalg.norm(goal - pose[:, :2]) < 0.5:
            goal = layouts.spread_points(rng, maze.layouts[0], 1, apart=1, margin=0.3)
        action = steer(pose[0], paths.find(pose[0, :2], goal)[1][0])
        if rng.random() < RANDOM_MOVES:
            action = rng.integers(len(body.Action))
        body.move(maze.layouts, pose, body.CONTROLS[[action]])
        poses.append(pose[0].copy())
    return renderer.render(maze, np.array(poses)), np.array(poses)


def follow(
    model: str, images: np.ndarray, true: np.ndarray, seed: int, intrinsics: np.ndarray | None
) -> Scores:
    memory, odometers = (
        scenemem.load(model).new_memory(),
        Odometers(scenemem.Drift(), 1, true[0].shape),
    )
    odometers.start([0], true[:1], [np.random.default_rng(seed)])
    reckoner, drifted, tracked, seconds = scenemem.Reckoner(memory), [], [], []
    for step, image in enumerate(images):
        if step:
            odometers.advance(true[step, None])
        drifted.append(odometers.poses[0].copy())
        start = time.process_time()
        tracked.append(reckoner(image, drifted[-1], intrinsics))
        seconds.append(time.process_time() - start)
        memory.write(image, tracked[-1], intrinsics)
    scores = {"ms": 1000 * np.median(seconds)}
    for name, poses in (("odometry", drifted), ("tracked", tracked)):
        errors = geometry.invert(as_poses(true, 0)) @ as_poses(np.array(poses), 0)
        distances = np.linalg.norm(errors[:, :3, 3], axis=1)
        cosine = min((np.trace(errors[-1, :3, :3]) - 1) / 2, 1)
        scores[f"{name} final"], scores[f"{name} mean"] = distances[-1], distances.mean()
        scores[f"{name} degrees"] = np.degrees(np.arccos(cosine))
    return scores


def in_mazes(model: str, seeds: range) -> list[Scores]:
    scores = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        walk = tour(rng, *scenes.random_ball_maze(rng, SIZE, BALLS), STEPS)
        scores.append(follow(model, *walk, seed, None))
    return scores


def on_walk(path: Path, seed: int, calibrated: bool) -> list[Scores]:
    with np.load(path) as walk:
        images, poses, intrinsics = walk["images"], walk["poses"], walk["intrinsics"]
    return [follow("smn-any", images, poses, seed, intrinsics if calibrated else None)]


def main(
    out: Path,
    mazes: int = 100,
    model: str = "smn-maze",
    walks: tuple[Path, ...] = (),
    calibrated: bool = True,
    seed: int = 0,
    at_once: int = 1,
) -> None:
    """Errors are distances in the poses' unit, at the end and over the walk, and the last turn.

    Args:
        out: The folder for results. Use another for other settings.
        mazes: Walks of 1,000 steps, each in its own maze.
        model: The model in the mazes.
        walks: Files with `images`, `poses` (z up) and `intrinsics`, for smn-any.
        calibrated: Give the walks' intrinsics.
        seed: Of the first maze, and of the odometry's errors.
        at_once: Processes.
    """
    seeds = range(seed, seed + mazes)
    parts = [seeds[first : first + 10] for first in range(0, mazes, 10)]
    jobs = {f"mazes {part[0]}-{part[-1]}": partial(in_mazes, model, part) for part in parts}
    for index, path in enumerate(walks):
        jobs[path.stem] = partial(on_walk, path, seed + index, calibrated)
    groups: dict[str, list[Scores]] = {}
    for name, scores in run_jobs(jobs, out, at_once).items():
        groups.setdefault("mazes" if name.startswith("mazes ") else name, []).extend(scores)
    names = [
        f"{who} {what}" for what in ("final", "mean", "degrees") for who in ("odometry", "tracked")
    ]
    rows = [["", *names, "ms"]]
    for group, scores in groups.items():
        columns = [np.array([[each[name] for each in scores]]) for name in rows[0][1:]]
        rows.append(
            [group, *(interval(c, 2) if c.size > 1 else f"{c.item():.2f}" for c in columns)]
        )
    print(markdown(rows), end="")


if __name__ == "__main__":
    tyro.cli(main)
