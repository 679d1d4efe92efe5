import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import scenemem
from scenemem.models import weights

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
            "64, 64.*pass image=",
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


def test_the_memory_is_cleared_when_an_inner_wrapper_resets(model):
    inner = gymnasium.wrappers.Autoreset(gymnasium.make(TASK, max_episode_steps=5))
    env = scenemem.SceneMemoryWrapper(inner, model, curiosity=1.0)
    env.reset(seed=0)
    seen, reward, *_ = [env.step(1) for _ in range(6)][-1]
    assert env.memory.entropy() == pytest.approx(
        -model.new_memory().write(seen["image"], seen["pose"])
    )
    assert reward == 0


def test_stepping_on_past_a_time_limit_keeps_the_memory(model):
    envs = [
        scenemem.SceneMemoryWrapper(gymnasium.make(TASK, max_episode_steps=limit), model)
        for limit in (2, 100)
    ]
    for env in envs:
        env.reset(seed=0)
        for _ in range(5):
            env.step(1)
    assert envs[0].memory.entropy() == envs[1].memory.entropy()


@pytest.mark.parametrize("part", ["pose", "image"])
def test_a_function_that_asks_the_simulator_never_mixes_two_episodes(model, part):
    def play(**options):
        envs = gymnasium.make_vec(TASK, 2, max_episode_steps=3, autoreset_mode="SameStep")
        asks = {name: lambda *_: envs.worlds.observe()[part] for name in options}
        wrapped = scenemem.SceneMemoryWrapper(envs, model, **asks)
        wrapped.reset(seed=0)
        return [wrapped.step(np.ones(2, int)) for _ in range(3)]

    with pytest.warns(UserWarning, match=f"the {part} function"):
        _, (before, *_), (seen, *_, info) = play(**{part: True})
    assert info["final_info"]["entropy_gain"].tolist() == [0, 0]
    np.testing.assert_array_equal(info["final_obs"][1]["memory"], before["memory"][1])
    np.testing.assert_array_equal(seen["memory"], play()[-1][0]["memory"])


def test_a_vector_reset_takes_a_list_of_seeds_and_an_empty_mask(model):
    envs = scenemem.SceneMemoryWrapper(gymnasium.make_vec(TASK, 2), model)
    seen, _ = envs.reset(seed=[9, 4], options={"reset_mask": np.array([True, False])})
    for world, seed in enumerate([9, 4]):
        alone, _ = scenemem.SceneMemoryWrapper(gymnasium.make(TASK), model).reset(seed=seed)
        np.testing.assert_allclose(seen["memory"][world], alone["memory"], atol=1e-5)
    np.testing.assert_equal(envs.reset(options={"reset_mask": np.zeros(2, bool)})[0], seen)
    for bad, cause in (({"seed": [1]}, "each of 2"), ({"options": {"reset_mask": [0, 1]}}, "mask")):
        with pytest.raises(ValueError, match=cause):
            envs.reset(**bad)


def test_a_spec_makes_the_same_environment_again_also_through_json(model):
    env = scenemem.SceneMemoryWrapper(gymnasium.make(TASK), model, fade=0.5, key="code")
    asking = scenemem.SceneMemoryWrapper(gymnasium.make(TASK), model, pose=lambda o, _: o["pose"])
    assert "<function" in asking.spec.to_json()
    for first, spec in ((env, EnvSpec.from_json(env.spec.to_json())), (asking, asking.spec)):
        np.testing.assert_equal(gymnasium.make(spec).reset(seed=1), first.reset(seed=1))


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
