import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenemem import geometry

grounds = st.tuples(st.floats(-1e4, 1e4), st.floats(-1e4, 1e4), st.floats(-3.1, 3.1)).map(np.array)


def test_a_camera_facing_north_has_east_on_its_right_and_down_below():
    pose = geometry.ground_to_matrix(np.array([2, 3, np.pi / 2]), eye_height=0.5)
    expected = [[1, 0, 0, 2], [0, 0, 1, 3], [0, -1, 0, 0.5], [0, 0, 0, 1]]
    np.testing.assert_allclose(pose, expected, atol=1e-12)


@given(grounds)
def test_ground_poses_survive_the_round_trip(ground):
    pose = geometry.ground_to_matrix(ground, 0.5)
    np.testing.assert_allclose(geometry.matrix_to_ground(pose), ground, atol=1e-9)
    np.testing.assert_allclose(geometry.invert(pose), np.linalg.inv(pose), atol=1e-8)


@given(grounds)
def test_mirroring_reflects_position_and_heading(ground):
    x, y, yaw = ground
    mirrored = geometry.mirror(geometry.ground_to_matrix(ground, 0.5), about_x=5)
    expected = geometry.ground_to_matrix(np.array([10 - x, y, np.pi - yaw]), 0.5)
    np.testing.assert_allclose(mirrored, expected, atol=1e-9)


def test_a_camera_looking_straight_down_heads_where_its_top_points():
    pose = np.diag([1.0, -1, -1, 1])
    assert geometry.matrix_to_ground(pose)[2] == pytest.approx(np.pi / 2)


def test_matrices_printed_with_three_decimals_count_as_rigid():
    poses = geometry.ground_to_matrix(np.random.default_rng(0).normal(size=(500, 3)), 0.5)
    geometry.check_rigid(poses.round(3))
    with pytest.raises(ValueError, match="scales or shears"):
        geometry.check_rigid(poses @ np.diag([1.01, 1, 1, 1]))
