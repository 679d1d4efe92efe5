"""How well a memory answers: maps, place finding, routes, depth and what it has seen.

python benchmarks/questions.py
python benchmarks/questions.py --model runs/smn --data dense.h5 --layouts poses.npz
"""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tyro

import scenemem
from scenemem import geometry
from scenemem.agents import weights
from scenemem.data.store import SceneFile
from scenemem.data.streams import Split, generator
from scenemem.frames import Frames
from scenemem.integrations.mazes import start, true_worlds
from scenemem.models.base import SceneModel
from scenemem.sim import body, cameras, layouts, renderer, scenes
from scenemem.sim.oracle import steer
from scenemem.sim.paths import ShortestPaths
from scenemem.statistics import summarise, with_error

CONTEXT, QUERIES = 100, 10
ARRIVED, TIME_LIMIT = 0.4, 500
type Scores = dict[str, float]


def tile_centres(size: int) -> np.ndarray:
    return np.moveaxis(np.indices((size, size))[::-1], 0, -1) + 0.5


def placed(found: np.ndarray, true: np.ndarray) -> bool:
    dx, dy, turn = found[0] - geometry.matrix_to_ground(true)
    return np.hypot(dx, dy) <= 0.5 and abs(geometry.wrap(turn)) <= np.radians(15)


def ask(memory: scenemem.Memory, queries: Frames, walls: np.ndarray, motion: np.ndarray) -> Scores:
    centres = tile_centres(len(walls)) @ motion[:2, :2].T + motion[:2, 3]
    right = (memory.occupancy(centres) > 0.5) == walls
    hits, seconds = [], []
    for image, pose in zip(queries.images, queries.poses, strict=True):
        memory.state.tiles.cache.clear()  # As after a write.
        start = time.perf_counter()
        hits.append(placed(memory.locate(image), motion @ pose))
        seconds.append(time.perf_counter() - start)
    return {
        "inner tiles right, %": 100 * right[1:-1, 1:-1].mean(),
        "images placed, %": 100 * np.mean(hits),
        "ms to place one": 1000 * np.median(seconds),
    }


def drive(
    memory: scenemem.Memory, layout: np.ndarray, ends: np.ndarray, motion: np.ndarray
) -> float:
    """The SPL of following a route planned once, on the memory alone; 0 if it does not arrive."""
    pose, goal, walked = ends[:1].copy(), ends[1, :2], 0.0
    try:
        way = memory.route(*(ends[:, :2] @ motion[:2, :2].T + motion[:2, 3]))
    except ValueError:
        return 0.0
    corners = list((way[1:] - motion[:2, 3]) @ motion[:2, :2])
    shortest = ShortestPaths(layout).find(pose[0, :2], goal[None])[0][0] - ARRIVED
    for _ in range(TIME_LIMIT):
        if np.hypot(*(goal - pose[0, :2])) <= ARRIVED:
            return shortest / max(shortest, walked)
        while len(corners) > 1 and np.hypot(*(corners[0] - pose[0, :2])) < 1.5 * body.STEP:
            corners.pop(0)
        before = pose[0, :2].copy()
        body.move(layout[None], pose, body.CONTROLS[[steer(pose[0], corners[0])]])
        walked += np.hypot(*(pose[0, :2] - before))
    return 0.0


def simulated(model: SceneModel, rng: np.random.Generator) -> Scores:
    maze, motion = scenes.random_maze(rng, 11), geometry.random_ground_motion(rng, 1000)
    layout = maze.layouts[0]

    def views(poses: np.ndarray) -> Frames:
        matrices = geometry.ground_to_matrix(poses, renderer.EYE_HEIGHT)
        return Frames(renderer.render(maze, poses), matrices)

    context, memory = views(cameras.scattered(rng, maze, CONTEXT)), model.new_memory()
    memory.write(context.images, motion @ context.poses)
    places = cameras.scattered(rng, maze, QUERIES)
    scores = ask(memory, views(places), layout != layouts.FREE, motion)

    walks = [views(cameras.walk(rng, maze, 10, stride=1)) for _ in range(4)]
    found = (
        memory.locate(walk.images, geometry.random_ground_motion(rng, 9) @ walk.poses)
        for walk in walks
    )
    hits = [placed(each, motion @ walk.poses[-1]) for each, walk in zip(found, walks, strict=True)]
    ends = cameras.scattered(rng, maze, 40).reshape(-1, 2, 3)
    ends = ends[np.hypot(*(ends[:, 0] - ends[:, 1]).T[:2]) > 1][:QUERIES]
    spl = np.array([drive(memory, layout, each, motion) for each in ends])
    depth, true = memory.look(motion @ views(places).poses).depth, renderer.true_depth(maze, places)
    return scores | {
        "walks of 10 frames placed, %": 100 * np.mean(hits),
        "routes that arrive, %": 100 * np.mean(spl > 0),
        "routes' SPL": spl.mean(),
        "median error of depth, %": 100 * np.median(np.abs(depth[true < 6] / true[true < 6] - 1)),
    }


def in_view(maze: scenes.Scenes, poses: np.ndarray, within: float) -> np.ndarray:
    """The tiles that a level ray of any of these views passes through or ends on."""
    layout, half = maze.layouts[0], np.tan(np.radians(renderer.FIELD_OF_VIEW) / 2)
    angles = poses[:, 2:] + np.arctan(np.linspace(-half, half, 33))
    lengths = np.arange(0.05, within, 0.05)
    x, y = (
        (poses[:, axis, None, None] + along(angles)[..., None] * lengths)
        .astype(int)
        .clip(0, len(layout) - 1)
        for axis, along in enumerate((np.cos, np.sin))
    )
    wall = layout[y, x] != layouts.FREE
    reached, seen = wall.cumsum(-1) - wall == 0, np.zeros(layout.shape, bool)
    seen[y[reached], x[reached]] = True
    return seen


def walked(model: SceneModel, agent: str, count: int, seed: int) -> Iterator[Scores]:
    """The agent's own episodes, of 1,000 steps unless it takes every ball sooner."""
    play = start(weights.load(agent), count, seed)
    mazes = scenes.Scenes(*(part.copy() for part in true_worlds(play).scenes))
    memory, playing, paths = (
        model.new_memory(count),
        np.ones(count, bool),
        [[] for _ in range(count)],
    )
    while playing.any():
        memory[playing].write(*(play.now.observation[name][playing] for name in ("image", "pose")))
        for world in np.flatnonzero(playing):
            paths[world].append(true_worlds(play).poses[world].copy())
        playing &= ~play.now.ended
        play.step()
    for world, path in enumerate(paths):
        maze = scenes.Scenes(*(part[world, None] for part in mazes))
        centres, walls = tile_centres(len(maze.layouts[0])), maze.layouts[0] != layouts.FREE
        right = (memory[world].occupancy(centres) > 0.5) == walls
        near, ever = (in_view(maze, np.array(path), within) for within in (4, 25))
        marked = memory[world].seen(centres)
        yield {
            "tiles in view on an agent's walk right, %": 100 * right[near].mean(),
            "of those, marked as seen, %": 100 * marked[near].mean(),
            "of the tiles marked as seen, never in view, %": 100 * (~ever)[marked].mean(),
        }


def from_file(model: SceneModel, data: Path, plans: Path) -> Iterator[Scores]:
    rng = np.random.default_rng(0)
    for scene, plan in zip(SceneFile(data), np.load(plans)["maze"], strict=True):
        memory, motion = model.new_memory(), geometry.random_ground_motion(rng, 1000)
        memory.write(scene.images[:CONTEXT], motion @ scene.poses[:CONTEXT])
        yield ask(memory, scene[CONTEXT:], plan == 255, motion)


def main(
    model: str = "smn-maze",
    agent: str = "collector",
    mazes: int = 30,
    data: Path | None = None,
    layouts: Path | None = None,
) -> None:
    """Print means over mazes, with standard errors. Mazes with scattered views are turned and
    shifted at random.

    Args:
        model: The scene model.
        agent: Whose walks are mapped.
        mazes: Unseen mazes for each question.
        data: In place of the simulator, scenes of 100 views and some queries.
        layouts: For `data`, an .npz file whose array maze[scene, y, x] is 255 at walls.
    """
    loaded = scenemem.load(model)
    if data and layouts:
        groups = [from_file(loaded, data, layouts)]
    else:
        rngs = (generator(Split.TEST, 1, index) for index in range(mazes))
        groups = [(simulated(loaded, rng) for rng in rngs), walked(loaded, agent, mazes, 0)]
    for summary in map(summarise, groups):
        for name in (name for name in summary if not name.endswith("_se")):
            print(
                f"| {name} | {with_error(summary, name, 2 if 'SPL' in name else 1)} |", flush=True
            )


if __name__ == "__main__":
    tyro.cli(main)
