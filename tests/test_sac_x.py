"""SAC-X: its returns, rewards and scheduler, and the whole of it on a task that is known."""

import json
import runpy
import signal
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from scenemem.agents import weights
from scenemem.agents.off_policy.mirror import Mirror
from scenemem.agents.off_policy.replay import Replay, Step
from scenemem.agents.policy import TimeStep
from scenemem.agents.sac_x.auxiliaries import AUXILIARIES
from scenemem.agents.sac_x.config import SacXConfig
from scenemem.agents.sac_x.module import SacXModule
from scenemem.agents.sac_x.returns import intention_returns
from scenemem.agents.sac_x.scheduler import Scheduler
from scenemem.agents.senses import Percept, Senses
from scenemem.agents.train import train_agent
from scenemem.runs.config import Stopped
from scenemem.runs.curves import read_curves
from scenemem.sim.wrappers import make_envs

NO, YES = np.zeros(1, bool), np.ones(1, bool)


def returns(terminated=(0, 0, 0), final=(0, 0, 0)):
    """Action 0 is always taken. The task would take it too, and the auxiliary would not."""
    flags = (torch.tensor([each]).bool() for each in (terminated, final))
    rewards = torch.tensor([[[1.0, 1], [2, 2], [99, 99]]])
    steps = Step(None, torch.zeros(1, 3).long(), rewards, *flags)
    online, target = (
        torch.tensor(each).expand(1, 2, 2, 2) for each in ([[1.0, 0], [0, 1]], [[8.0, 50], [50, 4]])
    )
    return intention_returns(steps, online, target, 0.5, 0.25)[0].T.numpy()


def test_later_rewards_count_only_for_an_intention_that_agrees():
    np.testing.assert_allclose(returns(), [[1 + 0.5 * (0.9 * 6 + 0.1 * 8), 6], [2, 3]])


def test_only_the_task_ends_at_a_termination_and_no_return_crosses_a_reset():
    assert returns(final=(0, 1, 0))[:, 0].tolist() == [5, 2]
    assert returns(terminated=(1, 0, 0), final=(0, 1, 0))[:, 0].tolist() == [1, 2]


def test_stretches_are_steps_in_a_row_of_one_world_and_mirror_as_single_steps_do():
    def row(time):
        number = 2 * time + torch.arange(2)
        image, motion = torch.arange(12).view(2, 1, 2, 3), torch.ones(2, 4)
        state = Percept(image, image.clone(), number % 2, motion, number[:, None].float())
        return Step(state, number % 2, number[:, None] * torch.tensor([1, -1]), *[number < 0] * 2)

    replay = Replay(16, row(0).state, 0.9, (2,))
    for time in range(21):
        replay.add(row(time))
    steps = replay.stretches(200, 3, torch.Generator().manual_seed(0))
    assert set(steps.reward[:, 0, 0].tolist()) == set(range(26, 36))
    assert (steps.reward.diff(dim=1) == torch.tensor([2, -2])).all()
    assert torch.equal(steps.state.goal, steps.reward[..., :1])
    single, mirror = Percept(*(part[:, 2].clone() for part in steps.state)), Mirror([1, 0], [-1])
    mirror.reflect(steps.action[:, 2].clone(), single)
    mirror.reflect(steps.action, steps.state)
    assert all(torch.equal(a[:, 2], b) for a, b in zip(steps.state, single, strict=True))


def paid(name, poses, images, senses):
    reward, state, rewards = AUXILIARIES[name](), senses.initial_state(1), []
    for time, (pose, image) in enumerate(zip(poses, images, strict=True)):
        seen, first = {"image": image[None], "pose": np.array([pose], float)}, NO if time else YES
        now = TimeStep(seen, first, np.zeros(1, int), np.zeros(1), NO, NO, {})
        before, state = state, senses.observe(state, now)
        rewards += reward(before, state, first).tolist() if time else []
    return rewards


def test_each_auxiliary_pays_for_what_it_names(model, scene):
    senses = Senses(None, 1, stride=2, turn=0.5)
    poses = [(0, 0, 0), (2, 0, 0), (3, 0, 0.5), (1, 0, 0), (1, 0, -0.25), (1, 0, -0.25)]
    images = np.zeros((6, 32, 32, 3), np.uint8)
    images[1, 0, :2, 1] = images[2, :3, :3, 0] = images[4, :9, :9, 0] = images[5, :2, :2, 2] = 255
    assert paid("move", poses, images, senses) == [1, 0.5, 0, 0, 0]
    assert paid("turn", poses, images, senses) == [0, 1, 0, 0.5, 0]
    assert paid("novelty", poses, images, senses) == [0, 5, 0, 0, 5]
    poses = [(3, 3, 0)] * 6 + [(30, 30, 0)]
    *same, elsewhere = paid("entropy", poses, scene.images[[0] * 7], Senses(model, 1))
    assert same == sorted(same, reverse=True)
    assert elsewhere > 1.2 * same[-1] > 0


@pytest.mark.parametrize(("prize", "toll"), [(1, 0), (1e-4, -3e-5)])
def test_the_scheduler_learns_an_order_whatever_the_scale_of_the_reward(prize, toll):
    """An episode is two periods of two steps, and pays for intention 2 followed by intention 0."""
    learned, uniform = Scheduler(3, 2), Scheduler(3, 2, learns=False)
    for scheduler in (learned, uniform):
        scheduler.begin(8, np.random.default_rng(0))
        for _ in range(25):
            acted = []
            for step in range(5):
                acted.append(scheduler.acting.copy())
                won = (acted[0] == 2) & (acted[-1] == 0) & (step == 3)
                first, ended = np.full(8, step == 4), np.full(8, step == 3)
                reward = prize * won + toll * ended
                scheduler.follow(SimpleNamespace(reward=reward, first=first, ended=ended))
            assert np.array_equal(acted[0], acted[1])
    assert learned.chances()[-1, 2] > 0.8
    assert learned.chances()[2, 0] > 0.8
    assert learned.values[2, 0] == pytest.approx(prize + toll)
    np.testing.assert_allclose(uniform.chances(), 1 / 3)


@pytest.mark.filterwarnings("ignore")
def test_the_intentions_and_their_order_are_learned_and_open_the_vault():
    vault = runpy.run_path(Path(__file__).parent.parent / "examples" / "sac_x_vault.py")
    module = vault["train"](replace(vault["CONFIG"], seed=5000))
    for name, most in {"task": 1, "move": 6, "turn": 16, "novelty": 30}.items():
        assert vault["earnings"](module, module.policy.pursuing(name))[name] >= 0.8 * most
    _, move, _, _, start = module.scheduler.chances()
    assert start[:2].sum() > 0.8  # The task's own intention comes to walk as well,
    assert move[[0, 2]].sum() > 0.8  # and to turn.


def test_a_stopped_run_keeps_its_replay_and_scheduler(tmp_path, monkeypatch):
    config = SacXConfig(task="object-goal", steps=60, worlds=2, batch=6, replay=200, period=2)
    store, kept = SacXModule._store, []

    def stop_halfway(learner):
        store(learner)
        kept[:] = [learner]
        if learner.replay.added == 20:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(SacXModule, "_store", stop_halfway)
    with pytest.raises(Stopped):
        train_agent(config, tmp_path, make_envs)
    (first,) = kept
    assert train_agent(config, tmp_path, make_envs).steps == 60
    assert torch.equal(*(each.replay.columns["reward"][:20] for each in (first, *kept)))
    assert kept[0].scheduler.counts.sum() >= first.scheduler.counts.sum() > 8
    curves = read_curves(tmp_path)
    assert sum(curves[f"schedule/{name}"][1, -1] for name in config.intentions) == pytest.approx(1)
    assert weights.load(tmp_path).policy.intentions == list(config.intentions)


def test_the_commands_take_continuous_actions_and_no_auxiliaries(tmp_path, run):
    env = "--env", "scenemem/PointGoal-v0", "--options", "continuous=true", "max_episode_steps=5"
    small = "--worlds", 16, "--batch", 6, "--replay", 400, "--steps", 160, "--out", tmp_path
    run("train-agent", "sac-x", "--scheduler", "none", "--no-reads", *env, *small)
    policy = weights.load(tmp_path).policy
    assert (policy.intentions, policy.senses.model) == (["task"], None)
    assert policy.to_env(np.array([0, 7])).tolist() == [[-1, -1], [1, 0]]
    scores = run("evaluate-agent", tmp_path, *env[:2], "--episodes", 1, "--json")
    assert json.loads(scores)["length"] <= 5
    with pytest.raises(ValueError, match="each come once"):
        SacXConfig(auxiliaries=("move", "move"))
