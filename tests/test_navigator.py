"""The navigator in small mazes, judged by their true state."""

import shlex

import gymnasium
import numpy as np
import pytest

import scenemem
from scenemem import geometry
from scenemem.cli.main import main
from scenemem.integrations import mazes
from scenemem.sim import layouts, renderer
from scenemem.sim.tasks import IDS
from scenemem.sim.wrappers import make_task
from scenemem.viz.tours import open_tour


@pytest.fixture(scope="module")
def maze_model():
    return scenemem.load("smn-maze")


def room(start=(1.5, 3.5, 0.0), **options):
    """An empty room from 1 to 6 each way, whose task's own goal is out of the way."""
    env = gymnasium.make(IDS["collect"], size=7, balls=1, **options)
    env.reset(seed=0)
    worlds = env.unwrapped.worlds
    worlds.scenes.layouts[0], worlds.poses[0] = layouts.empty_room(7), start
    worlds.scenes.objects["position"] = -9
    return env, worlds


def drive(env, navigator, steps, until=("arrived", "out of reach"), pose=lambda p: p, **goal):
    """The places that the body has been in."""
    worlds, path = env.unwrapped.worlds, []
    for _ in range(steps):
        path.append(worlds.poses[0, :2].copy())
        seen = worlds.observe()
        action = navigator(seen["image"][0], pose(worlds.poses[0].copy()), **goal)
        if navigator.status in until:
            break
        assert action in env.action_space
        env.step(action)
    return np.array(path)


@pytest.mark.parametrize("continuous", [False, True])
def test_points_are_reached_by_short_ways_in_a_batch(maze_model, continuous):
    player = mazes.Navigating(maze_model)
    scores = mazes.evaluate_agent(player, 5, task="point-goal", size=7, continuous=continuous)
    assert (scores["success"], scores["epsilon"]) == (1, 0)
    assert scores["spl"] > 0.7


@pytest.mark.parametrize(
    ("task", "options", "best"),
    [
        ("collect", {"balls": 3}, 3),
        ("object-goal", {"objects": 2, "goals": 2}, 2),
        ("image-goal", {"tour": 70}, 1),
    ],
)
def test_things_and_pictures_are_found(maze_model, task, options, best):
    player = mazes.Navigating(maze_model)
    played = mazes.play_episodes(player, 1, task=task, size=7, max_episode_steps=170, **options)
    assert next(played).scores["return"] == best


def test_a_glass_wall_is_found_by_touch_and_walked_around(maze_model):
    env, worlds = room()
    clear, observe = worlds.scenes.layouts[0].copy(), worlds.observe
    worlds.scenes.layouts[0, 2:5, 3] = 1
    seen = worlds.scenes._replace(layouts=clear[None])
    worlds.observe = lambda: observe() | {"image": renderer.render(seen, worlds.poses)}
    navigator = scenemem.Navigator(maze_model, env.action_space, point=(5.5, 3.5), views=0)
    path = drive(env, navigator, 200)
    assert navigator.status == "arrived"
    assert np.hypot(*(path[-1] - (5.5, 3.5))) < 0.3
    assert navigator.memory.occupancy([3.5, 3.5]) < 0.5


@pytest.mark.parametrize("point", [(5.5, 5.5), (1e6, 2.0)])
def test_a_point_behind_walls_is_out_of_reach_and_the_next_is_not(maze_model, point):
    env, worlds = room((1.5, 1.5, 0.0))
    worlds.scenes.layouts[0, 3:], worlds.scenes.layouts[0, :, 3:] = 1, 1
    navigator = scenemem.Navigator(maze_model, env.action_space, views=0)
    drive(env, navigator, 300, point=point)
    assert navigator.status == "out of reach"
    path = drive(env, navigator, 60, point=(1.6, 1.6))
    assert navigator.status == "arrived"
    assert np.hypot(*(path[-1] - 1.6)) < 0.3


def test_a_tour_ends_and_its_memory_spares_the_next_robot_a_dead_end(maze_model):
    def maze(start):
        env, worlds = room(start)
        worlds.scenes.layouts[0, 3, 2:6] = 1
        return env

    env = maze((1.5, 3.5, 0.0))
    guide = scenemem.Navigator(maze_model, env.action_space, views=0)
    drive(env, guide, 300)
    assert guide.status == "arrived"
    assert guide.memory.seen(np.argwhere(env.unwrapped.worlds.scenes.layouts[0].T == 0) + 0.5).all()
    env = maze((4.5, 2.2, 0.0))
    follower = scenemem.Navigator(maze_model, env.action_space, memory=guide.memory, views=0)
    path = drive(env, follower, 90, point=(5.0, 4.6))
    assert follower.status == "arrived"
    assert np.hypot(*np.diff(path, axis=0).T).sum() < 10.5  # The shortest way is 7.5.


def test_smn_any_takes_any_unit_and_any_axis_up():
    env, _ = room()
    turn = geometry.upright((0, -1, 0)).T

    def pose(ground):
        return turn @ geometry.ground_to_matrix(ground * (100, 100, 1), 50.0)

    navigator = scenemem.Navigator("smn-any", env.action_space, within=30, every=2)
    drive(env, navigator, 4, pose=pose)
    assert navigator.status == "exploring"  # Although it has no scale yet, and so no map.
    path = drive(env, navigator, 80, pose=pose, point=(450, 480))
    assert navigator.status == "arrived"
    assert np.hypot(*(path[-1] - (4.5, 4.8))) < 0.35


def test_the_image_goal_comes_after_the_tour_and_shows_the_view_from_its_place():
    envs = make_task("image-goal", 6, tour=3)
    observation, _ = envs.reset(seed=0)
    for _ in range(3):
        assert not observation["picture"].any()
        observation, reward, *_ = envs.step(np.zeros(6, int))
        assert not reward.any()
    worlds = envs.unwrapped.worlds
    for world, picture in enumerate(observation["picture"]):
        (place,), _ = worlds.targets(world)
        assert np.hypot(*(place - worlds.poses[world, :2])) >= 2
        poses = np.column_stack([np.tile(place, (360, 1)), np.radians(np.arange(360))])
        views = renderer.render(worlds.scenes, poses, np.full(360, world))
        errors = np.abs(views[:, ::4].astype(int) - picture[::4]).mean((1, 2, 3))
        assert errors.min() < 0.4 * np.median(errors)
    worlds.poses[0, :2] = worlds.targets(0)[0][0]
    assert envs.step(np.ones(6, int))[1].tolist() == [1, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"point": (1, 2, 3, 4)}, "x and y"),
        ({"point": (1, np.inf)}, "NaN, or more than"),
        ({"thing": np.ones((8, 8, 3))}, "uint8 RGB"),
        ({"point": (1, 2), "picture": np.ones((64, 64, 3), np.uint8)}, "one goal"),
        ({"picture": np.ones((32, 32, 3), np.uint8)}, "images of shape"),
        ({"pose": (1, np.nan, 0)}, "NaN"),
        ({"pose": np.zeros((2, 3))}, "one pose"),
        ({"image": np.zeros((64, 64), np.uint8)}, "uint8 RGB"),
    ],
)
def test_bad_input_is_refused_and_loses_nothing(maze_model, given, cause):
    env = gymnasium.make(IDS["collect"])
    navigator, (seen, _) = scenemem.Navigator(maze_model, env.action_space), env.reset(seed=0)
    navigator(**seen)
    entropy = navigator.memory.entropy()
    with pytest.raises(ValueError, match=cause):
        navigator(**seen | given)
    assert navigator.memory.entropy() == entropy < 0
    assert navigator(**seen) in env.action_space


def test_the_commands_the_viewer_and_the_recorder_take_it(capsys, tmp_path):
    main(shlex.split("evaluate-agent navigator --task point-goal --episodes 2 --size 5 --drift"))
    assert "success     1.00" in capsys.readouterr().out
    tour = open_tour("navigator", None)[1]
    start, moments = tour.start(0), [tour.advance() for _ in range(30)]
    assert np.linalg.norm(moments[-1].pose[:2, 3] - start.pose[:2, 3]) > 0.5
    assert scenemem.record(gymnasium.make(IDS["collect"]), tmp_path / "a.h5", 12) == 1
