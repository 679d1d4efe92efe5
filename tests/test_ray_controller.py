"""The controller alone, on geometry worked by hand."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from scenemem import geometry
from scenemem.memory.lattice import Lattice
from scenemem.memory.ray import FREE, HIT, Field, RayController
from scenemem.memory.tiles import Tiles

LATTICE = Lattice()
WORLD = np.zeros(1, int)


def tilted(ground, pitch, roll):
    c, s, cr, sr = math.cos(pitch), math.sin(pitch), math.cos(roll), math.sin(roll)
    pose = geometry.ground_to_matrix(np.array([ground], float), 0.5)
    pose[0, :3, :3] @= np.array([[1, 0, 0], [0, c, -s], [0, s, c]])
    pose[0, :3, :3] @= np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])
    return pose


@given(st.floats(-9e6, 9e6), st.floats(-3, 3), st.floats(-0.6, 0.6), st.floats(-3, 3))
def test_saving_a_flat_depth_marks_a_plane_with_each_pixels_own_features(x, yaw, pitch, roll):
    controller, pose = RayController(LATTICE, (16, 16), 24, 90), tilted((x, 3.3, yaw), pitch, roll)
    plane = torch.tensor([math.log(1 / LATTICE.spacing), 200]).expand(256, 2)
    tiles = Tiles(1, len(LATTICE.offsets), 4, lambda values: values, torch.device("cpu"))
    with torch.no_grad():
        controller.save(
            tiles, torch.cat([controller.pixels.T, plane], 1).view(1, 16, 16, 4), pose, WORLD
        )

    around = LATTICE.tile_of(pose[:, :3, 3]) + LATTICE.neighbourhood
    keys = (LATTICE.corner_of(around)[:, None] + LATTICE.offsets).reshape(-1, 3)
    values = tiles.take(tiles.find(WORLD, around)).flatten(0, 1).numpy()
    points = (keys - pose[0, :3, 3]) @ pose[0, :3, :3]
    depth, pixel = points[:, 2], points[:, :2] / points[:, 2:]
    in_view = (depth > 0.1) & (np.abs(pixel).max(1) < 0.9)
    surface = in_view & (abs(depth - 1) < 0.13)
    assert surface.sum() > 5
    np.testing.assert_allclose(values[surface, HIT], 1, atol=0.01)
    np.testing.assert_allclose(values[surface, :2], pixel[surface], atol=0.02)
    np.testing.assert_allclose(values[in_view & (depth < 0.75), FREE], 1, atol=0.01)
    assert np.abs(values[(depth > 1.25) | (depth < 0)]).max(initial=0) < 2e-3


@pytest.mark.parametrize(("pitch", "roll"), [(0, 0), (0.3, 0), (-0.2, 1.0)])
def test_rays_meet_a_wall_the_floor_or_the_sky_where_they_should(pitch, roll):
    controller, pose = RayController(LATTICE, (16, 16), 192, 80), tilted((1, 5, 0.1), pitch, roll)
    centres = (torch.arange(40) + 0.5) * LATTICE.spacing
    cells = torch.zeros(1, 40, 40, 4, 3)
    cells[..., 0] = 4000 * (centres[:, None, None] - 3)  # Solid from x = 3 on.
    cells[..., 1], cells[..., 2] = centres[:, None, None], centres[:, None]
    with torch.no_grad():
        rays = controller.load(Field(cells, np.zeros((1, 3))), pose, WORLD)

    slopes = (np.arange(16) - 7.5) / 8 * math.tan(math.radians(40))
    directions = np.stack([*np.meshgrid(slopes, slopes), np.ones((16, 16))], -1) @ pose[0, :3, :3].T
    to_wall = 2 / directions[..., 0]
    height = 0.5 + to_wall * directions[..., 2]
    reach = np.where(height < 0, -0.5 / directions[..., 2], to_wall)
    expected = np.array([1, 5]) + reach[..., None] * directions[..., :2]
    solid, sky = height < 0.97, height > 1.03
    np.testing.assert_allclose(rays.features[0].numpy()[solid], expected[solid], atol=0.05)
    np.testing.assert_allclose(
        rays.escape[0, ..., 0].numpy()[solid | sky], sky[solid | sky], atol=1e-3
    )
