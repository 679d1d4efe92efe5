"""Agents in environments that are not ours."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from toy_envs import Circuit, Dials

import scenemem
from scenemem.agents import weights
from scenemem.agents.dqn.config import PRESETS
from scenemem.agents.play import Play
from scenemem.agents.policy import RandomPolicy
from scenemem.agents.senses import Senses
from scenemem.integrations import any_env, environments, features

SMALL = "--worlds", 2, "--batch", 8, "--replay", 100, "--steps", 16


def percepts(envs, steps=1):
    senses, play = Senses.of(envs, None), Play(envs, RandomPolicy(envs.single_action_space))
    state = senses.observe(senses.initial_state(envs.num_envs), play.now)
    for _ in range(steps):
        state = senses.observe(state, play.step())
    return state.percept


def test_every_key_arrives_at_about_unit_size_or_is_named(capsys):
    envs = environments.make_envs(Dials, 32)
    assert capsys.readouterr().err == "The agent cannot use, and leaves out: mission (Text)\n"
    seen, _ = envs.reset(seed=0)
    assert seen["robot.gears"][0].tolist() == [0, 0, 1, 1, 0]
    assert seen["robot.lamps"][0].tolist() == [0, 1]
    percept = percepts(envs)
    assert percept.image.shape[3] == 3  # This colour is a choice, not one to mark.
    assert percept.goal.abs().max() < 1.5
    assert (percept.goal.std(0) > 0.7).sum() == 4  # tiny, huge and both colours.


def test_an_agent_learns_from_a_tiny_key_beside_a_huge_one(tmp_path):
    config = replace(PRESETS["dqn"], steps=800, worlds=8, batch=32, horizon=1, replay=1000)
    any_env.train(config, tmp_path, Dials)
    scores = any_env.evaluate(weights.load(tmp_path), Dials, episodes=25, epsilon=0)
    assert (scores["return"], scores["is_success"], scores["length"]) == (1, 1, 1)
    by_chance = any_env.evaluate("random", Dials, episodes=25)
    assert 0.2 < by_chance["is_success"] == by_chance["return"] < 0.8


def test_motion_is_the_same_in_any_unit_and_with_another_axis_up():
    small, large = (environments.make_envs(Circuit, 8, unit=unit) for unit in (1e-3, 500.0))
    assert large.metadata["up"] == [0, 1, 0]
    assert (large.metadata["stride"], large.metadata["turn"]) == pytest.approx((125, 0.3))
    first, second = percepts(small, 5), percepts(large, 5)
    torch.testing.assert_close(first.motion, second.motion)
    torch.testing.assert_close(first.goal[:, [0, 2]], second.goal[:, [0, 2]])
    np.testing.assert_allclose(first.motion[:, 0], first.last_action >= 2, atol=1e-6)


def test_a_large_box_is_averaged_down():
    depth = np.arange(64.0).repeat(64).reshape(1, 64, 64)
    flat = features.flatten(depth, spaces.Box(0, 64, (64, 64)))
    np.testing.assert_array_equal(flat.reshape(32, 32)[:, 7], np.arange(0.5, 64, 2))


def test_continuous_actions_pass_between_their_bounds_and_minus_one_to_one():
    senses = Senses(None, 2, bounds=[[0, -10], [4, 10]])
    actions = senses.to_env(np.array([[-1, 0.5], [7, 0]]))
    assert actions.tolist() == [[0, 5], [4, 0]]
    assert senses.from_env(actions).tolist() == [[-1, 0.5], [1, 0]]
    assert Senses(None, 1, bounds=[[0], [0.1]]).to_env(np.ones((1, 1))).item() == 0.1


def test_a_continued_run_keeps_the_units_that_it_began_with(tmp_path):
    config, unit = replace(PRESETS["dqn"], steps=4, worlds=2, replay=100), [8.0]
    for _ in range(2):
        any_env.train(config, tmp_path, lambda: Circuit(unit[0]))
        assert weights.load(tmp_path).senses.stride == pytest.approx(2)
        unit[0] *= 10


@pytest.mark.parametrize("size", [(1, 1), (5, 301)])
def test_smn_any_takes_images_of_odd_sizes(size):
    envs = environments.make_envs(Circuit, 1, "image", "pose", size)
    senses = Senses.of(envs, scenemem.load("smn-any"))
    play, state = Play(envs, RandomPolicy(envs.single_action_space)), senses.initial_state(1)
    for _ in range(4):
        state = senses.observe(state, play.step(np.array([3])))
    assert state.percept.image.shape == (1, 32, 32, 3)
    assert state.percept.code.any()


def test_the_commands_train_and_score_with_smn_any_and_the_same_options(tmp_path, run, refused):
    env = "--env", "toy_envs:toys/Circuit-v0", "--options", "unit=64", "max_episode_steps=3"
    run("train-agent", "smn-dqn-ent", *env, *SMALL, "--out", tmp_path)
    senses = weights.load(tmp_path).policy.senses
    assert (senses.model.config.kind, senses.stride) == ("smn-any", pytest.approx(16))
    scores = run("evaluate-agent", tmp_path, *env[:2], "--episodes", 2, "--json")
    assert json.loads(scores)["length"] == 3
    assert "name that with --env" in refused("evaluate-agent", tmp_path)
    assert "other actions" in refused("evaluate-agent", tmp_path, "--env", "scenemem/Collect-v0")
    line = refused("train-agent", "smn-dqn", *env, "--model", "smn-maze", "--out", tmp_path / "b")
    assert "smn-any takes any shape" in line


def test_resized_images_suit_a_model_of_one_size_when_it_scores_too(tmp_path, run):
    settings = "--env", "toys/Dials-v0", "--resize", 64, 64, "--model", "smn-maze"
    run("train-agent", "smn-ppo", *settings, "--worlds", 2, "--steps", 1, "--out", tmp_path)
    assert json.loads(run("evaluate-agent", tmp_path, "--episodes", 1, "--json"))["length"] == 1


def test_the_manuals_example_runs(tmp_path, monkeypatch):
    manual = (Path(__file__).parent.parent / "docs" / "environments.md").read_text("utf-8")
    code = "".join(re.findall(r"```python\n(.*?)```", manual, re.S))
    monkeypatch.chdir(tmp_path)
    exec(code.replace("100_000", "1, worlds=2"), made := {"MyEnv": Dials})
    assert made["scores"]["length"] == 1


def test_no_file_imports_the_module_that_it_names(tmp_path, monkeypatch, run, refused):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each])
    source = (
        "import gymnasium\ngymnasium.register('Mine-v0', 'toy_envs:Circuit', max_episode_steps=2)"
    )
    (tmp_path / "my_world.py").write_text(source)
    run("train-agent", "dqn", "--env", "my_world:Mine-v0", *SMALL, "--out", "run")
    del sys.modules["my_world"], gymnasium.registry["Mine-v0"]
    assert "name that with --env" in refused("evaluate-agent", "run")
    assert "may not import" in refused("train-agent", "run/config.json", "--out", "again")
    assert "my_world" not in sys.modules
    assert "1 episodes" in run(
        "evaluate-agent", "run", "--env", "my_world:Mine-v0", "--episodes", 1
    )


def test_an_agent_of_a_goal_task_is_not_scored_in_a_bare_environment(tmp_path, run, refused):
    run("train-agent", "dqn", "--task", "point-goal", *SMALL, "--out", tmp_path)
    assert "only as the task" in refused(
        "evaluate-agent", tmp_path, "--env", "scenemem/PointGoal-v0"
    )


class Unfit(gymnasium.Env):
    def __init__(self, image=(8, 8, 3), pose=(0, 0, 0), key="pose", high=1):
        self.observation_space = spaces.Box(0, 255, tuple(image), np.uint8)
        self.action_space, self.info = spaces.Box(-1, high, (1,)), {key: np.array(pose)}

    def reset(self, *, seed=None, options=None):
        return self.observation_space.sample(), dict(self.info)

    def step(self, action):
        return self.observation_space.sample(), 0.0, False, False, dict(self.info)


gymnasium.register("toys/Unfit-v0", Unfit, disable_env_checker=True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--env CartPole-v1", "needs a uint8 RGB image"),
        ("--env Nowhere-v0", "cannot make Nowhere-v0"),
        ("--env toys/Unfit-v0 --options colour=1", "colour"),
        ("--env toys/Unfit-v0 --options image=[3,8,8]", "observation is uint8 (3, 8, 8)"),
        ("--env toys/Unfit-v0 --options key=where", "keys: observation, where"),
        ("--env toys/Unfit-v0 --options pose=[1,2]", "it has shape (2,)"),
        ("--env toys/Unfit-v0 --options pose=[1,2,270]", "in radians"),
        ("--env toys/Unfit-v0 --options pose=[1,2,NaN]", "NaN"),
        ("--env toys/Unfit-v0 --options high=Infinity", "bounded Box"),
        ("--env toys/Unfit-v0 --options key=where --pose where", "needs Discrete"),
        ("--resize 32 32", "are for an --env"),
        ("--options colour=1", "does not take the options"),
    ],
)
def test_an_environment_that_does_not_fit_gets_one_line(arguments, cause, tmp_path, refused):
    assert cause in refused("train-agent", "dqn", *arguments.split(), "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()
