"""Drifting odometry, and `track` against the true poses."""

import json

import gymnasium
import numpy as np
import pytest
import torch
from boxes import PILLAR, ROOM, camera, circling, photograph
from gymnasium.vector import AutoresetMode
from scipy.spatial.transform import Rotation

import scenemem
from scenemem import geometry
from scenemem.odometry import Odometers
from scenemem.queries import storeys
from scenemem.sim import cameras, renderer, scenes

COLLECT = "scenemem/Collect-v0"


def errors(poses, true):
    """Distances, and turns in degrees, between ground poses."""
    apart = np.asarray(poses) - true
    return np.linalg.norm(apart[..., :2], axis=-1), np.degrees(abs(geometry.wrap(apart[..., 2])))


@pytest.fixture(scope="module")
def maze_walk():
    rng = np.random.default_rng(0)
    maze = scenes.random_maze(rng, 11)
    poses = cameras.walk(rng, maze, 150, stride=1)
    return renderer.render(maze, poses), poses


@pytest.fixture(scope="module")
def boxes_memory():
    walk, memory = photograph(ROOM, [PILLAR], circling(16)), scenemem.load("smn-any").new_memory()
    memory.write(walk.images, walk.poses, walk.intrinsics, walk.depth)
    return memory


@pytest.mark.parametrize("as_matrix", [False, True])
def test_odometry_errs_by_as_much_as_it_says(as_matrix):
    worlds, steps, drift = 2000, 16, scenemem.Drift(0.05, 0.01)
    ground = np.arange(steps + 1)[:, None, None] * np.array([0.6, 0.8, 0]) + np.zeros((worlds, 3))
    true = geometry.tilt(geometry.ground_to_matrix(ground, 1.5), 0.3) if as_matrix else ground
    odometers = Odometers(drift, worlds, true.shape[2:])
    odometers.start(range(worlds), true[0], np.random.default_rng(0).spawn(worlds))
    for poses in true[1:]:
        odometers.advance(poses)
    end = geometry.matrix_to_ground(odometers.poses) if as_matrix else odometers.poses
    ahead, aside = ((end - ground[-1])[:, :2] @ [[0.6, -0.8], [0.8, 0.6]]).std(0)
    swing = 0.01**2 * sum(left**2 for left in range(steps))  # Each turn swings the rest of the way.
    expected = 0.05 * steps**0.5, (0.05**2 * steps + swing) ** 0.5, 0.01 * steps**0.5
    np.testing.assert_allclose((ahead, aside, end[:, 2].std()), expected, rtol=0.06)
    if as_matrix:
        np.testing.assert_allclose(odometers.poses[:, 2], true[-1, :, 2], atol=1e-9)


def test_a_walk_is_tracked_with_under_half_the_error_of_its_odometry(model, maze_walk):
    images, true = (np.stack([part] * 2, 1) for part in maze_walk)
    memory, odometers = model.new_memory(2), Odometers(scenemem.Drift(), 2, (3,))
    odometers.start([0, 1], true[0], np.random.default_rng(0).spawn(2))
    reckoner, drifted, tracked = scenemem.Reckoner(memory), [], []
    for image, pose in zip(images, true, strict=True):
        odometers.advance(pose)
        drifted.append(odometers.poses)
        tracked.append(reckoner(image, drifted[-1]))
        memory.write(image, tracked[-1])
    for ours, theirs in zip(errors(tracked, true), errors(drifted, true), strict=True):
        assert ours[75:].mean() < 0.5 * theirs[75:].mean()


def test_a_guess_that_is_degrees_off_is_corrected_in_a_known_maze(model, maze_walk):
    (images, true), memory = maze_walk, model.new_memory()
    memory.write(images[::2], true[::2])
    guesses = true[1::6] + np.random.default_rng(0).choice([-1, 1], (25, 3)) * (0.05, 0.05, 0.06)
    tracked = [memory.track(*each) for each in zip(images[1::6], guesses, strict=True)]
    distances, turns = errors(tracked, true[1::6])
    assert np.median(distances) < 0.035  # From 0.07,
    assert np.median(turns) < 0.5  # and 3.4.


def test_all_six_freedoms_are_corrected_past_an_overlay(boxes_memory):
    asked = photograph(ROOM, [PILLAR], circling(16, offset=0.3)[:4])
    error = geometry.compose(
        Rotation.from_rotvec([0.03, -0.03, 0.02]).as_matrix(), np.full(3, 0.05)
    )
    mask = np.ones(asked.size, bool)
    mask[-12:, 20:44] = False
    for image, true, lens in zip(asked.images, asked.poses, asked.intrinsics, strict=True):
        guess = torch.from_numpy(true @ error)
        left = np.linalg.solve(true, boxes_memory.track(image * mask[..., None], guess, lens, mask))
        assert Rotation.from_matrix(left[:3, :3]).magnitude() < 0.015  # From 0.047,
        assert np.linalg.norm(left[:3, 3]) < 0.04  # and 0.087.


def test_without_evidence_or_without_drift_the_guess_comes_back(model, maze_walk, boxes_memory):
    (images, true), memory = maze_walk, model.new_memory()
    guess = true[5] + (0.01, 0, 7)
    np.testing.assert_array_equal(memory.track(images[5], guess), guess)
    memory.write(images[:10], true[:10])
    guess, entropy = true[5] + 0.01, memory.entropy()
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    for image in (np.full((64, 64, 3), 90, np.uint8), noise):
        np.testing.assert_array_equal(memory.track(image, guess), guess)
    np.testing.assert_array_equal(memory.track(images[5], guess, drift=scenemem.Drift(0, 0)), guess)
    assert errors(memory.track(images[5], guess), true[5])[1] < 0.3
    assert memory.entropy() == entropy
    pose = camera(1, 0, 1.2, 0.5)
    np.testing.assert_array_equal(boxes_memory.track(noise[:48], pose), pose)


def test_bad_input_is_refused(model, maze_walk):
    (images, true), memory = maze_walk, model.new_memory()
    with pytest.raises(ValueError, match="one pose for each scene"):
        memory.track(images[:2], true[:2])
    with pytest.raises(ValueError, match="NaN"):
        scenemem.Reckoner(memory)(images[0], np.full(3, np.nan))
    with pytest.raises(ValueError, match="radians"):
        scenemem.Drift(turn=0.5)
    with pytest.raises(ValueError, match="pose=KEY"):
        scenemem.DriftingPose(gymnasium.make(COLLECT), pose="image")


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_each_world_drifts_and_is_tracked_as_it_would_be_alone(model, mode):
    def wrapped(env):
        return scenemem.SceneMemoryWrapper(scenemem.DriftingPose(env), model, track=True, key=None)

    alone = wrapped(gymnasium.make(COLLECT, max_episode_steps=6))
    envs = wrapped(gymnasium.make_vec(COLLECT, 2, max_episode_steps=6, autoreset_mode=mode))
    alone.reset(seed=4), envs.reset(seed=3)
    for _ in range(2):
        for step in range(6):
            (expected, *_, told), (seen, *_, info) = alone.step(3), envs.step(np.array([3, 3]))
            pose = seen["pose"][1]
            if step == 5 and mode == AutoresetMode.SAME_STEP:
                pose, info = info["final_obs"][1]["pose"], info["final_info"]
            np.testing.assert_array_equal(pose, expected["pose"])
            np.testing.assert_allclose(info["tracked_pose"][1], told["tracked_pose"], atol=1e-3)
        assert 0 < errors(pose, told["true_pose"])[1] < 5
        assert errors(pose, told["tracked_pose"])[1] > 0
        first, told = alone.reset()
        np.testing.assert_array_equal(
            [first["pose"], told["tracked_pose"]], [told["true_pose"]] * 2
        )
        if mode == AutoresetMode.NEXT_STEP:
            envs.step(np.array([0, 0]))


def test_a_task_with_drift_has_the_same_mazes(run):
    plain, drifting = (gymnasium.make(COLLECT, drift=each) for each in (False, True))
    for seed in (0, None):
        plain.reset(seed=seed), drifting.reset(seed=seed)
        for _ in range(10):
            true, seen = plain.step(3)[0], drifting.step(3)[0]
        np.testing.assert_array_equal(seen["image"], true["image"])
        assert 0 < errors(seen["pose"], true["pose"])[1] < 6
    scores = run("evaluate-agent", "oracle", "--drift", "--episodes", 2, "--size", 11, "--json")
    assert json.loads(scores)["return"] == 15


def test_a_ground_pose_stands_without_a_pass_over_the_trail(monkeypatch):
    """On level ground no storey is made; after a step up, only one of the cameras near by."""
    sizes, storey = [], storeys.Storey
    monkeypatch.setattr(storeys, "Storey", lambda *a: sizes.append(len(a[2])) or storey(*a))
    memory = scenemem.load("smn-any").new_memory()
    image, depth = np.zeros((16, 16, 3), np.uint8), np.ones((16, 16))
    memory.write(image, camera(0, 0, 1.2, 0), depth=depth)
    for x in range(1, 6):
        memory.write(image, np.array([x, 0, 0]), depth=depth)
    assert not sizes
    memory.write(image, camera(6, 0, 1.3, 0), depth=depth)
    memory.write(image, np.array([6.4, 0, 0]), depth=depth)
    np.testing.assert_allclose(memory.views.poses[:, 2, 3], [1.2] * 6 + [1.3] * 2)
    assert sizes == [2]
