"""Buildings and walks through them, against geometry worked out in other ways."""

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from scenemem import geometry
from scenemem.data.store import SceneFile
from scenemem.sim.rooms import STYLES, textures, walk
from scenemem.sim.rooms.plan import DUNGEON, HOME, draw_plan, overlap
from scenemem.sim.rooms.scenery import SPRITE, Light, Material, Scenery, Solid
from scenemem.sim.rooms.shading import Look, render
from scenemem.sim.rooms.world import build_world

SIZE, LENS = (48, 64), np.array([50.0, 60, 30, 26])


def rays(lens, size):
    y, x = np.indices(size) + 0.5
    return np.stack([(x - lens[2]) / lens[0], (y - lens[3]) / lens[1], np.ones(size)], -1)


def first_hits(corners, starts, directions):
    """Möller and Trumbore's test of each ray against each face's two triangles."""
    a, b, c = np.concatenate([corners[:, :3], corners[:, [0, 2, 3]]]).swapaxes(0, 1)
    offsets, directions = starts[:, None] - a, directions[:, None]
    p, q = np.cross(directions, c - a), np.cross(offsets, b - a)
    with np.errstate(all="ignore"):
        parts = offsets * p, directions * q, (c - a) * q
        u, v, t = (part.sum(-1) / ((b - a) * p).sum(-1) for part in parts)
        return np.where((u >= 0) & (v >= 0) & (u + v <= 1) & (t > 0), t, np.inf).min(1)


@pytest.mark.parametrize("filtered", [False, True])
def test_a_box_and_a_sprite_on_a_floor_are_where_they_were_put(filtered):
    scenery = Scenery()
    scenery.lights.append(Light(0, 0, 0, 0, 1, 1))
    for colour in ((0, 0, 255), (0, 255, 0), (255, 0, 0)):
        texture = np.full((textures.SIDE, textures.SIDE, 4), (*colour, 255), np.uint8)
        scenery.material(Material(scenery.texture(texture), tile=1.0, glow=1.0))
    scenery.level([-50 - 50j, 50 - 50j, 50 + 50j, -50 + 50j], 0, 1)
    scenery.solid(Solid(6, 1.5, 0, 1, 0.5, 2, 0, 2))
    scenery.upright(3.5 - 1j, 4.5 - 1j, 0, 2, 2, SPRITE)
    pose = geometry.ground_to_matrix(np.zeros(3), 1.5)
    colours, depth = render(scenery.mesh(), pose, LENS, SIZE, Look(filtered))
    # The box's front is 5 away and 1 to 2 to the left, from 0.5 above the eye to 1.5 below.
    assert np.argwhere(depth == 5)[[0, -1]].tolist() == [[20, 10], [43, 19]]
    assert np.argwhere(depth == 4)[[0, -1], 1].tolist() == [36, 48]
    np.testing.assert_allclose(depth[30:, 30], 1.5 * 60 / (np.arange(30, 48) + 0.5 - 26), 1e-6)
    assert np.isinf(depth[:18]).all()
    np.testing.assert_allclose(colours[[0, 45, 30], [0, 30, 15]], 255 * np.eye(3)[::-1], atol=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_depth_is_that_of_rays_cast_one_by_one(seed):
    rng = np.random.default_rng(seed)
    plan, mesh = build_world(rng, HOME, game=False)
    mesh.materials["holes"], mesh.kind[mesh.kind == SPRITE] = False, 0
    for pose in STYLES["handheld"].gait(rng, plan, 60)[::30]:
        depth = render(mesh, pose, LENS, SIZE, Look())[1][::5, ::5].ravel()
        directions = rays(LENS, SIZE)[::5, ::5].reshape(-1, 3) @ pose[:3, :3].T
        expected = first_hits(mesh.corners, pose[None, :3, 3], directions)
        np.testing.assert_allclose(depth, expected, 1e-5)


@pytest.mark.parametrize("style", STYLES)
def test_depth_and_poses_carry_one_frame_onto_the_next(style):
    errors = []
    for seed in range(3):
        frames = walk(np.random.default_rng(seed), 12, (60, 90), style, faults=False)
        lens, images = frames.intrinsics[0], frames.images.astype(np.float32)
        for view in range(11):
            motion = np.linalg.inv(frames.poses[view + 1]) @ frames.poses[view]
            points = rays(lens, frames.size) * np.minimum(frames.depth[view], 1e6)[..., None]
            moved = points @ motion[:3, :3].T + motion[:3, 3]
            where = (moved[..., :2] / moved[..., 2:] * lens[:2] + lens[2:] - 0.5).astype("f4")
            depth = cv2.remap(frames.depth[view + 1], where, None, cv2.INTER_LINEAR)
            inside = (depth > 0) & np.isfinite(depth)
            assert np.median(abs(depth / moved[..., 2] - 1)[inside]) < 0.005
            fetched = [cv2.remap(images[view + 1], where + by, None, 1) for by in (0, 0.5, -0.5)]
            errors.append([abs(each - images[view])[inside].mean() for each in fetched])
    exact, *shifted = np.mean(errors, 0)
    assert exact < 0.95 * min(shifted)


@pytest.mark.parametrize("name", STYLES)
def test_walks_keep_out_of_solids_and_above_the_floor_and_come_back(name):
    style, revisits = STYLES[name], []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        plan, mesh = build_world(rng, next(iter(style.buildings)), style.game)
        places = style.gait(rng, plan, 400)[:, :3, 3]
        steps = np.diff(places, axis=0)
        solid = mesh.corners[mesh.kind != SPRITE]
        assert first_hits(solid, places[:150], steps[:150]).min() > 1
        heights = first_hits(solid, places[::10], np.array([[0, 0, -1.0]]))
        assert 0.2 < heights.min() <= heights.max() < 2.1
        assert name == "handheld" or np.ptp(heights) < 0.03
        assert np.hypot(*steps.T[:2]).max() < {"game": 1, "robot": 0.5, "handheld": 0.23}[name]
        apart = np.linalg.norm(places[:, None] - places, axis=-1)
        revisits.append(np.tril(apart < 1, -40).any(1).mean())
    assert np.mean(revisits) > 0.2


def test_some_buildings_have_one_room_over_another():
    plans = (draw_plan(np.random.default_rng(seed), DUNGEON) for seed in range(40))
    stacked = [
        (low, high)
        for rooms, _ in plans
        for low in rooms
        for high in rooms
        if low is not high and low.floor <= high.floor and overlap(low.outline, high.outline)
    ]
    assert stacked
    assert all(low.roofed and low.floor + low.height < high.floor for low, high in stacked)


def test_faults_spoil_the_same_walk_within_their_bounds():
    worst = np.zeros(3)
    for seed in range(10):
        clean, faulty = (
            walk(np.random.default_rng(seed), 20, (9, 12), "handheld", faults)
            for faults in (False, True)
        )
        np.testing.assert_array_equal(clean.depth, faulty.depth)
        assert (clean.images != faulty.images).any()
        error = np.linalg.inv(clean.poses) @ faulty.poses
        turn = np.degrees(Rotation.from_matrix(error[:, :3, :3]).magnitude()).max()
        zoom = abs(faulty.intrinsics / clean.intrinsics - 1).max()
        worst = np.maximum(worst, (turn, np.linalg.norm(error[:, :3, 3], axis=1).max(), zoom))
    assert ((worst > (0.1, 0.004, 0.005)) & (worst <= (0.5, 0.02, 0.03))).all()


@pytest.mark.parametrize(
    "bad", [{"views": 0}, {"size": (0, 5)}, {"size": (9, 2000)}, {"style": "x"}]
)
def test_a_walk_that_cannot_be_is_refused(bad):
    with pytest.raises(ValueError, match=r"1 to|choose from"):
        walk(np.random.default_rng(0), **{"views": 1} | bad)


def test_the_set_is_stored_with_intrinsics_and_depth(tmp_path, run):
    run("generate", "rooms", "--scenes", 2, "--views", 3, "--out", tmp_path / "a.h5")
    first, second = SceneFile(tmp_path / "a.h5")
    assert first.depth.shape == (3, 96, 128)
    assert (first.depth > 0).all()
    assert first.intrinsics[0, 0] != second.intrinsics[0, 0]
