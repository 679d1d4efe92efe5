import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv

import scenemem
from scenemem.agents.sb3 import AsVecEnv, SceneFeatures

TASK = "scenemem/PointGoal-v0"


def ppo(env, **options):
    features = {"features_extractor_class": SceneFeatures, "features_extractor_kwargs": options}
    return PPO("MultiInputPolicy", env, n_steps=8, batch_size=8, policy_kwargs=features, seed=0)


def renamed(env):
    space = dict(env.observation_space)
    space["screen"] = space.pop("image")
    return gymnasium.wrappers.TransformObservation(
        env, lambda seen: {"screen": seen.pop("image")} | seen, spaces.Dict(space)
    )


@pytest.mark.parametrize("task", [TASK, "scenemem/ObjectGoal-v0"])
def test_the_features_depend_on_every_key_that_is_not_ignored(model, task):
    inner = renamed(gymnasium.make(task, with_map=True))
    env = scenemem.SceneMemoryWrapper(inner, model, image="screen", key="code")
    (seen, _), (other, _) = env.reset(seed=0), env.reset(seed=1)
    assert sorted(seen) == ["code", "goal", "map", "pose", "screen"]
    for ignore in ((), ("pose",)):
        policy = ppo(env, ignore=ignore).policy
        assert None not in (policy.features_extractor.sight, policy.features_extractor.attention)
        plain = policy.extract_features(policy.obs_to_tensor(seen)[0])
        for key in seen:
            changed = policy.extract_features(policy.obs_to_tensor(seen | {key: other[key]})[0])
            assert torch.equal(changed, plain) == (key in ignore)
    with pytest.raises(ValueError, match="has no \\['gaol'\\]"):
        ppo(env, others=("gaol",))


def test_a_policy_saved_without_the_remaining_keys_acts_as_it_did_and_names_them(model, tmp_path):
    env = scenemem.SceneMemoryWrapper(gymnasium.make(TASK), model)
    old = ppo(env, others=("goal",), ignore=("pose",)).learn(8)
    del old.policy_kwargs["features_extractor_kwargs"]["ignore"]
    old.save(tmp_path / "old")
    with pytest.warns(UserWarning, match="trained without pose"):
        loaded = PPO.load(tmp_path / "old", env)
    seen = old.policy.obs_to_tensor(env.reset(seed=0)[0])[0]
    assert loaded.policy.predict_values(seen) == old.policy.predict_values(seen)
    assert loaded.learn(8).policy.predict_values(seen) != old.policy.predict_values(seen)


class Echo(gymnasium.Wrapper):
    """Its info tells the options of its last reset."""

    level = 0

    def reset(self, *, seed=None, options=None):
        observation, info = self.env.reset(seed=seed)
        return observation, info | (options or {})

    def times_level(self, number):
        return number * self.level


def test_options_attributes_and_methods_reach_each_world_as_in_stable_baselines_own(model):
    def make():
        return Echo(gymnasium.make(TASK, render_mode="rgb_array", max_episode_steps=2))

    vector = SyncVectorEnv([make] * 3, autoreset_mode=AutoresetMode.SAME_STEP)
    both = (
        AsVecEnv(scenemem.SceneMemoryWrapper(vector, model)),
        DummyVecEnv([lambda: scenemem.SceneMemoryWrapper(make(), model)] * 3),
    )
    results = []
    for envs in both:
        seen = []
        for options in ({"a": 1}, [{"a": 1}, {}, {"b": 2}], None):
            envs.seed(3)
            envs.set_options(options)
            seen += [envs.reset()["image"], [sorted(info) for info in envs.reset_infos]]
        infos = [envs.step(np.ones(3, int))[3] for _ in range(2)][-1]
        seen += [sorted(infos[0]), np.round([each["entropy_gain"] for each in envs.reset_infos], 1)]
        envs.set_attr("level", 4, indices=[1])
        seen += [envs.get_attr("level"), envs.render(), envs.env_is_wrapped(Echo, [0])]
        seen += [envs.env_method("times_level", 2, indices=[0, 2]), envs.has_attr("nothing")]
        assert envs.get_attr("observation_space", 0) == [envs.observation_space]
        results.append([*seen, round(envs.get_attr("memory")[2].entropy())])
    np.testing.assert_equal(*results)
    assert both[0].env_method("times_level", 2) == [0, 8, 0]


def test_worlds_that_share_a_simulator_share_its_attributes(model):
    vector = gymnasium.make_vec(TASK, 2, autoreset_mode="SameStep", render_mode="rgb_array")
    envs = AsVecEnv(scenemem.SceneMemoryWrapper(vector, model))
    np.testing.assert_array_equal(envs.reset()["image"], envs.get_images())
    assert envs.render().shape == (128, 64, 3)
    assert envs.get_attr("worlds") == [vector.worlds] * 2
    with pytest.raises(ValueError, match="for all of them"):
        envs.set_attr("level", 1, indices=0)


def test_as_vec_env_equals_stable_baselines_own(model):
    task, options = "scenemem/PointGoal-v0", {"size": 5, "max_episode_steps": 8}
    vector = gymnasium.make_vec(task, 3, autoreset_mode=AutoresetMode.SAME_STEP, **options)
    ours = AsVecEnv(scenemem.SceneMemoryWrapper(vector, model))
    theirs = DummyVecEnv(
        [lambda: scenemem.SceneMemoryWrapper(gymnasium.make(task, **options), model)] * 3
    )
    for envs in (ours, theirs):
        envs.seed(5)
        envs.reset()
    limits = set()
    for actions in np.random.default_rng(0).choice([0, 3, 4], (40, 3)):
        (seen, *rest, infos), (wanted, *others, expected) = ours.step(actions), theirs.step(actions)
        np.testing.assert_allclose(seen["memory"], wanted["memory"], atol=1e-4)
        np.testing.assert_allclose(rest, others, atol=1e-6)
        for info, true, done in zip(infos, expected, rest[1], strict=True):
            assert (info["TimeLimit.truncated"], info["spl"]) == (
                true["TimeLimit.truncated"],
                true["spl"],
            )
            if done:
                limits.add(info["TimeLimit.truncated"])
                last = (each["terminal_observation"]["memory"] for each in (info, true))
                np.testing.assert_allclose(*last, atol=1e-4)
    assert limits == {False, True}
