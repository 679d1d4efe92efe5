import json
import shutil

import numpy as np
import pytest
import torch

from scenemem import geometry, tensor_files
from scenemem.agents.config import AgentConfig
from scenemem.agents.learner import DqnLearner, double_dqn_target, mirror_half
from scenemem.agents.replay import Replay, Transitions
from scenemem.agents.rollout import Rollout, Step
from scenemem.agents.senses import NO_ACTION, State
from scenemem.memory.probes import probe_points
from scenemem.models import weights
from scenemem.runs.budget import Budget
from scenemem.runs.curves import read_curves
from scenemem.runs.fit import fit, make_trainer
from scenemem.sim.body import Action


def test_the_double_dqn_target_by_hand():
    online = torch.tensor([[1.0, 5, 2], [9, 0, 0]])
    target = torch.tensor([[10.0, 20, 30], [7, 8, 9]])
    # Online picks action 1, which the target values at 20; plain DQN would take 30.
    wanted = double_dqn_target(torch.tensor([1.0, 2]), torch.tensor([0.5, 0]), online, target)
    assert wanted.tolist() == [11, 2]


def numbered(number):
    return State(*(torch.tensor([number]) for _ in State._fields))


def sampled(rows, capacity=100):
    """Every distinct transition, as start: (reward, discount, later)."""
    replay = Replay(capacity, numbered(0), horizon=3, discount=0.5)
    for number, (reward, terminated, final) in enumerate(rows):
        replay.add(
            Step(numbered(number), *(torch.tensor([x]) for x in (0, reward, 0, terminated, final)))
        )
    batch = replay.sample(500, torch.Generator().manual_seed(0))
    parts = batch.state.image, batch.reward, batch.discount, batch.later.image
    return {
        start: tuple(rest) for start, *rest in zip(*(part.tolist() for part in parts), strict=True)
    }


@pytest.mark.parametrize("terminated", [False, True])
def test_a_time_limit_bootstraps_a_termination_does_not_and_no_reset_is_sampled(terminated):
    # State 2 ends the first episode. The step from it is the reset, with a reward to catch leaks.
    rows = [(1, False, False), (2, terminated, False), (99, False, True), *[(4, False, False)] * 4]
    alive = not terminated
    assert sampled(rows) == {0: (2, 0.25 * alive, 2), 1: (2, 0.5 * alive, 2), 3: (7, 0.125, 6)}


def test_transitions_never_span_the_seam_of_the_ring():
    transitions = sampled([(0, False, False)] * 23, capacity=8)
    assert {start: later for start, (_, _, later) in transitions.items()} == {
        n: n + 3 for n in range(15, 20)
    }


def test_each_worlds_memory_is_cleared_at_its_own_reset(model):
    rollout, rng = Rollout(model, 4, seed=0, size=5, balls=1), np.random.default_rng(0)
    partial_resets = 0
    for _ in range(80):
        before = rollout.senses.memory.entropy()
        step = rollout.step(rng.choice([0, 3, 4], 4))
        if step.final.any():
            fresh = model.new_memory(batch=4)
            fresh.write(rollout.observation["image"], rollout.observation["pose"])
            expected = torch.where(step.final, fresh.entropy(), before - step.gain)
            torch.testing.assert_close(
                rollout.senses.memory.entropy(), expected, rtol=1e-4, atol=1e-3
            )
            assert torch.equal(rollout.state.last_action == NO_ACTION, step.final)
            partial_resets += not step.final.all()
    assert partial_resets > 0


def test_mirroring_swaps_left_and_right_in_image_code_and_actions(model):
    # As a code, each probe's own y, which is its distance to the left of this camera.
    pose = geometry.ground_to_matrix(np.zeros((2, 3)), 0.5)
    left = torch.tensor(probe_points(model.config.lattice, pose)[..., 1:2])
    image = torch.arange(4).expand(2, 4, 4)[..., None]

    def state():
        return State(image.clone(), left.clone(), torch.tensor([Action.LEFT] * 2), None)

    batch = Transitions(state(), torch.tensor([Action.FORWARD_RIGHT] * 2), None, None, state())
    mirror_half(batch)
    assert batch.action.tolist() == [Action.FORWARD_LEFT, Action.FORWARD_RIGHT]
    for mirrored in (batch.state, batch.later):
        assert mirrored.last_action.tolist() == [Action.RIGHT, Action.LEFT]
        assert mirrored.image[:, 0, :, 0].tolist() == [[3, 2, 1, 0], [0, 1, 2, 3]]
        torch.testing.assert_close(mirrored.code, torch.stack([-left[0], left[1]]))


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed"])
def test_the_agent_learns_and_the_scene_model_does_not_move(model, tmp_path, precision):
    config = AgentConfig(steps=60, worlds=2, batch=8, replay=100, precision=precision)
    budget = Budget(config, config.worlds)
    learner = DqnLearner(model, config, budget)
    before = [tensor_files.digest(module.state_dict()) for module in (model, learner.online)]
    fit(make_trainer(config, budget, tmp_path), learner, budget)
    assert tensor_files.digest(model.state_dict()) == before[0]
    assert tensor_files.digest(learner.online.state_dict()) != before[1]
    assert read_curves(tmp_path)["play/curiosity"][1].max() > 0


def test_an_agent_is_scored_only_with_its_own_model(model, tmp_path, run, refused):
    run("train-agent", "smn-dqn-ent", "--steps", 256, "--out", tmp_path / "agent")
    result = json.loads(run("evaluate-agent", tmp_path / "agent", "--episodes", 2, "--json"))
    assert (result["episodes"], result["epsilon"], result["length"]) == (2, 0.05, 1000)
    alone = shutil.copy(tmp_path / "agent" / "weights.safetensors", tmp_path)
    assert "pass --model" in refused("evaluate-agent", alone)
    weights.save(weights.build(model.config), tmp_path / "other")
    assert "another scene model" in refused("evaluate-agent", alone, "--model", tmp_path / "other")
