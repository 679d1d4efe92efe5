import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import scenemem
from scenemem.agents.explorer import Explorer
from scenemem.data.store import SceneFile
from scenemem.models import weights
from scenemem.sim import renderer

TASK = "scenemem/Collect-v0"
SMALL = {"size": 5, "balls": 1, "max_episode_steps": 9}


class Foreign(gymnasium.Wrapper):
    """Like many simulators: the observation is an image in a reused array; info has the pose."""

    def __init__(self, **options):
        super().__init__(gymnasium.make(TASK, **options))
        self.observation_space = self.env.observation_space["image"]
        self.screen = np.zeros((64, 64, 3), np.uint8)

    def reset(self, **options):
        observation, _ = self.env.reset(**options)
        self.screen[:] = observation["image"]
        return self.screen, {"where": observation["pose"]}

    def step(self, action):
        observation, *outcome, _ = self.env.step(action)
        self.screen[:] = observation["image"]
        return self.screen, *outcome, {"where": observation["pose"]}


def where(observation, info):
    return info["where"]


def test_the_wrapper_gives_what_a_memory_written_by_hand_does(model):
    plain = gymnasium.make(TASK, **SMALL)
    env = scenemem.SceneMemoryWrapper(gymnasium.make(TASK, **SMALL), model, curiosity=0.001)
    for seed in (0, 1):
        memory, (seen, _), (wrapped, info) = (
            model.new_memory(),
            plain.reset(seed=seed),
            env.reset(seed=seed),
        )
        for action in (1, 1, 2):
            assert info["entropy_gain"] == pytest.approx(memory.write(seen["image"], seen["pose"]))
            np.testing.assert_array_equal(wrapped["memory"], memory.read(seen["pose"]))
            (seen, reward, *_), (wrapped, paid, *_, info) = plain.step(action), env.step(action)
            assert paid == pytest.approx(reward + 0.001 * info["entropy_gain"])
    with pytest.warns(UserWarning, match="infinity|unwrapped"):
        check_env(env, skip_render_check=True)


@pytest.mark.parametrize("mode", AutoresetMode)
def test_wrapping_a_vector_equals_a_vector_of_wrapped_environments(model, mode):
    options = {"pose": where, "curiosity": 0.002}

    def foreign():
        return gymnasium.wrappers.TransformObservation(Foreign(**SMALL), np.copy, None)

    ours = scenemem.SceneMemoryWrapper(
        SyncVectorEnv([foreign] * 3, autoreset_mode=mode), model, **options
    )
    reference = SyncVectorEnv(
        [lambda: scenemem.SceneMemoryWrapper(foreign(), model, **options)] * 3, autoreset_mode=mode
    )

    def same(a, b):
        (got, *rest, info), (wanted, *others, expected) = a, b
        assert got in ours.observation_space
        np.testing.assert_allclose(got["memory"], wanted["memory"], atol=1e-4)
        np.testing.assert_allclose(rest, others, atol=1e-4)
        np.testing.assert_allclose(info["entropy_gain"], expected["entropy_gain"], atol=0.01)
        for last, true in zip(
            info.get("final_obs", []), expected.get("final_obs", []), strict=True
        ):
            if true is not None:
                np.testing.assert_allclose(last["memory"], true["memory"], atol=1e-4)

    same(ours.reset(seed=3), reference.reset(seed=3))
    partial_endings = 0
    for actions in np.random.default_rng(0).choice([0, 3, 4], (30, 3)):
        result = ours.step(actions)
        same(result, reference.step(actions))
        ended = result[2] | result[3]
        partial_endings += 0 < ended.sum() < 3
        if mode == AutoresetMode.DISABLED and ended.any():
            same(*(envs.reset(options={"reset_mask": ended.copy()}) for envs in (ours, reference)))
    assert partial_endings


def reshaped(change, space):
    env = gymnasium.make(TASK)
    spaces_ = spaces.Dict(dict(env.observation_space) | {"image": space})
    return gymnasium.wrappers.TransformObservation(
        env, lambda o: o | {"image": change(o["image"])}, spaces_
    )


@pytest.mark.parametrize(
    ("make", "options", "advice"),
    [
        (Foreign, {}, "no 'pose'.*pass pose="),
        (lambda: SyncVectorEnv([Foreign]), {}, "no 'pose'.*pass pose="),
        (Foreign, {"pose": lambda o, info: info["where"][:2]}, "expected poses"),
        (
            lambda: gymnasium.make("CartPole-v1"),
            {"pose": lambda o, _: o[:3]},
            "float32.*pass image=",
        ),
        (lambda: gymnasium.make(TASK), {"image": "rgb"}, "its keys: image, pose"),
        (lambda: gymnasium.make(TASK), {"key": "pose"}, "pass key="),
        (
            lambda: reshaped(lambda x: x[:48], spaces.Box(0, 255, (48, 64, 3), np.uint8)),
            {},
            "takes \\(64, 64\\)",
        ),
        (
            lambda: reshaped(np.transpose, spaces.Box(0, 255, (3, 64, 64), np.uint8)),
            {},
            "pass image=",
        ),
    ],
)
def test_an_environment_that_cannot_work_is_refused_with_what_to_pass(model, make, options, advice):
    with pytest.raises(ValueError, match=advice):
        scenemem.SceneMemoryWrapper(make(), model, **options)


def test_the_recorder_stores_each_episode_as_it_was_played(tmp_path):
    env = Foreign(max_episode_steps=9)
    assert scenemem.record(env, tmp_path / "a.h5", 25, pose=where, policy=lambda _: 1, seed=4) == 3
    file, plain = SceneFile(tmp_path / "a.h5"), gymnasium.make(TASK)
    assert file.view_counts.tolist() == [10, 10, 5]
    played = [plain.reset(seed=4)[0]] + [plain.step(1)[0] for _ in range(9)]
    np.testing.assert_array_equal(file.read(0).images, [each["image"] for each in played])
    np.testing.assert_allclose(file.read(0).poses[:, :2, 3], [each["pose"][:2] for each in played])


@pytest.mark.parametrize("continuous", [False, True])
def test_the_explorer_goes_further_than_chance_and_stares_less(continuous):
    env, results = gymnasium.make(TASK, continuous=continuous).unwrapped, []
    env.action_space.seed(0)
    for seed in range(3):
        for policy in (Explorer(env.action_space, seed), lambda *_: env.action_space.sample()):
            (seen, _), poses = env.reset(seed=seed), []
            for _ in range(800):
                seen, *_ = env.step(policy(seen["image"], seen["pose"]))
                poses.append(seen["pose"])
            depths = renderer.true_depth(env.worlds.scenes, np.array(poses), size=16)[:, 7]
            tiles = np.unique(np.array(poses)[:, :2].astype(int), axis=0)
            results.append((len(tiles), np.mean(np.median(depths, 1) < 0.5)))
    (tiles, staring), (chance_tiles, chance_staring) = np.reshape(results, (3, 2, 2)).mean(0)
    assert tiles > 1.7 * chance_tiles
    assert staring < 0.7 * chance_staring


def test_the_modules_equal_the_memory_and_carry_gradients(model, scene):
    thawed = weights.load("smn-maze").requires_grad_(True)
    write, read, memory = scenemem.Write(thawed), scenemem.Read(thawed), thawed.new_memory()
    images = torch.tensor(scene.images[:3] / 255, requires_grad=True)
    plain = model.new_memory()
    for step in range(3):
        gain = write(memory, images[step], torch.tensor(scene.poses[step]))
        assert gain.item() == pytest.approx(
            plain.write(scene.images[step], scene.poses[step]), 1e-3
        )
        if step == 0:
            memory.detach()
    code = read(memory, scene.poses[1])
    np.testing.assert_allclose(code.detach(), plain.read(scene.poses[1]), atol=1e-4)
    code.square().sum().backward()
    assert images.grad[0].abs().max() == 0 < images.grad[1].abs().max()
    assert thawed.encoder.stem.weight.grad.abs().max() > 0
    patches = scenemem.Encode(model)(torch.tensor(scene.images[:2]))
    means = scene.images[:2].reshape(2, 16, 4, 16, 4, 3).mean((2, 4))
    np.testing.assert_allclose(patches[..., :3], means * 4 / 255 - 2, atol=1e-5)
    with pytest.raises(ValueError, match="from 0 to 1"):
        write(memory, 255 * images[0], scene.poses[0])
