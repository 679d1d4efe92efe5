import json
import shutil
import signal
from dataclasses import replace

import numpy as np
import pytest
import torch

from scenemem import geometry
from scenemem.agents.config import PRESETS, AgentConfig
from scenemem.agents.episodic import EpisodicCuriosity, episodic_reward
from scenemem.agents.learner import DqnLearner, double_dqn_target, mirror_half
from scenemem.agents.replay import Transitions
from scenemem.agents.rollout import Rollout, Setup
from scenemem.agents.senses import NO_ACTION, Odometer, State, sense
from scenemem.agents.train import train_agent
from scenemem.files import tensor_files
from scenemem.memory.probes import probe_points
from scenemem.models import weights
from scenemem.models.config import PRESETS as MODELS
from scenemem.runs.budget import Budget
from scenemem.runs.config import Stopped
from scenemem.runs.curves import read_curves
from scenemem.runs.fit import fit, make_trainer
from scenemem.sim.body import Action
from scenemem.sim.goals import COLOURS


def test_the_double_dqn_target_by_hand():
    online = torch.tensor([[1.0, 5, 2], [9, 0, 0]])
    target = torch.tensor([[10.0, 20, 30], [7, 8, 9]])
    # Online picks action 1, which the target values at 20; plain DQN would take 30.
    wanted = double_dqn_target(torch.tensor([1.0, 2]), torch.tensor([0.5, 0]), online, target)
    assert wanted.tolist() == [11, 2]


def test_each_worlds_memory_is_cleared_at_its_own_reset(model):
    rollout, rng = Rollout(Setup(model=model), 4, seed=0, size=5, balls=1), np.random.default_rng(0)
    partial_resets = 0
    for _ in range(80):
        before = rollout.memory.entropy()
        step = rollout.step(rng.choice([0, 3, 4], 4))
        if step.final.any():
            fresh = model.new_memory(batch=4)
            fresh.write(rollout.observation["image"], rollout.observation["pose"])
            expected = torch.where(step.final, fresh.entropy(), before - step.gain)
            torch.testing.assert_close(rollout.memory.entropy(), expected, rtol=1e-4, atol=1e-3)
            assert torch.equal(rollout.state.last_action == NO_ACTION, step.final)
            partial_resets += not step.final.all()
    assert partial_resets > 0


def test_mirroring_swaps_left_and_right_in_image_code_goal_and_actions(model):
    # As a code, each probe's own y, which is its distance to the left of this camera.
    pose = geometry.ground_to_matrix(np.zeros((2, 3)), 0.5)
    left = torch.tensor(probe_points(model.config.lattice, pose)[..., 1:2])
    image = torch.arange(4).expand(2, 4, 4)[..., None]

    def goal(y):
        seen = {"image": np.zeros((2, 64, 64, 3), np.uint8), "pose": np.zeros((2, 3))}
        seen["goal"] = np.array([[2.0, y]] * 2)
        return sense(seen, Odometer(2), np.zeros(2, int), np.zeros(2, bool)).goal

    def motion(side):
        odometer = Odometer(2)
        for step, pose in enumerate([(1, 1, 0), (1.2, 1, 0), (1.4, 1 + 0.1 * side, 0.3 * side)]):
            moved = odometer(np.array([pose] * 2, float), np.full(2, step == 0))
        return torch.tensor(moved)

    def state():
        return State(
            image.clone(), left.clone(), torch.tensor([Action.LEFT] * 2), motion(1), goal(1)
        )

    batch = Transitions(state(), torch.tensor([Action.FORWARD_RIGHT] * 2), None, None, state())
    mirror_half(batch)
    assert batch.action.tolist() == [Action.FORWARD_LEFT, Action.FORWARD_RIGHT]
    for mirrored in (batch.state, batch.later):
        assert mirrored.last_action.tolist() == [Action.RIGHT, Action.LEFT]
        assert mirrored.image[:, 0, :, 0].tolist() == [[3, 2, 1, 0], [0, 1, 2, 3]]
        torch.testing.assert_close(mirrored.code, torch.stack([-left[0], left[1]]))
        torch.testing.assert_close(mirrored.motion, torch.stack([motion(-1)[0], motion(1)[1]]))
        torch.testing.assert_close(mirrored.goal, torch.stack([goal(-1)[0], goal(1)[1]]))


def test_a_named_colour_is_marked_in_the_image_and_the_code():
    colours = np.array([(0, 100, 120), (100, 100, 100), (0, 0, 120), (40, 100, 100)], np.uint8)
    seen = {
        "image": np.tile(colours[:, None, None], (1, 64, 64, 1)),
        "memory": colours[:, None, None].astype(np.float32) / 200,
        "pose": np.zeros((4, 3)),
        "goal": np.array([[0, list(COLOURS).index("cyan")]] * 4),
    }
    state = sense(seen, Odometer(4), np.zeros(4, int), np.ones(4, bool))
    assert state.image[:, 5, 5, 3].tolist() == [100**2 // 80, 0, 0, 60**2 // 80]
    assert state.code[:, 0, 0, 3].tolist() == [round(127 * np.tanh(x**2)) for x in (0.5, 0, 0, 0.3)]


@pytest.mark.parametrize("name", ["dqn-epi", "smn-dqn-ent"])
def test_the_same_seed_gives_the_same_agent_whichever_thread_is_first(name, model, tmp_path):
    config = replace(PRESETS[name], steps=160, worlds=4, batch=16, replay=100, threads=2)
    first, again, other = (
        tensor_files.digest(learn(each, model, tmp_path / str(index)).online.state_dict())
        for index, each in enumerate([config, config, replace(config, seed=1)])
    )
    assert first == again != other


def test_the_episodic_reward_by_hand():
    inf = torch.inf
    squares = torch.tensor([[0.005, 0.008, inf], [1.008, inf, inf], [inf, inf, inf]])
    expected = [1 / (2**0.5 + 0.001), 1 / ((1e-4 / 1.0001) ** 0.5 + 0.001), 0]
    assert episodic_reward(squares).tolist() == pytest.approx(expected, rel=1e-3)


def test_episodic_curiosity_pays_for_new_frames_and_forgets_at_a_reset():
    torch.manual_seed(0)
    curiosity, frames = (
        EpisodicCuriosity(2),
        torch.randint(256, (130, 32, 32, 3), dtype=torch.uint8),
    )
    for frame in frames[:-1]:
        curiosity.reward(frame.expand(2, -1, -1, -1), torch.tensor([False, False]))
    again, new = curiosity.reward(frames[[3, -1]], torch.tensor([False, False]))
    assert again < 1.01
    assert new > 10
    curiosity.reward(frames[[0, 0]], torch.tensor([True, False]))
    forgotten, remembered = curiosity.reward(frames[[5, 5]], torch.tensor([False, False]))
    assert forgotten > 10 * remembered


def learn(config, model, folder):
    budget = Budget(config, config.worlds)
    setup = Setup(config.task, model if config.needs_model else None, config.reads, config.fade)
    learner = DqnLearner(setup, config, budget)
    before = tensor_files.digest(learner.online.state_dict())
    fit(make_trainer(config, budget, folder), learner, budget)
    assert tensor_files.digest(learner.online.state_dict()) != before
    return learner


@pytest.mark.parametrize("name", PRESETS)
def test_each_agent_reads_and_is_curious_as_its_name_says(model, tmp_path, name):
    before = tensor_files.digest(model.state_dict())
    config = replace(PRESETS[name], steps=60, worlds=2, batch=8, replay=100)
    learner = learn(config, model, tmp_path)
    assert tensor_files.digest(model.state_dict()) == before
    assert (learner.rollout.state.code.numel() > 0) == name.startswith("smn")
    assert (read_curves(tmp_path)["play/curiosity"][1].max() > 0) == name.endswith(("ent", "epi"))


def test_the_episodic_embedding_learns_to_tell_actions(tmp_path):
    learn(replace(PRESETS["dqn-epi"], steps=3200, worlds=8, batch=64), None, tmp_path)
    assert read_curves(tmp_path)["train/action_accuracy"][1][-10:].mean() > 0.35  # Chance is 0.2.


@pytest.mark.parametrize(
    ("kind", "task"),
    [("gqn", "point-goal"), ("strgqn", "object-goal"), ("smn-attention", "collect")],
)
def test_any_model_supplies_the_code_in_any_task_and_precision(tmp_path, kind, task):
    config = AgentConfig(task=task, steps=24, worlds=2, batch=8, replay=100, precision="bf16-mixed")
    learner = learn(config, weights.build(MODELS[kind]).eval(), tmp_path)
    assert learner.rollout.state.code.abs().max() > 0


def test_a_stopped_run_continues_with_its_replay(tmp_path, monkeypatch):
    config = replace(PRESETS["dqn"], steps=120, worlds=2, batch=8, replay=1000)
    store, kept = DqnLearner._store, []

    def stop_halfway(learner):
        store(learner)
        kept[:] = [learner.replay]
        if learner.budget.steps == 60:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(DqnLearner, "_store", stop_halfway)
    with pytest.raises(Stopped):
        train_agent(config, tmp_path)
    (first,) = kept
    assert train_agent(config, tmp_path).steps == 120
    assert (first.added, kept[0].oldest, kept[0].added) == (31, 0, 60)
    assert torch.equal(kept[0].columns["image"][:31], first.columns["image"][:31])
    assert not (tmp_path / "replay").exists()


def test_an_agent_is_scored_only_with_its_own_model_and_task(model, tmp_path, run, refused):
    own = tmp_path / "own"
    weights.save(weights.build(model.config), own)
    settings = "--model", own, "--task", "point-goal", "--steps", 256
    run("train-agent", "smn-dqn-ent", *settings, "--out", tmp_path / "agent")
    result = json.loads(run("evaluate-agent", tmp_path / "agent", "--episodes", 2, "--json"))
    assert (result["episodes"], result["epsilon"]) == (2, 0.05)
    assert 0 <= result["spl"] <= result["success"] <= 1
    assert "not collect" in refused("evaluate-agent", tmp_path / "agent", "--task", "collect")
    alone = shutil.copy(tmp_path / "agent" / "weights.safetensors", tmp_path)
    assert "pass --model" in refused("evaluate-agent", alone)
    assert "another scene model" in refused("evaluate-agent", alone, "--model", "smn-maze")


def test_the_shipped_agent_collects_and_refuses_another_model(run, refused):
    result = json.loads(run("evaluate-agent", "collector", "--episodes", 3, "--json"))
    assert result["return"] >= 12
    assert tensor_files.find_weights("collector").stat().st_size < 3e6
    assert "another scene model" in refused("evaluate-agent", "collector", "--model", "smn-rfc")
