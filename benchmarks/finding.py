"""How often `find` is right, after a walk through a maze of `object-goal`.

python benchmarks/finding.py --model smn-maze --mazes 50
"""

from collections import defaultdict

import numpy as np
import tyro
from drift import tour

import scenemem
from scenemem.sim import renderer, scenes
from scenemem.sim.goals import COLOURS, ObjectGoalWorlds
from scenemem.sim.shapes import Shape

STEPS, CLOSE = 150, 0.5
SEEN = 40  # Pixels in one frame.


def picture(rng: np.random.Generator, thing: np.void) -> np.ndarray:
    """The thing turned another way, in another room and another light."""
    things = np.array([[thing]])
    things["position"], things["yaw"] = 4, rng.uniform(-np.pi, np.pi)
    elsewhere = scenes.random_room(rng)._replace(objects=things)
    return renderer.render(elsewhere, np.array([[2.6, 4, 0]]))[0, 19:59, 12:52]


def main(model: str = "smn-maze", mazes: int = 50, seed: int = 0) -> None:
    loaded, worlds, scores = scenemem.load(model), ObjectGoalWorlds(1), defaultdict(list)
    for rng in map(np.random.default_rng, range(seed, seed + mazes)):
        worlds.reset([0], [rng])
        maze, things, memory = worlds.scenes, worlds.scenes.objects[0], loaded.new_memory()
        images, poses = tour(rng, maze, worlds.poses[0, :2], STEPS)
        memory.write(images, poses)
        for index, thing in enumerate(things):
            without = maze._replace(objects=np.delete(maze.objects, index, 1))
            if (renderer.render(without, poses) != images).any(3).sum((1, 2)).max() < SEEN:
                continue
            best = memory.find(picture(rng, thing)).sure[:1, :2]
            errors = np.linalg.norm(best - thing["position"], axis=1)
            scores["seen: found first, in place, %"].append(100 * (errors < CLOSE).sum())
            scores["seen: its error"].extend(errors[errors < CLOSE])
            other = thing.copy()
            taken = things["solid"][(things["colour"] == thing["colour"]).all(1)]
            other["solid"] = rng.choice(np.setdiff1d(list(Shape), taken))
            wrong = len(memory.find(picture(rng, other)).sure) > 0
            scores["absent, but another shape has its colour: found, %"].append(100 * wrong)
        for colour in set(COLOURS.values()) - set(map(tuple, things["colour"].tolist())):
            other = things[0].copy()
            other["colour"], other["solid"] = colour, rng.integers(len(Shape))
            wrong = len(memory.find(picture(rng, other)).sure) > 0
            scores["absent, and nothing has its colour: found, %"].append(100 * wrong)
    for name, values in scores.items():
        print(f"{name:52}{np.mean(values):7.2f} of {len(values)}")


if __name__ == "__main__":
    tyro.cli(main)
