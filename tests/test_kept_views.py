"""Kept views: their kernels against geometry by hand, and how `smn` keeps them."""

import numpy as np
import pytest
import torch
from boxes import PILLAR, ROOM, camera, photograph

import scenemem
from scenemem import geometry
from scenemem.kept import compare, fetch, splat, sweep, warps
from scenemem.kept.store import KeptViews, pose_bin
from scenemem.kept.view import View, sensed_nearness, to_lens, to_rgba
from scenemem.models import weights
from scenemem.models.config import PRESETS


def views_of(frames):
    lens = to_lens(frames.intrinsics[0], frames.size)
    nearness = np.stack([sensed_nearness(depth, (24, 32)) for depth in frames.depth])
    return lens, np.stack([to_rgba(image) for image in frames.images]), nearness


def pairs_of(frames, lens):
    others = frames.poses[1:]
    return warps.pair(frames.poses[0], lens, others, np.tile(lens, (len(others), 1)), 1.0)


@pytest.fixture(scope="module")
def near_pillar():
    places = (0, 0, 0), (0.1, 0.5, -0.15), (-0.2, -0.5, 0.15), (-0.5, 0.1, 0)
    return photograph(ROOM, [PILLAR], [camera(x, y, 1.2, yaw) for x, y, yaw in places])


def test_a_step_to_the_right_moves_a_point_left_by_its_parallax():
    lens, here, right = np.array([0.5, 0.5, 0.5, 0.5]), camera(0, 0, 0, 0), camera(0, -1, 0, 0)
    pairs = warps.pair(here, lens, right[None], lens[None], 1.0)
    # Four away, one to the left is a quarter of the focal length.
    np.testing.assert_allclose(pairs.forward[0] @ [0.5, 0.5, 1, 1 / 4], [0.375, 0.5, 1], atol=1e-6)
    np.testing.assert_allclose(pairs.backward[0] @ [0.375, 0.5, 1, 1 / 4], [0.5, 0.5, 1], atol=1e-6)


def test_depth_carried_into_a_camera_is_what_that_camera_sees(near_pillar):
    lens, _, nearness = views_of(near_pillar)
    sure, ones = np.ones_like(nearness[1:]), np.ones(3, np.float32)
    guess = splat.guess_depth(nearness[1:], sure, pairs_of(near_pillar, lens), ones, (24, 32))
    assert (np.abs(guess.nearness / nearness[0] - 1) < 0.06).mean() > 0.93


def test_a_view_that_a_pillar_blocks_gets_no_weight():
    frames = photograph(
        ROOM,
        [PILLAR],
        [camera(3.4, -2, 1.2, 1.28), camera(0, 0, 1.2, 0), camera(3.5, -2.2, 1.2, 1.3)],
    )
    lens, _, nearness = views_of(frames)
    pairs, sure = pairs_of(frames, lens), np.ones_like(nearness[1:])
    cues = compare.compare(nearness[0], lens, nearness[1:], sure, pairs, np.ones(2, np.float32))
    blocked, beside = cues[:, :, 12, 16]  # The wall at (4, 0), right behind the pillar.
    assert blocked[compare.HIDDEN] == pytest.approx(2 * (4 - 2.5) / (4 + 2.5), abs=0.05)
    assert blocked[compare.WEIGHT] < 1e-3 * beside[compare.WEIGHT]


def test_the_sweep_matches_best_at_the_true_depth(near_pillar):
    lens, images, _ = views_of(near_pillar)
    ladder = np.geomspace(1, 1 / 8, 40).astype(np.float32)
    forward = pairs_of(near_pillar, lens).forward
    costs = sweep.sweep(images[0], list(images[1:]), forward, np.ones((2, 2), "f4"), ladder, 1)
    found, true = (
        ladder[(costs[:, 0] + costs[:, 3]).argmax(0)],
        sensed_nearness(near_pillar.depth[0], (12, 16)),
    )
    assert np.median(np.abs(found / true - 1)) < 0.05


def test_fetched_colours_are_the_true_ones_and_both_ways_agree_on_slopes(near_pillar):
    lens, images, nearness = views_of(near_pillar)
    generator = torch.Generator().manual_seed(0)
    which = torch.arange(3, dtype=torch.uint8).view(1, 3, 1, 1).expand(-1, -1, 24, 32)
    fixed = [
        torch.from_numpy(each)[None] for each in (images[1:], pairs_of(near_pillar, lens).forward)
    ]
    upstream, results = torch.randn(1, 3, 1, 3, 24, 32, generator=generator), []
    for way in (fetch.fetch, fetch.fetch_with_torch):
        near = torch.from_numpy(nearness[:1])[None].requires_grad_()
        shifts = torch.full((1, 3, 2, 24, 32), 0.013, requires_grad=True)
        colours = way(*fixed, which, near, torch.tensor([[0.5, 0.5]]), shifts)
        results.append([colours, *torch.autograd.grad(colours, [near, shifts], upstream)])
    for ours, reference in zip(*results, strict=True):
        assert torch.isclose(ours, reference, atol=2e-3, rtol=1e-2).float().mean() > 0.995
    true = near_pillar.images[0].reshape(24, 2, 32, 2, 3).mean((1, 3)).transpose(2, 0, 1)
    assert np.median(np.abs(255 * results[0][0][0, :, 0].detach().numpy() - true)) < 4


def test_holes_take_the_values_around_them():
    values = np.where(np.arange(40) < 20, 1, 5).astype("f4") * np.ones((30, 1), "f4")
    known = np.ones((30, 40), bool)
    known[10:16, 3:9] = known[:5, 34:] = False
    filled = splat.fill_holes(np.where(known, values, np.nan), known, 0)
    np.testing.assert_allclose(filled, values, atol=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_the_grid_finds_the_nearest_view_after_any_additions_and_removals(seed):
    rng, kept = np.random.default_rng(seed), KeptViews(2.0)
    plane, image = np.ones((4, 4), "f4"), np.zeros((8, 8, 4), np.uint8)
    for rank in range(600):
        kept.add(
            View(camera(*rng.uniform(-6, 6, 2), 0, 0), np.full(4, 0.5), image, plane, plane, rank)
        )
        if rng.random() < 0.3:
            kept.remove(int(rng.integers(len(kept))))
    for place in rng.uniform(-9, 9, (30, 2)):
        apart = [np.hypot(*(view.pose[:2, 3] - place)) for view in kept]
        found = kept.candidates(camera(*place, 0, 0))
        assert min(apart) > 2 or found[0] == np.argmin(apart)
        assert len(set(found)) == len(found) <= 64


@pytest.fixture(scope="module")
def recalling():
    return weights.build(PRESETS["smn"]).requires_grad_(False)


def poses_kept(memory):
    return sorted(map(tuple, memory.views.poses.reshape(-1, 16).round(6)))


def test_smn_keeps_the_same_views_in_any_order_and_when_merged(recalling, scene, tmp_path):
    jitter = geometry.ground_motion(np.array([0.01, 0.01, 0.0]))
    images, poses = (
        np.tile(scene.images, (2, 1, 1, 1)),
        np.concatenate([scene.poses, jitter @ scene.poses]),
    )
    whole, first, second = (recalling.new_memory(views=9) for _ in range(3))
    whole.write(images, poses)
    for index, view in enumerate(np.random.default_rng(0).permutation(len(poses))):
        (first, second)[index % 2].write(images[view], poses[view])
    second.save(tmp_path / "second.memory")
    first.merge(recalling.load_memory(tmp_path / "second.memory"))
    assert len(whole.views) == 9
    assert poses_kept(first) == poses_kept(whole)
    assert np.abs(first.render(poses[:4]).astype(int) - whole.render(poses[:4])).max() <= 1
    whole.reset()
    assert whole.views is None


def test_smn_keeps_no_more_for_standing_still_and_none_when_told(recalling, scene):
    memory, bare = recalling.new_memory(), recalling.new_memory(views=0)
    for _ in range(3):
        memory.write(scene.images[:5], scene.poses[:5])
        bare.write(scene.images[:5], scene.poses[:5])
    assert (len(memory.views), bare.views) == (5, None)
    assert torch.equal(memory.values, bare.values)


def test_poses_a_bin_apart_never_share_one():
    bins = [
        pose_bin(camera(x, y, 0.5, yaw), 1.0)
        for x in range(-4, 4)
        for y in range(-4, 4)
        for yaw in (2.2, 3.1)
    ]
    assert len(set(bins)) == len(bins)


def test_in_a_fading_memory_the_newest_view_of_a_place_is_the_one_recalled(recalling, scene):
    memory = recalling.new_memory(fade=0.3)
    for image in (scene.images[0], 255 - scene.images[0], scene.images[1]):
        memory.write(image, scene.poses[0])
        np.testing.assert_array_equal(memory.views.images, image[None])


def test_shipped_recall_halves_the_error_of_a_view_close_to_a_written_one(model, scene):
    errors = []
    for views in (0, None):
        memory = model.new_memory(views=views)
        memory.write(scene.images, scene.poses)
        errors.append(np.sqrt(np.square(memory.render(scene.poses) * 1.0 - scene.images).mean()))
    assert errors[1] < 0.5 * errors[0]


def test_a_written_image_is_copied(recalling, scene):
    memory, image, pose = recalling.new_memory(), scene.images[0].copy(), scene.poses[0].copy()
    memory.write(image, pose)
    image[:], pose[:3, 3] = 0, 9
    np.testing.assert_array_equal(memory.views.images[0], scene.images[0])
    np.testing.assert_allclose(memory.views.poses[0], scene.poses[0])


def test_a_wild_correction_of_depth_leaves_recalls_loss_and_gradients_finite(scene):
    model = scenemem.load("smn-maze").requires_grad_(True)
    with torch.no_grad():
        for parameter in model.recall.focus.head.parameters():
            parameter *= 1e4
    state = model.new_state()
    model.observe(state, scene[:6])
    loss = model.reconstruct(state, scene[6:8]).losses["recall"]
    loss.backward()
    assert 0 < loss.item() < 20
    assert all(each.grad.isfinite().all() for each in model.recall.parameters())
