"""The shipped `smn-any`, in a room that a separate ray caster draws."""

import copy
import gzip
from pathlib import Path

import numpy as np
import pytest
import torch
from boxes import PILLAR, ROOM, camera, circling, photograph
from scipy.spatial.transform import Rotation

import scenemem
from scenemem import geometry


@pytest.fixture(scope="module")
def model():
    return scenemem.load("smn-any")


@pytest.fixture(scope="module")
def walk():
    return photograph(ROOM, [PILLAR], circling(36))


@pytest.fixture(scope="module")
def unseen():
    return photograph(ROOM, [PILLAR], circling(9, height=1.3, offset=0.125))


@pytest.fixture(scope="module")
def memory(model, walk):
    return remembered(model, walk)


def remembered(model, frames, depth=False, **options):
    memory = model.new_memory(**options)
    memory.write(frames.images, frames.poses, frames.intrinsics, frames.depth if depth else None)
    return memory


def rmse(images, truth):
    return np.sqrt(np.square(images * 1.0 - truth).mean())


def depth_error(depth, truth):
    return np.median(np.abs(depth / truth - 1))


def test_new_views_are_far_better_than_the_nearest_frame_and_have_true_depth(memory, walk, unseen):
    seen = memory.look(unseen.poses)
    assert rmse(seen.image, unseen.images) < 0.25 * rmse(walk.images[::4], unseen.images)
    assert depth_error(seen.depth, unseen.depth) < 0.05
    assert np.median(seen.confidence) > 0.6
    np.testing.assert_array_equal(memory.render(unseen.poses), seen.image)


@pytest.mark.parametrize(("unit", "turn"), [(1000, (-90, 0, 0)), (0.001, (40, 25, 70))])
def test_any_unit_up_axis_and_origin(model, walk, unseen, unit, turn):
    motion = geometry.compose(Rotation.from_euler("xyz", turn, True).as_matrix(), np.full(3, 5e3))

    def moved(poses):
        poses = motion @ poses
        poses[..., :3, 3] *= unit
        return poses

    memory = model.new_memory()
    memory.write(walk.images, moved(walk.poses), walk.intrinsics)
    seen = memory.look(moved(unseen.poses))
    assert rmse(seen.image, unseen.images) < 0.25 * rmse(walk.images[::4], unseen.images)
    assert depth_error(seen.depth, unit * unseen.depth) < 0.05
    np.testing.assert_allclose(memory.upright[2, :3], motion[:3, 2], atol=1e-3)
    # x, y and yaw lie on the found ground, and name the same camera as the matrix.
    ground = memory.locate(walk.images[5])[0]
    assert rmse(memory.render(ground), walk.images[5]) < 0.3 * rmse(walk.images[6], walk.images[5])


def test_the_camera_is_found_when_it_is_not_given(model):
    frames = photograph(ROOM, [PILLAR], circling(36)[:14], (90, 120), focal=62.0)
    memory = model.new_memory()
    memory.write(frames.images, frames.poses)
    np.testing.assert_allclose(memory.views.intrinsics[0], [62, 62, 60, 45], rtol=0.04)
    assert depth_error(memory.look(frames.poses[3:9]).depth, frames.depth[3:9]) < 0.08


def test_the_first_frame_and_a_turn_on_the_spot_are_drawn_with_low_confidence(model):
    frames = photograph(ROOM, [PILLAR], [camera(0, 0, 1.2, 0.15 * step) for step in range(7)])
    assert model.new_memory().look(frames.poses[0]).confidence.max() == 0
    for written, asked in ((frames[:1], 0), (frames[::2], 3)):
        seen = remembered(model, written).look(frames.poses[asked])
        assert rmse(seen.image, frames.images[asked]) < 0.25 * frames.images.std()
        assert seen.confidence.max() < 0.3
        assert 0 < np.median(seen.depth) < np.inf


def test_given_depth_is_used_even_for_one_frame_with_holes(model, walk):
    depth = walk.depth[0].copy()
    depth[5:12, 5:12], depth[30:34, 40:50] = 0, np.nan
    memory = model.new_memory()
    memory.write(walk.images[0], walk.poses[0], walk.intrinsics[0], depth)
    seen = memory.look(walk.poses[0])
    assert depth_error(seen.depth, walk.depth[0]) < 0.03
    assert depth_error(seen.depth[5:12, 5:12], walk.depth[0, 5:12, 5:12]) < 0.15


def test_nothing_of_a_masked_overlay_reaches_the_memory(model, walk):
    mask, sights = np.ones(walk.size, bool), []
    mask[36:, 20:44] = False
    for colour in (0, 255):
        images = np.where(mask[..., None], walk.images[:10], colour).astype(np.uint8)
        memory = model.new_memory()
        memory.write(images, walk.poses[:10], walk.intrinsics[0], mask=mask)
        sights.append(memory.render(walk.poses[5]))
    np.testing.assert_array_equal(*sights)
    # Other views show what the overlay hid in this one.
    assert rmse(sights[0][~mask], walk.images[5][~mask]) < 0.7 * walk.images.std()


def test_large_images_keep_their_detail_and_other_cameras_can_be_asked_for(model):
    frames = photograph(ROOM, [PILLAR], circling(72)[:7], (250, 331), focal=200.0)
    speckle = np.random.default_rng(0).integers(-30, 30, frames.images.shape)
    images = (frames.images + speckle).clip(0, 255).astype(np.uint8)
    memory = model.new_memory()
    memory.write(images, frames.poses, frames.intrinsics)
    assert rmse(memory.render(frames.poses[0]), images[0]) < 0.7 * speckle.std()
    zoomed = photograph(ROOM, [PILLAR], frames.poses[3:4], (40, 30), focal=60.0)
    seen = memory.look(zoomed.poses, zoomed.intrinsics[0], (40, 30))
    assert rmse(seen.image, zoomed.images) < 0.4 * zoomed.images.std()
    assert depth_error(seen.depth, zoomed.depth) < 0.08


def test_walls_are_occupied_the_walk_is_free_and_the_rest_unknown(memory, walk):
    walls = np.array([[2.5, 0, 1.2], [-4, 1, 1.5], [0, 3, 1], [1, -3, 2]])
    assert (memory.occupancy(walls) > 0.5).all()
    assert (memory.occupancy(walls[:, :2]) > 0.5).all()
    for free in (walk.poses[:, :3, 3], walk.poses[:, :2, 3], [[0, 2, 1.2]], [[-2.5, 0]]):
        assert memory.occupancy(np.array(free)).max() < 0.2
    far = np.array([[40.0, 0, 1]])
    assert (memory.occupancy(far), memory.seen(far)) == (0.5, False)
    points, _ = memory.surface()
    to_room = np.minimum(np.abs(points - ROOM[0]), np.abs(points - ROOM[1])).min(1)
    assert np.median(to_room) < 0.1
    way = memory.route([-2.5, 0], [2.0, 1.8])
    np.testing.assert_allclose(way[[0, -1]], [[-2.5, 0], [2.0, 1.8]])


def test_each_storey_has_its_own_plan(model):
    upstairs = (-4, -3, 3.3), (4, 3, 6)
    frames = [
        photograph(ROOM, [PILLAR], circling(18)),
        photograph(upstairs, [((-3.2, -0.5, 0), (-2.5, 0.5, 9))], circling(18, height=4.5)),
    ]
    memory = remembered(model, scenemem.frames.concatenate(frames), depth=True)

    def pillars(plan):
        x = (
            (np.array([[2.4, 2.5, 2.6], [-2.4, -2.5, -2.6]]) - plan.corner[0]) / plan.spacing
        ).astype(int)
        return (np.nanmax(plan.occupancy[int(-plan.corner[1] / plan.spacing), x], 1) > 0.5).tolist()

    assert pillars(memory.floor_plan(1.2)) == [True, False]
    assert pillars(memory.floor_plan(4.5)) == pillars(memory.floor_plan()) == [False, True]


def test_images_and_walks_are_located(memory, unseen):
    for image, pose in zip(unseen.images[:4], unseen.poses, strict=False):
        found = memory.locate(image, full=True)
        assert found.shape == (5, 4, 4)
        np.testing.assert_allclose(found[0], pose, atol=0.1)
    odometry = np.linalg.inv(unseen.poses[0]) @ unseen.poses[:3]
    found = memory.locate(unseen.images[:3], odometry)[0]
    np.testing.assert_allclose(found, geometry.matrix_to_ground(unseen.poses[2]), atol=0.1)


def test_views_follow_the_ground_and_keep_to_a_budget(model, memory, walk, unseen):
    again, entropy = copy.deepcopy(memory), memory.entropy()
    gain = again.write(walk.images, walk.poses, walk.intrinsics)
    assert len(again.views) <= len(memory.views) + 2
    assert 0 <= gain < -0.02 * entropy
    few = remembered(model, walk, views=14)
    assert len(few.views) == 14
    assert rmse(few.render(unseen.poses), unseen.images) < 0.6 * rmse(
        walk.images[::4], unseen.images
    )


def test_a_saved_memory_names_its_model_and_goes_on_as_it_would_have(model, walk, unseen, tmp_path):
    memory = remembered(model, walk[:12])
    memory.save(tmp_path / "room.memory")
    loaded = scenemem.load_memory(tmp_path / "room.memory")
    for each in (memory, loaded):
        each.write(walk.images[12:16], walk.poses[12:16])
    np.testing.assert_array_equal(loaded.render(unseen.poses[:4]), memory.render(unseen.poses[:4]))
    np.testing.assert_array_equal(loaded.read(unseen.poses), memory.read(unseen.poses))
    assert loaded.entropy() == pytest.approx(memory.entropy())


def test_merged_halves_hold_the_whole_room(model, walk, unseen):
    first, second = remembered(model, walk[:19]), remembered(model, walk[18:])
    assert not first.seen(np.array([0, -2.5, 1.2]))
    first.merge(second)
    assert rmse(first.render(unseen.poses), unseen.images) < 0.3 * rmse(
        walk.images[::4], unseen.images
    )
    assert (first.occupancy(np.array([[0, 3, 1.2], [0, -3, 1.2]])) > 0.5).all()


def test_a_fading_memory_forgets_a_pillar_that_has_gone(model):
    poses = [camera(0, y, 1.2, 0) for y in np.linspace(-0.8, 0.8, 7)]
    before, after = photograph(ROOM, [PILLAR], poses), photograph(ROOM, [], poses)
    memory = remembered(model, before, depth=True, fade=0.4)
    assert memory.occupancy(np.array([2.5, 0, 1.2])) > 0.5
    for _ in range(2):
        memory.write(after.images, after.poses, after.intrinsics, after.depth)
    assert memory.occupancy(np.array([2.5, 0, 1.2])) < 0.2
    assert rmse(memory.render(poses[3]), after.images[3]) < 0.3 * rmse(
        before.images[3], after.images[3]
    )


def test_a_slow_camera_in_a_fading_memory_still_finds_depth(model):
    frames = photograph(ROOM, [PILLAR], [camera(0, y, 1.2, 0) for y in np.arange(40) * 0.02])
    memory = remembered(model, frames, fade=0.3)
    assert depth_error(memory.look(frames.poses[-1]).depth, frames.depth[-1]) < 0.1
    assert 3 < len(memory.views) < 15


def test_scenes_of_a_batch_are_apart_and_reset_alone(model, walk):
    batch, alone = model.new_memory(2), remembered(model, walk[6:12])
    batch.write(
        walk.images[:12].reshape(2, 6, 48, 64, 3),
        walk.poses[:12].reshape(2, 6, 4, 4),
        walk.intrinsics[0],
    )
    batch.reset(np.array([True, False]))
    poses = torch.from_numpy(walk.poses[[8, 8]])
    np.testing.assert_array_equal(batch.render(poses)[1], alone.render(walk.poses[8]))
    assert batch.entropy().tolist() == [0, pytest.approx(alone.entropy())]
    codes = batch.read(poses)
    assert (codes[0].abs().max(), codes[1].abs().max() > 0.3) == (0, True)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"intrinsics": (40, 40, 320, 240)}, "do not suit"),
        ({"intrinsics": (40, np.nan, 32, 24)}, "do not suit"),
        ({"intrinsics": (40, 40)}, "expected intrinsics"),
        ({"depth": np.ones((2, 48, 64), np.uint16)}, "millimetres"),
        ({"depth": -np.ones((2, 48, 64))}, "negative"),
        ({"depth": np.ones((2, 64, 48))}, "shape"),
        ({"mask": np.zeros((48, 64), bool)}, "leaves nothing"),
        ({"mask": np.ones((48, 64))}, "boolean"),
    ],
)
def test_bad_depth_intrinsics_and_masks_change_nothing(model, walk, given, cause):
    memory = model.new_memory()
    with pytest.raises(ValueError, match=cause):
        memory.write(walk.images[:2], walk.poses[:2], **given)
    assert (memory.views, memory.entropy()) == (None, 0)


@pytest.mark.parametrize("stored", sorted(Path(__file__).parent.glob("stored/kept/*.memory.gz")))
def test_a_memory_that_an_earlier_version_saved_opens_whole(stored, tmp_path):
    (tmp_path / "old.memory").write_bytes(gzip.decompress(stored.read_bytes()))
    memory = scenemem.load_memory(tmp_path / "old.memory")
    poses = [camera(0, y, 1.2, 0) for y in (-0.4, 0, 0.4)]
    written = photograph(ROOM, [PILLAR], poses, (24, 32))
    np.testing.assert_allclose(memory.views.images * 1.0, written.images, atol=1)
    np.testing.assert_allclose(memory.views.intrinsics, written.intrinsics)
    assert depth_error(memory.look(written.poses).depth, written.depth) < 0.03
    assert memory.occupancy(np.array([[2.5, 0, 1.2], [1.2, 0, 1.2]])).round().tolist() == [1, 0]


def test_a_turn_in_a_bare_room_keeps_a_view_of_each_way(model):
    memory, turns = model.new_memory(), np.arange(12) * np.pi / 6
    memory.write(np.full((12, 16, 16, 3), 20, np.uint8), [camera(0, 0, 1, turn) for turn in turns])
    assert len(memory.views) == 12
