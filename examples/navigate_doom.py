"""The navigator finds the vest in ViZDoom's my_way_home, from a picture of it and no training.

pip install vizdoom
python examples/navigate_doom.py --episodes 5
"""

import numpy as np
import tyro
from doom import MyWayHome, picture_of_vest

import scenemem


def play(env: MyWayHome, navigator: scenemem.Navigator, seed: int) -> dict[str, float]:
    navigator.reset()
    (observation, _), steps, ended = env.reset(seed=seed), 0, False
    while not ended:
        action = navigator(observation["image"], observation["pose"])
        observation, _, found, late, _ = env.step(action)
        steps, ended = steps + 1, found or late
    return {"success": found, "length": steps}


def make_navigator(env: MyWayHome) -> scenemem.Navigator:
    return scenemem.Navigator("smn-any", env.action_space, thing=picture_of_vest())


def main(episodes: int = 5, seed: int = 0) -> None:
    with MyWayHome() as env:
        navigator = make_navigator(env)
        found = [play(env, navigator, seed + each)["success"] for each in range(episodes)]
    print(f"Found the vest in {np.sum(found)} of {episodes} episodes")


if __name__ == "__main__":
    tyro.cli(main)
