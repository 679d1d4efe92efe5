import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenemem.sim import cameras, layouts, renderer, scenes
from scenemem.sim.shapes import Shape

FOCAL = 32 / np.tan(np.radians(40))
SLOPES = (np.arange(64) - 31.5) / FOCAL


def room(*objects):
    scene = scenes.random_room(np.random.default_rng(0))
    return scene._replace(objects=np.array(list(objects), scenes.OBJECT)[None])


def test_depths_of_a_wall_the_floor_and_the_sky_by_hand():
    depth = renderer.true_depth(room(), np.array([[6.0, 4.5, 0]]))[0]
    # The wall at x = 8 is 2 away, so it spans 0.25 x 38.1 = 9.5 pixels either side of the horizon.
    assert np.isinf(depth[:22]).all()
    np.testing.assert_allclose(depth[22:42], 2, rtol=1e-6)
    np.testing.assert_allclose(depth[42:, 7], 0.5 / SLOPES[42:], rtol=1e-6)


def test_a_ball_to_the_left_shows_on_the_left_red_and_shaded():
    scene = room((Shape.BALL, (4, 5), 0.25, 0, scenes.BALL_COLOUR))
    pose = np.array([[2.5, 4.5, 0]])
    ball = renderer.true_depth(scene, pose)[0] < renderer.true_depth(room(), pose)[0]
    rows, columns = np.nonzero(ball)
    assert columns.mean() == pytest.approx(31.5 - FOCAL * 0.5 / 1.5, abs=0.7)
    assert rows.mean() == pytest.approx(31.5 + FOCAL * 0.25 / 1.5, abs=0.7)
    red, green, _ = renderer.render(scene, pose)[0][ball].T.astype(int)
    assert (red > 5 * green).all()
    assert np.ptp(red) > 20


INSIDE = {
    Shape.BALL: lambda x, y, z: x**2 + y**2 + z**2 <= 1,
    Shape.BOX: lambda x, y, z: (np.maximum(abs(x), abs(y)) <= 0.7) & (z <= 0.4),
    Shape.CYLINDER: lambda x, y, z: x**2 + y**2 <= 0.5,
    Shape.CONE: lambda x, y, z: np.hypot(x, y) <= (1 - z) / 2,
    Shape.PYRAMID: lambda x, y, z: np.maximum(abs(x), abs(y)) <= 0.35 * (1 - z),
    Shape.PRISM: lambda x, y, z: (x <= 0.5) & (3**0.5 * abs(y) - x <= 1),
    Shape.DOME: lambda x, y, z: x**2 + y**2 <= (1 - z) / 2,
}


@pytest.mark.parametrize("shape", Shape)
@pytest.mark.parametrize("radius", [0.2, 0.45])
def test_solids_match_a_slow_ray_march(shape, radius):
    scene, pose = room((shape, (4, 4.4), radius, 0.4, (9, 9, 9))), np.array([[2.8, 4.5, 0]])
    depths = np.linspace(0.6, 1.8, 1500)[:, None, None]
    x, y = depths - 1.2, 0.1 - depths * SLOPES
    z = (0.5 - depths * SLOPES[:, None]) / radius - 1
    x, y = x * np.cos(0.4) + y * np.sin(0.4), y * np.cos(0.4) - x * np.sin(0.4)
    inside = INSIDE[shape](x / radius, y / radius, z) & (abs(z) <= 1)
    marched = np.where(inside.any(0), depths.ravel()[inside.argmax(0)], np.inf)
    expected = np.minimum(marched, renderer.true_depth(room(), pose)[0])
    assert inside.any(0).sum() > 30
    assert (~np.isclose(renderer.true_depth(scene, pose)[0], expected, atol=0.004)).sum() <= 2


def test_far_textures_are_filtered_not_aliased():
    scene, pose = room(), np.array([[1.5, 4.5, 0.0]])
    scene.materials[:] = 8, (0, 0, 0), (255, 255, 255)  # Checks.
    far = renderer.render(scene, pose, size=16)[0]
    near = renderer.render(scene, pose, size=512)[0]
    assert far[8, 5:11, 0].std() < 0.3 * near[250:262, 160:352, 0].std()


@given(st.integers(0, 10**6), st.sampled_from([5, 11, 17]))
def test_every_maze_is_closed_and_connected(seed, size):
    free = layouts.maze(np.random.default_rng(seed), size)[0] == layouts.FREE
    assert free.sum() == free[1:-1, 1:-1].sum()
    reached, frontier = set(), [(1, 1)]
    while frontier:
        y, x = frontier.pop()
        if free[y, x] and (y, x) not in reached:
            reached.add((y, x))
            frontier += [(y + 1, x), (y - 1, x), (y, x + 1), (y, x - 1)]
    assert len(reached) == free.sum()


def test_room_counts_are_the_papers():
    assert (layouts.rooms_in(11), layouts.rooms_in(17)) == (5, 15)


def test_pixels_do_not_depend_on_the_batch():
    rng = np.random.default_rng(3)
    scene = scenes.random_maze(rng, 11)
    poses = cameras.scattered(rng, scene, 40)
    alone = np.concatenate([renderer.render(scene, pose[None]) for pose in poses])
    np.testing.assert_array_equal(renderer.render(scene, poses), alone)


@pytest.mark.parametrize("pose", [(0.5, 3, 0), (3, 99, 0), (np.nan, 3, 0), (3, 3, np.inf)])
def test_a_camera_outside_the_scene_is_refused(pose):
    with pytest.raises(ValueError, match="outside"):
        renderer.render(room(), np.array([pose]))
