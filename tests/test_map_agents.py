import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from lightning import Trainer
from scipy.sparse.csgraph import shortest_path

from scenemem.agents import families
from scenemem.agents.maps.encoder import Body
from scenemem.agents.maps.policy import Situation, body_of
from scenemem.agents.maps.propagation import Propagation, cost_to_go
from scenemem.agents.maps.replay import HindsightReplay, Sequences
from scenemem.agents.mmn.policy import MmnNetwork
from scenemem.agents.weights import Agent
from scenemem.integrations import mazes
from scenemem.sim.momentum import MIRRORED
from scenemem.sim.wrappers import make_envs

RECIPE = Path(__file__).parent.parent / "train" / "agents" / "mmn-maze.json"


def test_propagation_gives_shortest_paths_and_their_gradients():
    walls = (np.random.default_rng(0).random((1, 5, 7)) < 0.3).astype(np.uint8)
    tiles, propagation = np.argwhere(np.ones((7, 5))), Propagation(sees_walls=True)
    propagation.weights.data = torch.tensor([0.1, 0.07, 0.4, 0.03, 0.2])

    def exact(weights):
        graph = np.zeros((len(tiles), len(tiles)))
        for a, b in np.argwhere(np.abs(tiles[:, None] - tiles).max(2) == 1):
            (x, y), (i, j) = tiles[a], tiles[b]
            diagonal = x != i and y != j
            sides = diagonal * (walls[0, y, i] + walls[0, j, x])
            features = 1, diagonal, walls[0, y, x] or walls[0, j, i], sides == 1, sides == 2
            graph[a, b] = np.exp(5 * weights @ features)
        return shortest_path(graph)[:, 5 * 6 + 1]

    weights, free = propagation.weights.detach().double().numpy(), walls[0].T.ravel() == 0
    to_go = cost_to_go(propagation(walls, np.array([[6.5, 1.5]])), 0 * tiles[:, 0], tiles)
    np.testing.assert_allclose(to_go.detach(), exact(weights), rtol=1e-5)
    to_go.sum().backward()
    slopes = [(exact(weights + step) - exact(weights))[free].sum() for step in 1e-7 * np.eye(5)]
    np.testing.assert_allclose(propagation.weights.grad, 1e7 * np.array(slopes), 1e-3, 1e-3)


@pytest.mark.parametrize("hypernetwork", [True, False])
def test_a_turned_or_mirrored_world_gets_the_same_plan(hypernetwork):
    envs, rng = make_envs("map-goal", 8, size=7), np.random.default_rng(0)
    network = MmnNetwork(hypernetwork, 11, body=body_of(envs)._asdict(), width=16, propagate=True)
    for weight in network.parameters():
        weight.data = torch.tensor(rng.normal(0, 0.1, weight.shape)).float()
    seen, _ = envs.reset(seed=0)
    states = np.hstack([seen["pose"], seen["velocity"]]) + rng.uniform(-0.3, 0.3, (8, 6))
    (x, y, yaw, dx, dy, spin), (goal_x, goal_y) = states.T, seen["goal"].T

    def plan(walls, goals, states):
        situation = Situation(walls.copy(), np.stack(goals, 1), np.stack(states, 1))
        return network.plan(situation, np.arange(8)).policies

    usual = plan(seen["map"], [goal_x, goal_y], states.T)
    turned = [7 - y, x, yaw + np.pi / 2, -dy, dx, spin]
    mirrored = [x, 7 - y, -yaw, dx, -dy, -spin]
    assert usual.std(1).min() > 0.005
    after_turn = plan(np.rot90(seen["map"], -1, (1, 2)), [7 - goal_y, goal_x], turned)
    np.testing.assert_allclose(after_turn, usual, atol=1e-3)
    in_mirror = plan(seen["map"][:, ::-1], [goal_x, 7 - goal_y], mirrored)
    np.testing.assert_allclose(in_mirror[:, list(MIRRORED)], usual, atol=1e-3)


@pytest.mark.parametrize("relabel", [0, 1])
def test_hindsight_takes_goals_from_later_in_the_same_episode(relabel):
    """Episode n walks along row n, a tile a step for five steps. The ring wraps."""
    replay = HindsightReplay(40, 1, (1, 1), Body(1, 1, 0.5, range(6)))
    for time in range(51):
        row, step = divmod(time, 6)
        state = np.array([[step + 0.5, row + 0.5, 0, 0, 0, 0]])
        replay.add(Situation(np.array([row]), np.array([[99, 99]]), state), step, step == 0)
    batch = replay.sample(500, 3, relabel, np.random.default_rng(0))
    x, y = batch.states[:, 0, :2].T
    last = np.where(y == 8.5, 2.5, 5.5)
    assert len({*zip(x, y, strict=True)}) == 40
    np.testing.assert_equal(batch.walls.ravel(), y - 0.5)
    np.testing.assert_equal(batch.known, x[:, None] + range(4) <= last[:, None])
    np.testing.assert_equal(batch.actions[batch.taken], batch.states[:, 1:, 0][batch.taken] - 0.5)
    changed = batch.goals[:, 0] != 99
    np.testing.assert_equal(changed, (x < last) & (relabel == 1))
    np.testing.assert_equal(batch.goals[changed, 1], y[changed])
    assert set((batch.goals[:, 0] - x)[changed]) == ({1, 2, 3, 4, 5} if relabel else set())
    np.testing.assert_equal(batch.going, batch.known & (x[:, None] + range(4) < batch.goals[:, :1]))


def test_returns_take_the_better_of_an_estimate_and_what_was_earned():
    known = np.array([[1, 1, 1, 1], [1, 1, 1, 1], [1, 1, 0, 0]], bool)
    going = np.array([[1, 1, 0, 0], [1, 1, 1, 1], [1, 1, 0, 0]], bool)
    batch = Sequences(None, None, None, None, known, going)
    returns = batch.returns(np.array([-9, -9, -3, -9, -9, -4, -9, -7]))
    np.testing.assert_equal(returns[going], [-2, -1, -3, -6, -5, -4, -8, -7])


@pytest.mark.parametrize("name", ["mmn", "mah"])
def test_it_learns_to_reach_goals_in_unseen_mazes(name):
    config = replace(families.presets()[name], batch=32, width=32, learning_rate=0.01)
    module = families.module_class(name)(config, make_envs("map-goal", 16, size=7))

    def success():
        agent = Agent(module.policy, name, "map-goal", {"size": 7, "max_episode_steps": 25})
        return mazes.evaluate_agent(agent, 30, distance=4)["success"]

    assert success() < 0.4
    Trainer(max_steps=300, barebones=True, accelerator="cpu").fit(module)
    assert success() > 0.75


def test_the_recipe_is_trained_stored_and_scored(tmp_path, run, refused):
    assert "64 steps" in run("train-agent", RECIPE, "--steps", 64, "--out", tmp_path)
    short = "--episodes", 2, "--options", "max_episode_steps=5", "--json"
    assert json.loads(run("evaluate-agent", tmp_path, *short))["return"] >= -5
    assert "takes no images" in refused("view", tmp_path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["mah", "--task", "collect"], "needs observations with map"),
        (["mmn", "--env", "CartPole-v1"], "takes no images"),
        (["dqn", "--task", "map-goal"], "with an image"),
    ],
)
def test_a_learner_refuses_what_it_cannot_play(tmp_path, refused, arguments, cause):
    assert cause in refused("train-agent", *arguments, "--out", tmp_path / "run")
