import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from hypothesis import given
from hypothesis import strategies as st

from scenemem.sim import body, layouts
from scenemem.sim.body import Action
from scenemem.sim.tasks import IDS

TASK = "scenemem/Collect-v0"


@pytest.mark.parametrize("task", [IDS[name] for name in IDS if name != "map-goal"])
@pytest.mark.parametrize("extras", [False, True])
def test_gymnasiums_checker_passes(task, extras):
    env = gymnasium.make(task, render_mode="rgb_array", continuous=extras, with_map=extras)
    check_env(env.unwrapped)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(("task", "options"), [(TASK, {"balls": 1}), (IDS["point-goal"], {})])
def test_the_native_vector_equals_gymnasiums_own_over_single_environments(task, options, mode):
    options = options | {"size": 5, "max_episode_steps": 25}
    native = gymnasium.make_vec(task, 4, autoreset_mode=mode, **options)
    reference = gymnasium.make_vec(task, 4, "sync", {"autoreset_mode": mode}, **options)
    assert type(native) is not type(reference)
    np.testing.assert_equal(native.reset(seed=7), reference.reset(seed=7))
    endings = np.zeros(2, int)
    for actions in np.random.default_rng(0).choice([0, 0, 0, 1, 2, 3, 4], (300, 4)):
        result = native.step(actions)
        np.testing.assert_equal(*(_plain(each) for each in (result, reference.step(actions))))
        assert result[0] in native.observation_space
        endings += np.sum(result[2:4], axis=1)
        if mode == AutoresetMode.DISABLED and (ended := result[2] | result[3]).any():
            np.testing.assert_equal(
                *(envs.reset(options={"reset_mask": ended}) for envs in (native, reference))
            )
    assert endings.min() > 0


def _plain(result):
    *rest, info = result
    return *rest, info | {"final_obs": list(info.get("final_obs", []))}


def moved(pose, action):
    poses = np.array([pose], float)
    body.move(layouts.empty_room(9)[None], poses, body.CONTROLS[[action]])
    return poses[0]


def test_steps_turns_and_sliding_by_hand():
    turn, slant = np.radians(20), np.pi / 4
    assert moved((4, 4, 0), Action.FORWARD) == pytest.approx((4.2, 4, 0))
    assert moved((4, 4, 0), Action.LEFT) == pytest.approx((4, 4, turn))
    expected = 4 + 0.2 * np.cos(turn), 4 - 0.2 * np.sin(turn), -turn
    assert moved((4, 4, 0), Action.FORWARD_RIGHT) == pytest.approx(expected)
    expected = 7.85, 3.95 + 0.2 * np.sin(slant), slant
    assert moved((7.85, 3.95, slant), Action.FORWARD) == pytest.approx(expected)


@given(st.integers(0, 10**6))
def test_the_body_never_enters_a_wall(seed):
    rng = np.random.default_rng(seed)
    layout, poses = layouts.maze(rng, 11)[0], np.array([[1.5, 1.5, rng.normal()]])
    walls = np.argwhere(layout != layouts.FREE)[:, ::-1]
    for action in rng.choice([0, 0, 3, 4], (300, 1)):
        body.move(layout[None], poses, body.CONTROLS[action])
        gaps = poses[0, :2] - poses[0, :2].clip(walls, walls + 1)
        assert np.hypot(*gaps.T).min() >= body.RADIUS - 1e-9


def test_balls_lie_apart_and_are_taken_once_within_reach():
    env = gymnasium.make(TASK).unwrapped
    env.reset(seed=0)
    balls = env.worlds.scenes.objects["position"][0].copy()
    assert np.sort(np.linalg.norm(balls[:, None] - balls, axis=-1))[:, 1].min() >= 1
    # Keep one ball, so that no other can be within reach.
    env.worlds.scenes.objects["radius"][0, 1:] = 0
    inward = (8.5 - balls[0]) / np.linalg.norm(8.5 - balls[0])
    for distance, expected in ((0.501, (0, False)), (0.499, (1, True)), (0.499, (0, True))):
        env.worlds.poses[0, :2] = balls[0] + distance * inward
        assert env.step(Action.LEFT)[1:3] == expected


@pytest.mark.parametrize("action", [-1, 5, 0.5])
def test_a_bad_action_is_refused(action):
    env = gymnasium.make(TASK).unwrapped
    env.reset(seed=0)
    with pytest.raises(ValueError, match="from 0 to 4"):
        env.step(action)


def test_continuous_actions_span_the_discrete_ones():
    envs = [gymnasium.make(TASK, continuous=continuous) for continuous in (False, True)]
    for env in envs:
        env.reset(seed=0)
    for action, controls in enumerate([(1, 0), (-1, 1), (-1, -1), (1, 1), (1, -1)]):
        np.testing.assert_equal(envs[0].step(action), envs[1].step(np.float32(controls)))
