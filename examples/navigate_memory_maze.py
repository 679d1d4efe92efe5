"""The navigator plays Memory Maze with the shipped smn-maze, which never saw that simulator.

make memory-maze
python examples/navigate_memory_maze.py --size 9
"""

from itertools import count

import numpy as np
import tyro
from memory_maze_env import INTRINSICS, MASK, MemoryMaze

import scenemem

UNIT = 4 / 3  # smn-maze knows walls that are 1 high, and these are 0.75.
_OTHER_MAZES, _STEPS_A_MAZE = 2**31, 250
_HALF = 11  # Pixels from a picture's middle to its edge.

type Pictures = dict[bytes, np.ndarray]


def act(navigator: scenemem.Navigator, observation: dict, **goal: np.ndarray) -> int:
    pose = observation["pose"].astype(float)
    pose[:3, 3] *= UNIT
    return navigator(observation["image"], pose, mask=MASK, **goal)


def take_pictures(env: MemoryMaze) -> Pictures:
    """Of the target of each colour, in mazes that are never scored. Only here is the truth used."""
    navigator, pictures = scenemem.Navigator("smn-maze", env.action_space, every=2, views=0), {}
    for step in count():
        if step % _STEPS_A_MAZE == 0:
            observation, info = env.reset(seed=_OTHER_MAZES + step)
            navigator.reset()
        if (picture := picture_of(info["target_pos"], observation)) is not None:
            pictures.setdefault(observation["target_color"].tobytes(), picture)
        if len(pictures) == len(info["targets_pos"]):
            return pictures
        action = act(navigator, observation, point=UNIT * info["target_pos"])
        observation, _, _, _, info = env.step(action)


def picture_of(place: np.ndarray, observation: dict) -> np.ndarray | None:
    """If the target is near and ahead, and not before a wall of its own colour."""
    pose, (focal, _, centre, _) = observation["pose"], INTRINSICS
    x, y, z = (np.append(place, 0.13) - pose[:3, 3]) @ pose[:3, :3]
    if not (1.2 < z < 1.5 and abs(x) < z / 4):
        return None
    column, row = (centre + focal * np.array([x, y]) / z).astype(int)
    crop = observation["image"][row - _HALF : row + _HALF, column - _HALF : column + _HALF]
    contrast = np.abs(crop[: _HALF // 3] - crop[_HALF, _HALF].astype(float)).sum(-1)
    return crop if contrast.min() > 100 else None


def play(env: MemoryMaze, pictures: Pictures, seed: int, drift: bool = False) -> float:
    game = scenemem.DriftingPose(env) if drift else env
    navigator = scenemem.Navigator("smn-maze", env.action_space, track=drift)
    (observation, _), score, late = game.reset(seed=seed), 0.0, False
    while not late:
        action = act(navigator, observation, thing=pictures[observation["target_color"].tobytes()])
        observation, reward, _, late, _ = game.step(action)
        score += reward
    return score


def main(size: int = 9, episodes: int = 1, seed: int = 0, drift: bool = False) -> None:
    """With --drift, poses come from odometry, and the navigator tracks them."""
    with MemoryMaze(size) as env:
        pictures = take_pictures(env)
        for each in range(seed, seed + episodes):
            print(f"Maze {each}: {play(env, pictures, each, drift):.0f} targets")


if __name__ == "__main__":
    tyro.cli(main)
