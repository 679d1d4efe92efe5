"""A memory as an environment, against the maze that it remembers and against drawn plans."""

import json
import math

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import scenemem
from scenemem.integrations import environments
from scenemem.integrations.memory_env.ground import Ground
from scenemem.memory.plan import FloorPlan
from scenemem.sim import body, layouts, renderer
from scenemem.sim.paths import ShortestPaths
from scenemem.sim.tasks import IDS

TASK = IDS["point-goal"]


@pytest.fixture(scope="module")
def room():
    """A real room, 3 units square, and its views on a loop."""
    worlds = gymnasium.make(TASK, size=5, maze=1).unwrapped.worlds
    angles = np.linspace(0, 2 * math.tau, 36, endpoint=False)
    radii = np.linspace(0.4, 0.9, 36)
    poses = np.column_stack(
        [2.5 + radii * np.cos(angles), 2.5 + radii * np.sin(angles), angles + 2]
    )
    return worlds.scenes, renderer.render(worlds.scenes, poses, np.zeros(36, int)), poses


@pytest.fixture(scope="module")
def memory(model, room):
    memory = model.new_memory()
    memory.write(*room[1:])
    return memory


def error(first, second):
    return np.sqrt(np.mean((first.astype(float) - second) ** 2))


def plan_of(layout):
    return FloorPlan(np.kron(layout != layouts.FREE, np.ones((4, 4))), np.zeros(2), 0.25)


@pytest.mark.filterwarnings("ignore:.*not having a spec")
@pytest.mark.parametrize("continuous", [False, True])
def test_it_keeps_gymnasiums_contract_with_the_spaces_of_point_goal(memory, continuous):
    env = scenemem.MemoryEnv(memory, continuous=continuous, lattice=1)
    check_env(env)
    real = gymnasium.make(TASK, continuous=continuous)
    assert env.action_space == real.action_space
    for key, space in real.observation_space.items():
        ours = env.observation_space[key]
        assert (ours.shape, ours.dtype) == (space.shape, space.dtype)


def test_a_world_of_the_vector_equals_a_single_environment_across_resets(memory):
    envs = scenemem.MemoryVectorEnv(memory, 2, max_episode_steps=2, lattice=1)
    env = scenemem.MemoryEnv(memory, max_episode_steps=2, lattice=1)
    envs.reset(seed=4)
    env.reset(seed=5)
    for step in range(4):
        many, *outcomes, _ = envs.step(np.array([1, 3]))
        one, *outcome, _ = (env.reset()[0], 0, False, False, {}) if step == 2 else env.step(3)
        assert [each[1] for each in outcomes] == outcome
        assert outcome[2] == (step == 1)
        assert all(np.array_equal(many[key][1], one[key]) for key in one)


def test_a_panorama_shows_what_the_memory_renders_and_the_real_room_shows(memory, room):
    quick, exact = (scenemem.MemoryVectorEnv(memory, 4, variation=0, cache=n) for n in (64, 0))
    poses = np.array([[2.4, 2.7, yaw] for yaw in (-3.0, -0.4, 1.1, 2.0)])
    quick.worlds.poses = exact.worlds.poses = poses
    images, real = quick.worlds.images(), renderer.render(room[0], poses, np.zeros(4, int))
    np.testing.assert_array_equal(exact.worlds.images(), memory.render(poses))
    assert error(images, real) < 2 * error(memory.render(poses), real)
    for turned in (0.06, -0.06):
        off = renderer.render(room[0], poses + np.array([0, 0, turned]), np.zeros(4, int))
        assert error(images, real) < 0.9 * error(images, off)


def test_variation_changes_the_images_and_not_the_motion(memory):
    plain, varied = (scenemem.MemoryEnv(memory, variation=n) for n in (0, 1))
    views = []
    for env in (plain, varied):
        env.reset(seed=0)
        views.append([env.step(action)[0] for action in (1, 2, 1)])
    assert all(np.array_equal(a["pose"], b["pose"]) for a, b in zip(*views, strict=True))
    assert error(views[0][0]["image"], views[0][2]["image"]) < 0.1
    assert 1 < error(views[1][0]["image"], views[1][2]["image"]) < 50


def test_starts_and_goals_lie_on_the_real_floor_and_arriving_pays_once(memory, room):
    worlds, layout = scenemem.MemoryVectorEnv(memory, 40).worlds, room[0].layouts[0]
    worlds.reset(range(40), [np.random.default_rng(seed) for seed in range(40)])
    places = np.concatenate([worlds.poses[:, :2], worlds.goals])
    assert layouts.is_clear(layout, places, 0.01).all()
    assert np.ptp(places, axis=0).min() > 2
    gaps, returns = np.hypot(*(worlds.goals - worlds.poses[:, :2]).T), np.zeros(40)
    assert gaps.min() >= 0.999
    worlds.poses[:, 2] = np.arctan2(*(worlds.goals - worlds.poses[:, :2]).T[::-1])
    for _ in range(20):
        rewards, done = worlds.step((worlds.scores()["success"]).astype(int))  # Then it only turns.
        returns += rewards
    assert done.all()
    np.testing.assert_allclose(returns, 1 + 0.1 * (gaps - 0.3), atol=0.035)


def test_the_body_moves_and_measures_ways_as_in_the_true_maze():
    rng = np.random.default_rng(0)
    layout, _ = layouts.maze(rng, 11)
    ground = Ground(plan_of(layout), body.RADIUS)
    poses = np.column_stack([rng.choice(ground.places, 300), rng.uniform(-3, 3, 300)])
    misses, blocked = [], 0
    for _ in range(20):
        shifts = body.STEP * np.column_stack([np.cos(poses[:, 2]), np.sin(poses[:, 2])])
        ours, free = ground.moved(poses[:, :2], shifts), poses[:, :2] + shifts
        body.move(np.stack([layout] * 300), poses, np.tile([1.0, 0], (300, 1)))
        misses.append(np.hypot(*(ours - poses[:, :2]).T))
        blocked += (np.hypot(*(free - poses[:, :2]).T) > 0.05).sum()
    assert blocked > 2000
    assert np.mean(misses) < 0.005
    assert np.max(misses) < 0.15
    true, _ = ShortestPaths(layout).find(ground.places[0], poses[:, :2])
    ways = ground.way_from(poses[:, :2], np.tile(ground.ways_to(0), (300, 1)))
    np.testing.assert_allclose(ways, 1.06 * true, rtol=0.06, atol=0.15)


@pytest.mark.parametrize("barrier", [1, np.nan])
def test_no_stride_crosses_a_thin_wall_or_unseen_ground(barrier):
    occupancy = np.zeros((10, 30))
    occupancy[:, 18] = barrier
    ground = Ground(FloorPlan(occupancy, np.array([1e7, 0]), 2.0), radius=1.5)
    assert 30 < ground.places[:, 0].max() - 1e7 < 36  # Only the larger side.
    end = ground.moved(ground.places, np.tile([100.0, 0], (len(ground.places), 1)))
    np.testing.assert_allclose(end[:, 0] - 1e7, 36 - 1.5, atol=0.01)


def test_smn_any_gives_an_environment_in_its_own_units():
    scenes = gymnasium.make(TASK, maze=5000).unwrapped.worlds.scenes
    angles = np.linspace(0, math.tau, 40)
    poses = np.column_stack([7.5 + 0.7 * np.cos(angles), 6.5 + 0.7 * np.sin(angles), angles + 2])
    images = renderer.render(scenes, poses, np.zeros(40, int))
    memory = scenemem.load("smn-any").new_memory()
    matrices = scenemem.geometry.ground_to_matrix(poses * (100, 100, 1), 50)
    memory.write(images, scenemem.geometry.upright((0, 1, 0)).T @ matrices, (38, 38, 32, 32))
    env = scenemem.MemoryEnv(memory, variation=0, size=(32, 32))
    env.reset(seed=0)
    assert 4 < env.worlds.stride < 40
    x, y = np.median(env.worlds.ground.places, axis=0)
    assert (x, y) == pytest.approx((750, 650), abs=100)
    env.worlds.poses[0] = np.round(np.array([x, y, 0]) / env.worlds.lattice) * env.worlds.lattice
    asked = env.worlds.poses[:, :2]
    (standing,) = env.worlds.ground.moved(asked, 0 * asked)
    direct = memory.render([*standing, 0], size=(32, 32))
    assert error(env.worlds.images()[0, :, 10:22], direct[:, 10:22]) < 1
    lens, size = memory.model.usual_camera(memory.state, 0)
    assert (*lens * 64, *size) == pytest.approx((38, 38, 32, 32, 64, 64))


def test_what_cannot_be_played_in_is_refused(model, memory):
    for unfit, options, cause in (
        (model.new_memory(), {}, "empty"),
        (model.new_memory(2), {}, "one scene"),
        (memory, {"stride": 0}, "stride must be above 0"),
        (memory, {"radius": 3}, "no ground"),
        (memory, {"reach": 3}, "too little"),
        (memory, {"stride": 1e-4}, "too wide"),
        (memory, {"size": (32, 32)}, "smn-any takes any shape"),
    ):
        with pytest.raises(ValueError, match=cause):
            scenemem.MemoryEnv(unfit, **options)


def test_a_fixed_maze_is_that_seeds_own_with_new_starts_and_goals():
    fixed, drawn = gymnasium.make(TASK, maze=3), gymnasium.make(TASK)
    drawn.reset(seed=3)
    first, second = (fixed.reset(seed=seed)[0] for seed in (0, 1))
    scenes = [env.unwrapped.worlds.scenes for env in (fixed, drawn)]
    assert np.array_equal(scenes[0].layouts, scenes[1].layouts)
    assert np.array_equal(scenes[0].materials, scenes[1].materials)
    assert (first["goal"] != second["goal"]).all()
    assert (first["pose"] != second["pose"]).all()


def test_a_point_goal_is_also_given_from_the_agents_point_of_view():
    seen, _ = environments.open_envs(TASK, 3).reset(seed=0)
    (distance, cos, sin), (x, y, yaw) = seen["toward goal"].T, seen["pose"].T
    goals = x + 1j * y + distance * (cos + 1j * sin) * np.exp(1j * yaw)
    np.testing.assert_allclose(goals, seen["goal"] @ [1, 1j])


def test_the_commands_train_in_a_memorys_file_and_score_in_the_maze(memory, tmp_path, run, refused):
    memory.save(file := tmp_path / "room.memory")
    small = "--worlds", 48, "--batch", 8, "--replay", 1000, "--steps", 400, "--out", tmp_path / "a"
    run(
        "train-agent",
        "dqn",
        "--env",
        file,
        "--options",
        "max_episode_steps=3",
        "lattice=2.5",
        *small,
    )
    scoring = "evaluate-agent", tmp_path / "a", "--episodes", 1, "--json", "--env"
    assert json.loads(run(*scoring, file))["length"] <= 3
    real = json.loads(run(*scoring, TASK, "--options", "size=5", "maze=1", "max_episode_steps=9"))
    assert 3 < real["length"] <= 9
    assert "lost.memory" in refused(*scoring, "lost.memory")
