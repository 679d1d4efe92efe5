"""PPO, A2C and ForeSIM, on tasks whose answers are known."""

import json
import signal
import subprocess
import sys
from dataclasses import replace

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.vector import SyncVectorEnv
from lightning.pytorch import Trainer
from toy_envs import Aim, Cue

from scenemem.agents import families, weights
from scenemem.agents.actor_critic import returns
from scenemem.agents.actor_critic.cores.foresight import Foresight, Search
from scenemem.agents.actor_critic.distributions import Choices
from scenemem.agents.actor_critic.foresim import ForesimModule
from scenemem.agents.actor_critic.module import ActorCriticModule, clipped_objective
from scenemem.agents.play import Play
from scenemem.agents.train import train_agent
from scenemem.runs.config import Stopped
from scenemem.runs.curves import read_curves
from scenemem.sim.wrappers import make_envs, make_task
from scenemem.viz import subgoals

PRESETS = families.presets()
QUICK = {
    "worlds": 16,
    "sequence": 4,
    "minibatches": 2,
    "epochs": 2,
    "learning_rate": 2e-3,
    "entropy": 0.03,
}


def learn(name, env, updates, model=None, precision="32-true", **settings):
    config = replace(PRESETS[name], **QUICK | settings)
    envs = env if hasattr(env, "num_envs") else SyncVectorEnv([env] * config.worlds)
    module = families.module_class(families.family_of(config))(config, envs, model)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    Trainer(
        accelerator="cpu",
        max_steps=updates,
        precision=precision,
        enable_model_summary=False,
        **quiet,
    ).fit(module)
    return module


def mean_return(policy, env):
    play, scores = Play(SyncVectorEnv([env] * 50), policy, seed=1), []
    for _ in range(8):
        ended = play.step().ended
        scores.extend(play.returns[ended])
    return np.mean(scores)


def test_advantages_by_hand():
    # Both worlds end after their second step: the first by its task, the second by a time limit.
    rewards = torch.tensor([[1.0, 1], [2, 2], [0, 0], [4, 4]])
    values = torch.tensor([[1.0, 1], [2, 2], [8, 8], [3, 3], [6, 6]])
    terminated = torch.tensor([[0, 0], [1, 0], [0, 0], [0, 0]]).bool()
    ignored = torch.tensor([[0, 0], [0, 0], [1, 1], [0, 0]]).bool()
    found = returns.advantages(rewards, values, terminated, ignored, discount=0.5, trace=0.5)
    assert found.T.tolist() == [[1, 0, 0, 4], [1 + 4 / 4, 2 + 4 - 2, 0, 4]]
    sums = returns.sums_so_far(rewards, ignored, torch.tensor([2.0, 0]), discount=0.5)
    assert sums.T.tolist() == [[2, 3, 0, 4], [1, 2.5, 0, 4]]


def test_a_ratio_gains_nothing_past_the_clip_but_may_lose():
    ratio, advantage = torch.tensor([2, 2, 0.25, 0.25]), torch.tensor([1.0, -1, 1, -1])
    assert clipped_objective(ratio, advantage, 0.5).tolist() == [1.5, -2, 0.25, -0.5]


def test_choices_are_drawn_as_often_as_their_probabilities_say():
    shares, choices = torch.tensor([0.1, 0.6, 0.3]), Choices()
    noise = torch.from_numpy(choices.noise(np.random.default_rng(0), (20_000, 3)))
    counts = choices.sample(shares.log() + 5, noise).bincount()
    np.testing.assert_allclose(counts / 20_000, shares, atol=0.01)


@pytest.mark.parametrize("name", ["ppo", "frmqn", "neural-map"])
def test_each_core_solves_a_task_that_needs_memory(name):
    assert mean_return(learn(name, Cue, 100).policy, Cue) > 0.8


def test_with_no_core_that_task_is_a_guess():
    assert 0.35 < mean_return(learn("ppo", Cue, 100, core="none").policy, Cue) < 0.65


def test_a2c_solves_it_too():
    module = learn("a2c", Cue, 100, minibatches=1, epochs=1)
    assert mean_return(module.policy, Cue) > 0.8


def test_foresim_solves_it_and_foresees_the_subgoals_of_its_successes():
    module = learn("foresim", Cue, 160)
    assert mean_return(module.policy, Cue) > 0.8
    play = Play(SyncVectorEnv([Cue] * 40), module.policy, seed=1)
    play.step(), play.step(np.zeros(40, int))
    search = Search(*play.state.outputs.state)
    assert search.steps_since_subgoal().max() <= 2
    foreseen, subgoals = module.network.core.generator(search.start), search.subgoal()
    assert foreseen.shape == (40, Foresight.width)
    # It tells the two doors' sub-goals apart, which their mean could not.
    assert (foreseen - subgoals).square().mean() < 0.5 * subgoals.var(0).mean()


def test_continuous_actions_find_their_targets_whatever_the_units():
    policy = learn("ppo", Aim, 100, core="none").policy
    state = Play(envs := SyncVectorEnv([Aim] * 8), policy).state
    wanted = np.array([(-0.5, -0.75), (0.5, 0.25)])[list(envs.get_attr("door"))]
    np.testing.assert_allclose(state.outputs.actor.tanh(), wanted, atol=0.3)
    assert mean_return(policy, Aim) > -350  # The best action for both colours costs 500.


@pytest.mark.parametrize(("limit", "value"), [(True, 2), (False, 1)])
def test_the_critic_looks_past_a_time_limit_but_not_past_an_ending(limit, value):
    class Wage(Cue):
        def step(self, action):
            return self.reset()[0], 1.0, not limit, limit, {}

    module = learn("ppo", Wage, 80, core="none", discount=0.5, worlds=4)
    unit = (module.squares / module.played).sqrt()
    first = Play(SyncVectorEnv([Wage] * 4), module.policy).state.outputs
    np.testing.assert_allclose(unit * first.value, value, rtol=0.15)


@pytest.mark.parametrize("name", ["smn-ppo-ent", "frmqn", "neural-map", "foresim"])
def test_learning_replays_exactly_what_was_played(name, model):
    envs = make_envs("point-goal", 3, size=7, max_episode_steps=4, continuous=name == "frmqn")
    module = learn(name, envs, 4, model, precision="bf16-mixed")
    batch = module._play().minibatch(torch.tensor([1, 0, 1]))
    actor = module.network(batch.inputs, batch.state, steps=4).actor
    again = module.network.distribution.log_probability(actor, batch.targets.chosen)
    torch.testing.assert_close(again, batch.targets.log_probability)
    assert not batch.targets.counts.all()
    assert batch.inputs.percept.code.any() == (name == "smn-ppo-ent")
    assert (module._scalars["play/curiosity"] > 0) == (name == "smn-ppo-ent")


def test_a_stopped_run_continues_and_is_scored(tmp_path, monkeypatch, run):
    options = "continuous=true", "max_episode_steps=3"
    config = replace(PRESETS["foresim"], **QUICK | {"worlds": 2, "steps": 64, "options": options})
    begin, seen = ActorCriticModule.on_train_batch_start, []

    def stop_halfway(module, *arguments):
        seen.append((int(module.played), len(module.successes)))
        begin(module)
        if module.played == 32:
            module.successes = torch.ones(999, module.successes.shape[1])
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(ForesimModule, "on_train_batch_start", stop_halfway)
    with pytest.raises(Stopped):
        train_agent(config, tmp_path, make_envs)
    assert "64 steps" in run("train-agent", tmp_path / "config.json", "--out", tmp_path)
    assert [played for played, _ in seen] == [0, 16, 32, 48]
    assert seen[2][1] == 999
    assert read_curves(tmp_path)["play/return"][0, -1] == 64
    assert json.loads(run("evaluate-agent", tmp_path, "--episodes", 2, "--json"))["length"] == 3


def test_two_processes_learn_what_one_does(tmp_path, run):
    task = "--task point-goal --options size=7 max_episode_steps=5"
    sizes = "--worlds 4 --sequence 4 --steps 192"
    command = f"train-agent ppo {task} {sizes} --accelerator cpu --precision 32-true".split()
    two = [sys.executable, "-m", "scenemem", *command, "--devices", "2", "--out", tmp_path / "two"]
    done = subprocess.run(two, check=True, capture_output=True, text=True)
    assert done.stdout.count("192 steps") == 1
    run(*command, "--out", tmp_path / "one")
    config = replace(PRESETS["ppo"], worlds=4)
    networks = [weights.load(tmp_path / name).policy.network for name in ("one", "two")]
    networks.append(ActorCriticModule(config, make_envs("point-goal", 4)).network)
    one, two, start = (torch.cat([p.flatten() for p in each.parameters()]) for each in networks)
    assert (one - two).norm() < 1e-3 * (one - start).norm()


def test_the_subgoals_picture_follows_a_search_to_its_goal(refused, tmp_path):
    options = {"size": 5, "balls": 2, "max_episode_steps": 150}
    module = ForesimModule(PRESETS["foresim"], make_envs("collect", 1, **options))
    successes = subgoals.first_successes(
        weights.Agent(module.policy, "foresim", "collect", options)
    )
    for success in successes:
        assert success.attention.sum() == pytest.approx(1)
        assert len(success.path) == len(success.attention) >= 10
        balls = make_task("collect", 1, **options)
        balls.reset(seed=success.maze)
        gaps = np.hypot(*(balls.worlds.targets(0)[0] - success.path[-1]).T)
        assert ((gaps > 0.5) & (gaps <= 0.7)).any()  # Out of reach, but within a step of it.
    assert len(subgoals.subgoals(successes).axes) == 5 * len(successes)
    assert "only a foresim" in refused("plot", "subgoals", "collector", "--out", tmp_path / "a.png")


def test_bad_settings_are_refused(refused, tmp_path):
    assert "evenly" in refused("train-agent", "ppo", "--devices", 3, "--out", tmp_path)
    assert "at most" in refused(
        "train-agent", "ppo", "--sequence", 1024, "--worlds", 999, "--out", tmp_path
    )
    with pytest.raises(ValueError, match="bounded Box"):
        ActorCriticModule(PRESETS["ppo"], SyncVectorEnv([Unbounded]))


class Unbounded(Cue):
    action_space = gymnasium.spaces.Box(0, np.inf, (1,))
