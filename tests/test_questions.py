"""Maps, depth, places and routes, against the simulator's truth."""

import numpy as np
import pytest
import torch

from scenemem import geometry
from scenemem.memory.plan import FloorPlan
from scenemem.models import weights
from scenemem.models.config import PRESETS
from scenemem.queries import routes
from scenemem.sim import cameras, layouts, renderer, scenes
from scenemem.sim.paths import ShortestPaths

MOTION = geometry.ground_motion(np.array([3000.3, -200.7, 0.6]))


def moved(points):
    return points @ MOTION[:2, :2].T + MOTION[:2, 3]


def matrices(poses):
    return MOTION @ geometry.ground_to_matrix(poses, 0.5)


@pytest.fixture(scope="module")
def maze():
    return scenes.random_maze(np.random.default_rng(3), 11)


@pytest.fixture(scope="module")
def memory(model, maze):
    poses, memory = cameras.scattered(np.random.default_rng(0), maze, 120), model.new_memory()
    memory.write(renderer.render(maze, poses), matrices(poses))
    return memory


def test_occupancy_is_the_floor_plan_and_far_ground_is_unknown(memory, maze):
    centres = moved(np.moveaxis(np.indices((11, 11))[::-1], 0, -1) + 0.5)
    right = (memory.occupancy(centres) > 0.5) == (maze.layouts[0] != layouts.FREE)
    assert right[1:-1, 1:-1].mean() > 0.97
    assert memory.seen(centres)[maze.layouts[0] == layouts.FREE].mean() > 0.9
    far = torch.tensor(moved(np.array([[-8.0, 5], [1e6, 0]])))
    assert memory.occupancy(far).tolist() == [0.5, 0.5]
    assert not memory.seen(far).any()
    assert memory.occupancy(np.zeros((0, 2))).shape == (0,)


def test_the_grid_equals_the_answers_for_its_cells(memory):
    plan = memory.floor_plan()
    cells = np.moveaxis(np.indices(plan.occupancy.shape)[::-1], 0, -1)
    points, known = plan.corner + (cells + 0.5) * plan.spacing, ~np.isnan(plan.occupancy)
    np.testing.assert_array_equal(memory.seen(points), known)
    np.testing.assert_allclose(memory.occupancy(points)[known], plan.occupancy[known], atol=1e-4)


def test_depth_is_near_the_truth_and_confidence_tells_seen_from_unseen(model, memory, maze):
    poses = cameras.scattered(np.random.default_rng(1), maze, 20)
    sight, true = memory.look(matrices(poses)), renderer.true_depth(maze, poses)
    np.testing.assert_array_equal(sight.image, memory.render(matrices(poses)))
    assert np.median(np.abs(sight.depth[true < 6] / true[true < 6] - 1)) < 0.15
    assert np.mean(np.isinf(sight.depth) == np.isinf(true)) > 0.93
    one, ahead = model.new_memory(), np.array([1.5, 1.5, np.pi / 4])
    one.write(renderer.render(maze, ahead[None])[0], ahead)
    facing, behind = one.look(np.array([ahead, ahead + np.array([0, 0, np.pi])])).confidence
    assert facing.mean() > 0.3
    assert behind.mean() < 0.05


def placed(found, true):
    dx, dy, turn = found[0] - geometry.matrix_to_ground(true)
    return np.hypot(dx, dy) < 0.5 and abs(geometry.wrap(turn)) < np.radians(15)


def test_images_and_walks_are_placed(memory, maze):
    rng = np.random.default_rng(2)
    poses = cameras.scattered(rng, maze, 10)
    found = map(memory.locate, renderer.render(maze, poses))
    assert sum(map(placed, found, matrices(poses), strict=True)) >= 6
    for _ in range(2):
        walk = cameras.walk(rng, maze, 10, stride=2)
        odometry = geometry.random_ground_motion(rng, 50) @ matrices(walk)
        found = memory.locate(renderer.render(maze, walk), geometry.matrix_to_ground(odometry), 3)
        assert found.shape == (3, 3)
        assert placed(found, matrices(walk[-1]))


def test_a_route_stays_off_the_true_walls_and_is_short(memory, maze):
    start, goal = np.array([1.5, 1.5]), np.array([9.5, 9.5])
    way = (memory.route(moved(start), moved(goal)) - MOTION[:2, 3]) @ MOTION[:2, :2]
    np.testing.assert_allclose(way[[0, -1]], [start, goal], atol=1e-6)
    assert layouts.is_clear(
        maze.layouts[0], np.linspace(way[:-1], way[1:]).reshape(-1, 2), 0.02
    ).all()
    (shortest,), _ = ShortestPaths(maze.layouts[0]).find(start, goal[None])
    assert np.hypot(*np.diff(way, axis=0).T).sum() < 1.15 * shortest


def test_no_route_slips_between_walls_that_touch_at_their_corners():
    plan = FloorPlan(np.eye(20)[::-1], np.zeros(2), 1.0)
    with pytest.raises(ValueError, match="no way"):
        routes.route(plan, np.array([2.5, 2.5]), np.array([17.5, 17.5]), 1)
    assert len(routes.route(plan, np.array([2.5, 2.5]), np.array([9.5, 3.5]), 1)) == 2


@pytest.mark.parametrize("name", ["smn", "smn-attention", "gqn", "gqn-nearest"])
def test_merging_equals_writing_everything_to_one_memory(name, scene):
    model = weights.build(PRESETS[name]).eval()
    first, second, whole = (model.new_memory() for _ in range(3))
    for memory, views in ((first, scene[:3]), (second, scene[3:6]), (whole, scene[:6])):
        memory.write(views.images, views.poses)
    first.merge(second)
    torch.testing.assert_close(first.values, whole.values, atol=1e-4, rtol=1e-4)
    assert first.entropy() == pytest.approx(whole.entropy(), 1e-4)


def test_scenes_picked_from_a_batch_share_its_cells(model, scene):
    batch, alone = model.new_memory(3), model.new_memory()
    batch[np.array([False, True, True])].write(scene.images[:2], scene.poses[:2])
    alone.write(scene.images[1], scene.poses[1])
    assert batch.entropy()[0] == 0
    np.testing.assert_allclose(
        batch[2].floor_plan().occupancy, alone.floor_plan().occupancy, atol=1e-3
    )


def test_bad_questions_are_refused(model, memory, scene):
    for ask, cause in [
        (lambda: memory.occupancy([[np.nan, 0]]), "NaN"),
        (lambda: memory.occupancy(np.zeros((3, 4))), "expected points"),
        (lambda: memory.locate(scene.images[:2]), "odometry"),
        (lambda: memory.locate(scene.images[0, :32]), "images of shape"),
        (lambda: memory.route([0, 0], moved(np.full(2, 1.5))), "the start is not near"),
        (lambda: memory.merge(weights.load("smn-rfc").new_memory()), "same weights"),
        (lambda: model.new_memory().locate(scene.images[0]), "empty"),
        (lambda: model.new_memory(2).floor_plan(), "memory\\[0\\]"),
        (lambda: weights.build(PRESETS["gqn"]).new_memory().occupancy([0, 0]), "only smn"),
    ]:
        with pytest.raises(ValueError, match=cause):
            ask()
