import json
import re
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv
from lightning.pytorch import Trainer

import scenemem
from scenemem import geometry
from scenemem.agents import weights as agent_weights
from scenemem.agents.dqn.config import PRESETS, DqnConfig
from scenemem.agents.dqn.episodic import EpisodicCuriosity, episodic_reward
from scenemem.agents.dqn.module import DqnModule, double_dqn_target
from scenemem.agents.off_policy.mirror import Mirror
from scenemem.agents.off_policy.replay import Transitions
from scenemem.agents.play import Play
from scenemem.agents.policy import RandomPolicy, TimeStep
from scenemem.agents.senses import Senses, glimpse
from scenemem.agents.train import train_agent
from scenemem.files import tensor_files
from scenemem.integrations import mazes
from scenemem.memory.probes import probe_points
from scenemem.models import weights
from scenemem.runs.config import Stopped
from scenemem.runs.curves import read_curves
from scenemem.sim.body import Action
from scenemem.sim.goals import COLOURS
from scenemem.sim.wrappers import make_envs


class Doors(gymnasium.Env):
    """The first frame shows which of three doors to take. The prize comes a step later, in a
    frame that shows whether the door was right, so the choice is learned only by bootstrapping."""

    observation_space = spaces.Dict(
        image=spaces.Box(0, 255, (24, 40, 3), np.uint8), pose=spaces.Box(-1, 1, (3,))
    )
    action_space = spaces.Discrete(3, start=7)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.door, self.prize = self.np_random.integers(3), None
        return self.showing(255 * np.eye(3)[self.door]), {}

    def step(self, action):
        if self.prize is not None:
            return self.showing(0), self.prize, True, False, {}
        self.prize = float(action == 7 + self.door)
        return self.showing(100 + 155 * self.prize), 0.0, False, False, {}

    def showing(self, colour):
        return {"image": np.full((24, 40, 3), colour, np.uint8), "pose": np.zeros(3, np.float32)}


def own_trainer(**options):
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    return Trainer(accelerator="cpu", enable_model_summary=False, **quiet | options)


def learn(config, model=None, envs=None, **options):
    module = DqnModule(config, envs or make_envs(config.task, config.worlds), model)
    before = tensor_files.digest(module.online.state_dict())
    own_trainer(max_steps=config.steps // config.worlds, **options).fit(module)
    assert tensor_files.digest(module.online.state_dict()) != before
    return module


def test_the_dqn_learns_a_task_that_is_not_ours_in_a_users_trainer(tmp_path):
    def prizes(policy):
        play = Play(SyncVectorEnv([Doors] * 60), policy, seed=1)
        play.step(), play.step()
        return play.returns.mean()

    config = replace(PRESETS["dqn"], steps=1200, worlds=8, batch=32, horizon=1, target_every=10)
    module = learn(replace(config, discount=0.5, replay=2000), envs=SyncVectorEnv([Doors] * 8))
    agent_weights.save(agent_weights.Agent(module.policy, "dqn", "doors"), tmp_path)
    policy = agent_weights.load(tmp_path).policy
    assert prizes(RandomPolicy(Doors.action_space)) < 0.5
    assert prizes(policy) == 1
    values = policy.network(Play(SyncVectorEnv([Doors] * 9), policy).state.percept)
    np.testing.assert_allclose(values.sort().values, [[0, 0, 0.5]] * 9, atol=0.1)


def test_a_users_trainer_accumulates_saves_and_continues(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = replace(PRESETS["dqn"], steps=20, worlds=2, batch=8, replay=1000)
    module = learn(config, accumulate_grad_batches=2)
    assert module.replay.added == 20
    module.trainer.save_checkpoint("a.ckpt")
    again = DqnModule(config, make_envs("collect", 2))
    own_trainer(max_steps=20).fit(again, ckpt_path="a.ckpt")
    assert (again.replay.oldest, again.replay.added) == (20, 30)
    assert [path.name for path in tmp_path.iterdir()] == ["a.ckpt"]


def test_an_environment_that_an_agent_cannot_use_is_refused_by_name():
    envs = gymnasium.make_vec("scenemem/ObjectGoal-v0", 2)
    with pytest.raises(ValueError, match="cannot use goal"):
        DqnModule(PRESETS["dqn"], envs)
    with pytest.raises(ValueError, match="needs Discrete"):
        DqnModule(PRESETS["dqn"], make_envs("collect", 2, continuous=True))
    with pytest.raises(ValueError, match="needs a model"):
        DqnModule(PRESETS["smn-dqn"], make_envs("collect", 2))
    with pytest.raises(ValueError, match="NEXT_STEP"):
        Play(gymnasium.make_vec("scenemem/Collect-v0", 2, autoreset_mode="SameStep"), None)


def test_the_double_dqn_target_by_hand():
    online = torch.tensor([[1.0, 5, 2], [9, 0, 0]])
    target = torch.tensor([[10.0, 20, 30], [7, 8, 9]])
    # Online picks action 1, which the target values at 20; plain DQN would take 30.
    wanted = double_dqn_target(torch.tensor([1.0, 2]), torch.tensor([0.5, 0]), online, target)
    assert wanted.tolist() == [11, 2]


def test_each_worlds_memory_is_cleared_at_its_own_reset(model):
    play = mazes.start(agent_weights.load("collector"), 4, seed=0, epsilon=0.5, size=5, balls=1)
    partial_resets = 0
    for _ in range(60):
        before, now = play.state.memory.entropy(), play.step()
        if now.first.any():
            fresh = model.new_memory(batch=4)
            fresh.write(now.observation["image"], now.observation["pose"])
            expected = np.where(now.first, fresh.entropy(), before.numpy() - play.state.gain)
            np.testing.assert_allclose(play.state.memory.entropy(), expected, 1e-4, 1e-3)
            np.testing.assert_array_equal(play.state.percept.last_action == 5, now.first)
            assert not play.state.percept.motion[now.first].any()
            partial_resets += not now.first.all()
    assert partial_resets > 0


def test_one_policy_plays_two_games_without_mixing_them():
    agent = agent_weights.load("collector")
    alone, together, other = (mazes.start(agent, 1, seed) for seed in (0, 0, 1))
    wanted = [alone.step().last_action for _ in range(30)]
    assert [(other.step(), together.step())[1].last_action for _ in range(30)] == wanted


def test_mirroring_gives_what_the_mirrored_world_would_have(model):
    envs, image = (
        make_envs("point-goal", 2),
        np.random.default_rng(0).integers(256, size=(64, 64, 3)),
    )
    senses = Senses.of(envs, None)
    # As a code, each probe's own y, which is its distance to the left of this camera.
    pose = geometry.ground_to_matrix(np.zeros((2, 3)), 0.5)
    left = torch.tensor(probe_points(model.config.lattice, pose)[..., 1:2])

    def percept(side, action):
        state = senses.initial_state(2)
        for step, pose in enumerate([(1, 0, 0), (1.2, 0, 0), (1.4, 0.1 * side, 0.3 * side)]):
            seen = {"image": np.uint8([image[:, ::side]] * 2), "pose": np.array([pose] * 2, float)}
            seen = envs.observations(seen | {"goal": np.array([[2.0, side]] * 2)})
            now = TimeStep(seen, np.full(2, step == 0), np.full(2, action), *[None] * 4)
            state = senses.observe(state, now)
        return state.percept._replace(code=side * left)

    state, later, original = (percept(1, Action.LEFT) for _ in range(3))
    batch = Transitions(state, torch.tensor([Action.FORWARD_RIGHT] * 2), None, None, later)
    Mirror(**envs.metadata["mirror"])(batch)
    assert batch.action.tolist() == [Action.FORWARD_LEFT, Action.FORWARD_RIGHT]
    for mirrored in (batch.state, batch.later):
        for got, first, second in zip(mirrored, percept(-1, Action.RIGHT), original, strict=True):
            assert not torch.equal(first, second)
            torch.testing.assert_close(got, torch.stack([first[0], second[1]]))


def test_a_named_colour_is_marked_in_the_image_and_the_code():
    colours = np.array([(0, 100, 120), (100, 100, 100), (0, 0, 120), (40, 100, 100)], np.uint8)
    named = {"pose": np.zeros((4, 3)), "goal": np.array([[0, list(COLOURS).index("cyan")]] * 4)}
    image, code = glimpse(
        np.tile(colours[:, None, None], (1, 64, 64, 1)),
        colours[:, None, None].astype(np.float32) / 200,
        make_envs("object-goal", 4).observations(named)["colour"],
    )
    assert image[:, 5, 5, 3].tolist() == [100**2 // 80, 0, 0, 60**2 // 80]
    assert code[:, 0, 0, 3].tolist() == [round(127 * np.tanh(x**2)) for x in (0.5, 0, 0, 0.3)]


@pytest.mark.parametrize("name", ["dqn-epi", "smn-dqn-ent"])
def test_the_same_seed_gives_the_same_agent_whichever_thread_is_first(name, model):
    config = replace(PRESETS[name], steps=160, worlds=4, batch=16, replay=100)
    first, again, other = (
        tensor_files.digest(learn(each, model).online.state_dict())
        for each in (config, config, replace(config, seed=1))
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
        EpisodicCuriosity(2, actions=5),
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


@pytest.mark.parametrize("name", PRESETS)
def test_each_agent_reads_and_is_curious_as_its_name_says(model, name):
    before = tensor_files.digest(model.state_dict())
    module = learn(replace(PRESETS[name], steps=30, worlds=2, batch=8, replay=100), model)
    assert tensor_files.digest(model.state_dict()) == before
    stored = {column: values[:15] for column, values in module.replay.columns.items()}
    assert stored["code"].any() == name.startswith("smn")
    assert (stored["reward"] % 1).any() == name.endswith(("ent", "epi"))  # Balls pay 1 each.
    blank = module.play.state.percept._replace(code=0 * module.play.state.percept.code)
    unread = torch.equal(module.online(blank), module.online(module.play.state.percept))
    assert unread != name.startswith("smn")


def test_the_episodic_embedding_learns_to_tell_actions(tmp_path):
    train_agent(replace(PRESETS["dqn-epi"], steps=3200, worlds=8, batch=64), tmp_path, make_envs)
    assert read_curves(tmp_path)["train/action_accuracy"][1][-4:].mean() > 0.35  # Chance is 0.2.


@pytest.mark.parametrize(
    ("kind", "task"),
    [("gqn", "point-goal"), ("strgqn", "object-goal"), ("smn-attention", "collect")],
)
def test_any_model_supplies_the_code_in_any_task_and_precision(kind, task, fresh):
    config = DqnConfig(task=task, steps=24, worlds=2, batch=8, replay=100)
    module = learn(config, fresh(kind), precision="bf16-mixed")
    assert module.play.state.percept.code.abs().max() > 0


def test_a_stopped_run_continues_with_its_replay(tmp_path, monkeypatch):
    config = replace(PRESETS["dqn"], steps=120, worlds=2, batch=8, replay=1000)
    store, kept = DqnModule._store, []

    def stop_halfway(learner):
        store(learner)
        kept[:] = [learner.replay]
        if learner.replay.added == 30:
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(DqnModule, "_store", stop_halfway)
    with pytest.raises(Stopped):
        train_agent(config, tmp_path, make_envs)
    (first,) = kept
    assert train_agent(config, tmp_path, make_envs).steps == 120
    assert (first.added, kept[0].oldest, kept[0].added) == (31, 0, 60)
    assert torch.equal(kept[0].columns["image"][:31], first.columns["image"][:31])
    assert not (tmp_path / "replay").exists()
    assert read_curves(tmp_path)["play/reward"][0, -1] == 120  # Before any episode has ended.


def test_an_agent_is_scored_only_with_its_own_model_and_task(model, tmp_path, run, refused):
    own = tmp_path / "own"
    weights.save(weights.build(model.config), own)
    settings = "--model", own, "--task", "point-goal", "--steps", 256
    run("train-agent", "smn-dqn-ent", *settings, "--out", tmp_path / "agent")
    result = json.loads(run("evaluate-agent", tmp_path / "agent", "--episodes", 2, "--json"))
    assert (result["episodes"], result["epsilon"]) == (2, 0.05)
    assert 0 <= result["spl"] <= result["success"] <= 1
    assert "no task is called" in refused("evaluate-agent", "random", "--task", "swim")
    assert "takes no --model" in refused("evaluate-agent", "oracle", "--model", "smn-maze")
    assert "not collect" in refused("evaluate-agent", tmp_path / "agent", "--task", "collect")
    alone = shutil.copy(tmp_path / "agent" / "weights.safetensors", tmp_path)
    assert "pass --model" in refused("evaluate-agent", alone)
    assert "another scene model" in refused("evaluate-agent", alone, "--model", "smn-maze")


def test_the_shipped_agent_collects_and_refuses_another_model(run, refused):
    result = json.loads(run("evaluate-agent", "collector", "--episodes", 3, "--json"))
    assert result["return"] >= 12
    assert tensor_files.find_weights("collector").stat().st_size < 3e6
    assert "another scene model" in refused("evaluate-agent", "collector", "--model", "smn-rfc")


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    manual = (Path(__file__).parent.parent / "docs" / "agents.md").read_text("utf-8")
    code = "".join(re.findall(r"```python\n(.*?)```", manual, re.S))
    monkeypatch.chdir(tmp_path)
    exec(
        code.replace("10_000", "8").replace("range(100)", "range(9)"),
        made := {"scenemem": scenemem},
    )
    assert np.nanmax(made["plan"].occupancy) > 0.9
    assert isinstance(made["policy"], scenemem.Policy)
