import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path

from scenemem.integrations.mazes import evaluate_agent
from scenemem.sim import layouts, renderer
from scenemem.sim.body import Action
from scenemem.sim.goals import COLOURS
from scenemem.sim.oracle import Oracle
from scenemem.sim.paths import ShortestPaths


def test_a_shortest_path_round_a_wall_by_hand():
    layout = layouts.empty_room(7)
    layout[1:4, 3] = 1
    goals = np.array([[5, 2.0], [2.5, 5]])
    lengths, _ = ShortestPaths(layout).find(np.array([2, 2.0]), goals)
    # To the corner (3, 4) along a tangent, round its arc, across the wall's end, and back down.
    arc = np.arctan2(2, 1) + np.arcsin(0.15 / 5**0.5)
    assert lengths == pytest.approx([2 * ((5 - 0.15**2) ** 0.5 + 0.15 * arc) + 1, 9.25**0.5], 5e-3)


@given(st.integers(0, 10**6))
def test_shortest_paths_lie_between_the_straight_line_and_a_walk_over_tiles(seed):
    rng = np.random.default_rng(seed)
    layout, _ = layouts.maze(rng, 11)
    centres = np.argwhere(layout == layouts.FREE)[:, ::-1] + 0.5
    over_tiles = shortest_path(np.abs(centres[:, None] - centres).sum(-1) == 1, indices=0)
    lengths, _ = ShortestPaths(layout).find(centres[0], centres)
    assert np.all(lengths <= over_tiles + 1e-9)
    assert np.all(lengths >= np.hypot(*(centres - centres[0]).T) - 1e-9)
    assert np.all(lengths > over_tiles / 2 - 1e-9)


@pytest.mark.parametrize("task", ["point-goal", "object-goal"])
def test_the_oracle_succeeds_by_short_ways_and_a_random_walk_does_not(task):
    oracle, random = (
        evaluate_agent(name, 8, epsilon=0, task=task) for name in ("oracle", "random")
    )
    assert oracle["success"] == 1
    assert 0.9 < oracle["spl"] <= 1
    assert random["spl"] < 0.3


def advice(worlds):
    paths = [ShortestPaths(layout) for layout in worlds.scenes.layouts]
    return lambda: Oracle(worlds).act(paths, None)


def test_spl_counts_a_detour():
    env = gymnasium.make("scenemem/PointGoal-v0", size=5).unwrapped
    observation, _ = env.reset(seed=1)
    gap = np.hypot(*(observation["goal"] - observation["pose"][:2]))
    oracle, walked, done, rewards = advice(env.worlds), 0, False, 0
    detour = [Action.FORWARD_LEFT] * 3
    while not done:
        before = env.worlds.poses[0, :2].copy()
        observation, reward, done, _, info = env.step(detour.pop() if detour else oracle()[0])
        walked, rewards = walked + np.hypot(*(env.worlds.poses[0, :2] - before)), rewards + reward
    assert info == pytest.approx({"success": 1, "spl": (gap - 0.4) / walked}, 1e-4)
    left = np.hypot(*(observation["goal"] - observation["pose"][:2]))
    assert rewards == pytest.approx(1 + 0.1 * (gap - left), 1e-4)


def test_each_object_goal_names_the_object_that_pays():
    env = gymnasium.make("scenemem/ObjectGoal-v0", with_map=True).unwrapped
    observation, _ = env.reset(seed=0)
    objects, oracle, found, done = env.worlds.scenes.objects[0], advice(env.worlds), [], False
    while not done:
        shape, colour = observation["goal"]
        observation, reward, done, _, _ = env.step(oracle()[0])
        if reward:
            found.append(np.hypot(*(objects["position"] - observation["pose"][:2]).T).argmin())
            assert objects["solid"][found[-1]] == shape
            assert tuple(objects["colour"][found[-1]]) == list(COLOURS.values())[colour]
    assert sorted(found) == [0, 1, 2, 3]
    # The map is indexed [y, x]: what a level ray meets is a wall on it.
    objects["radius"] = 0
    x, y, yaw = observation["pose"]
    depth = renderer.true_depth(env.worlds.scenes, env.worlds.poses, size=63)[0, 31, 31]
    for step, wall in ((-0.02, 0), (0.02, 1)):
        ahead = depth + step
        assert (
            observation["map"][int(y + ahead * np.sin(yaw)), int(x + ahead * np.cos(yaw))] == wall
        )
