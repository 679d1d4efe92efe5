import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv
from test_wrappers import TASK, Foreign, where

import scenemem
from scenemem.agents import weights
from scenemem.data.store import SceneFile
from scenemem.integrations import mazes, recorder
from scenemem.sim import rooms


class Replayed(gymnasium.Env):
    """A walk through rooms, by a camera that is not square and has depth."""

    action_space = spaces.Discrete(1)
    observation_space = spaces.Dict(
        screen=spaces.Box(0, 255, (48, 80, 3), np.uint8),
        pose=spaces.Box(-np.inf, np.inf, (4, 4), np.float64),
        range=spaces.Box(0, np.inf, (48, 80)),
    )

    def __init__(self):
        self.walk = rooms.walk(np.random.default_rng(0), 6, size=(48, 80))
        self.mask = np.arange(48)[:, None] < np.full(80, 40)
        self.options = {"image": "screen", "depth": "range", "mask": self.mask}
        self.options["intrinsics"] = self.walk.intrinsics[0]

    def reset(self, *, seed=None, options=None):
        self.frame = -1
        return self.step(0)[0], {}

    def step(self, action):
        frame = self.frame = self.frame + 1
        parts = self.walk.images[frame], self.walk.poses[frame], self.walk.depth[frame]
        return dict(zip(("screen", "pose", "range"), parts, strict=True)), 0, frame == 5, False, {}


def test_the_recorder_stores_each_episode_as_it_was_played(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "_PART_VIEWS", 4)
    env, asked = Foreign(max_episode_steps=9), []

    def turn(observation):
        asked.append(observation.shape)
        return 1

    assert scenemem.record(env, tmp_path / "a.h5", 25, pose=where, policy=turn, seed=4) == 3
    file, plain = SceneFile(tmp_path / "a.h5"), gymnasium.make(TASK)
    assert file.view_counts.tolist() == [10, 10, 5]
    assert asked == [(64, 64, 3)] * 22
    played = [plain.reset(seed=4)[0]] + [plain.step(1)[0] for _ in range(9)]
    np.testing.assert_array_equal(file.read(0).images, [each["image"] for each in played])
    np.testing.assert_allclose(file.read(0).poses[:, :2, 3], [each["pose"][:2] for each in played])


def test_the_recorder_takes_an_agent(tmp_path):
    agent = weights.load("collector")
    scenemem.record(gymnasium.make(TASK), tmp_path / "a.h5", 20, policy=agent.policy, seed=3)
    play = mazes.start(agent, 1, seed=3, epsilon=0)
    images = [play.step().observation["image"][0] for _ in range(19)]
    np.testing.assert_array_equal(SceneFile(tmp_path / "a.h5").read(0).images[1:], images)


def test_the_recorder_keeps_depth_intrinsics_and_a_mask(tmp_path):
    env = Replayed()
    scenemem.record(env, tmp_path / "a.h5", 6, policy=lambda _: 0, **env.options)
    (stored,) = SceneFile(tmp_path / "a.h5")
    for part in ("images", "poses", "depth", "intrinsics"):
        np.testing.assert_array_equal(getattr(stored, part), getattr(env.walk, part))
    np.testing.assert_array_equal(stored.mask, [env.mask] * 6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"depth": "depth"}, "no 'depth'.*pass depth="),
        ({"depth": lambda o, _: np.ones((48, 80), np.uint16)}, "depth / 1000"),
        ({"depth": np.ones((48, 80))}, "a key of the observation, or a function"),
        ({"intrinsics": (500, 500, 320, 240)}, "do not suit"),
        ({"mask": np.ones((80, 48), bool)}, "boolean mask of shape"),
    ],
)
def test_bad_depth_intrinsics_or_masks_are_refused_at_once(tmp_path, options, cause):
    env = Replayed()
    with pytest.raises(ValueError, match=cause):
        scenemem.record(env, tmp_path / "a.h5", 6, **env.options | options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("vector", [False, True])
def test_the_wrapper_gives_smn_any_all_that_the_sensors_read(model, vector):
    env, ready = Replayed(), scenemem.load("smn-any")
    inner = SyncVectorEnv([Replayed] * 2) if vector else env
    with pytest.raises(ValueError, match="smn-any"):
        scenemem.SceneMemoryWrapper(inner, model, **env.options)
    wrapped = scenemem.SceneMemoryWrapper(inner, ready, views=50, **env.options)
    wrapped.reset(seed=0)
    seen = [wrapped.step([0, 0] if vector else 0)[0] for _ in range(5)][-1]
    assert seen in wrapped.observation_space
    walk, memory = env.walk, ready.new_memory(views=50)
    memory.write(walk.images, walk.poses, walk.intrinsics, walk.depth, env.mask)
    assert memory.read(walk.poses[-1]).any()
    np.testing.assert_allclose(
        seen["memory"][1] if vector else seen["memory"], memory.read(walk.poses[-1]), atol=1e-4
    )
    theirs = wrapped.memory[1] if vector else wrapped.memory
    np.testing.assert_array_equal(theirs.render(walk.poses[2]), memory.render(walk.poses[2]))


def test_what_the_model_does_not_take_is_refused_when_wrapping(model):
    with pytest.raises(ValueError, match="takes no intrinsics"):
        scenemem.SceneMemoryWrapper(gymnasium.make(TASK), model, intrinsics=(38, 38, 32, 32))
