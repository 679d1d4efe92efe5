"""The memory that users hold, with the shipped model."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from test_ray_controller import tilted

from scenemem import geometry
from scenemem.models import weights
from scenemem.sim import cameras, renderer, scenes

FAR = geometry.ground_motion(np.array([100_000.0, -100_000, 0]))


def rmse(a, b):
    return np.sqrt(np.square(a.astype(float) - b).mean((-1, -2, -3))).mean()


def remember(model, views):
    memory = model.new_memory()
    memory.write(views.images, views.poses)
    return memory


def test_entropy_is_that_of_the_evidence_and_gains_add_up_to_it(model, scene):
    memory = model.new_memory()
    gains = [
        memory.write(image, pose) for image, pose in zip(scene.images, scene.poses, strict=True)
    ]
    bits = torch.distributions.Bernoulli(logits=memory.values[:, -2:].double().sum(1))
    assert memory.entropy() == pytest.approx((bits.entropy() - np.log(2)).sum().item(), rel=1e-4)
    assert sum(gains) == pytest.approx(-memory.entropy())
    assert min(gains) >= 0


def test_empty_cells_change_no_entropy(model, scene):
    tiles = remember(model, scene).state.tiles
    before, count = tiles.entropy(), tiles.count(0)
    tiles.touch(np.zeros(50, int), np.arange(100, 200).reshape(50, 2))
    assert tiles.count(0) == count + 50
    assert tiles.entropy() == before


def test_a_far_scene_changes_no_render_here_and_costs_about_as_much_again(model, scene, tmp_path):
    memory = remember(model, scene[:16])
    before, cells = memory.render(scene.poses[16:]), len(memory.keys)
    memory.save(tmp_path / "one")
    memory.write(255 - scene.images[:16], FAR @ scene.poses[:16])
    memory.save(tmp_path / "two")
    np.testing.assert_array_equal(memory.render(scene.poses[16:]), before)
    assert 1.5 < len(memory.keys) / cells < 2.5
    assert (tmp_path / "two").stat().st_size < 2.5 * (tmp_path / "one").stat().st_size
    assert len(memory.state.tiles.values) < 12 * memory.state.tiles.count(0)


def test_a_scene_far_from_the_origin_renders_as_it_does_near_it(model, scene):
    here, there = (
        remember(model, views[:16]).render(views.poses[16:]) for views in (scene, scene.moved(FAR))
    )
    assert rmse(here, there) < 0.2


def test_a_render_does_not_depend_on_what_else_is_asked(model, scene):
    memory = remember(model, scene[:16])
    alone = np.stack([memory.render(pose) for pose in scene.poses])
    assert np.abs(alone.astype(int) - memory.render(scene.poses)).max() <= 1


def test_a_write_reaches_the_next_render(model, scene):
    memory = model.new_memory()
    blank = memory.render(scene.poses[0])
    memory.write(scene.images[0], scene.poses[0])
    assert rmse(memory.render(scene.poses[0]), scene.images[0]) < 0.6 * rmse(blank, scene.images[0])
    memory.reset()
    np.testing.assert_array_equal(memory.render(scene.poses[0]), blank)
    assert (memory.entropy(), len(memory.keys)) == (0, 0)


def test_a_thousand_writes_of_one_view_leave_renders_sound(model, scene):
    memory = remember(model, scene[:16])
    before = rmse(memory.render(scene.poses), scene.images)
    repeated = scene[np.zeros(1000, int)]
    memory.write(repeated.images, repeated.poses)
    assert rmse(memory.render(scene.poses), scene.images) < 1.25 * before


def rotated_view(scene, ground, pitch, roll):
    """A pitched and rolled camera sees a homography of a wider level one."""
    wide = torch.tensor(renderer.render(scene, ground[None], size=192, fov=136)).permute(0, 3, 1, 2)
    pose, level = tilted(ground, pitch, roll)[0], tilted(ground, 0, 0)[0]
    slopes = (np.arange(64) - 31.5) / 32 * np.tan(np.radians(40))
    rays = (
        np.stack([*np.meshgrid(slopes, slopes), np.ones((64, 64))], -1)
        @ pose[:3, :3].T
        @ level[:3, :3]
    )
    grid = torch.tensor(rays[..., :2] / rays[..., 2:] / np.tan(np.radians(68)))[None]
    image = F.grid_sample(wide.double(), grid, padding_mode="border", align_corners=False)
    return image[0].permute(1, 2, 0).round().byte().numpy(), pose, level


def test_pitched_and_rolled_cameras_render_and_write(model):
    rng, errors = np.random.default_rng(0), []
    for _ in range(4):
        maze = scenes.random_maze(rng, 11)
        ground = cameras.scattered(rng, maze, 50, area=6)
        images = renderer.render(maze, ground)
        tilts = rng.choice([-1, 1], (50, 2)) * (0.15, 0.25)
        rotated = (
            rotated_view(maze, each, *tilt) for each, tilt in zip(ground, tilts, strict=True)
        )
        seen, poses, levels = map(np.stack, zip(*rotated, strict=True))
        upright, true, untrue = (model.new_memory() for _ in range(3))
        upright.write(images[:40], ground[:40])
        true.write(seen[:40], poses[:40])
        untrue.write(seen[:40], levels[:40])
        renders = [rmse(upright.render(asked[40:]), seen[40:]) for asked in (poses, levels)]
        writes = [rmse(memory.render(ground[40:]), images[40:]) for memory in (true, untrue)]
        errors.append([renders, writes])
    (render, render_as_if_level), (write, write_as_if_level) = np.mean(errors, 0)
    assert render < 0.7 * render_as_if_level
    assert write < 0.95 * write_as_if_level


def test_the_read_shows_a_wall_ahead_and_nothing_behind(model):
    room, pose = scenes.random_room(np.random.default_rng(0)), np.array([6.5, 4.5, 0])
    room.objects["radius"] = 0
    memory = model.new_memory()
    memory.write(renderer.render(room, pose[None])[0], pose)
    code = memory.read(pose)
    assert code.shape == (10, 24, 17)
    radii = np.geomspace(0.375, 6, 10)
    assert radii[code[:, 12, 14].argmax()] == pytest.approx(1.5, rel=0.4)
    assert code[0, 12, 15] > 0.25
    assert not code[2:, :4].any()
    turned = memory.read(pose + np.array([0, 0, np.pi / 2]))
    np.testing.assert_allclose(turned, np.roll(code, -6, axis=1))


def test_tensors_ground_poses_and_matrices_agree(model, scene):
    ground = geometry.matrix_to_ground(scene.poses)
    memory = model.new_memory()
    memory.write(torch.from_numpy(scene.images), torch.from_numpy(ground))
    rendered = memory.render(torch.from_numpy(ground).view(4, 6, 3))
    assert (rendered.shape, rendered.dtype) == ((4, 6, 64, 64, 3), torch.uint8)
    assert rmse(rendered.flatten(0, 1).numpy(), remember(model, scene).render(scene.poses)) < 0.1


def spoiled(poses, row, column, value):
    poses = poses.copy()
    poses[-1, row, column] = value
    return poses


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda images, poses: (images[:, :32], poses), "of shape"),
        (lambda images, poses: (images.transpose(0, 3, 1, 2), poses), "of shape"),
        (lambda images, poses: (images / 255, poses), "uint8"),
        (lambda images, poses: (images, poses[1:]), "of shape"),
        (lambda images, poses: (images, poses[:, :3]), "expected poses"),
        (lambda images, poses: (images, spoiled(poses, 0, 3, np.nan)), "NaN"),
        (lambda images, poses: (images, np.full((48, 3), np.inf)), "NaN"),
        (lambda images, poses: (images, spoiled(poses, 0, 0, 2)), "no rigid motion"),
        (lambda images, poses: (images, poses * (-1, 1, 1, 1)), "mirrors"),
        (lambda images, poses: (images, poses.swapaxes(1, 2)), "transposed"),
        (lambda images, poses: (images, spoiled(poses, 2, 3, 7)), "height 7"),
        (lambda images, poses: (images, spoiled(poses, 0, 3, 1e12)), "from the origin"),
    ],
)
def test_bad_input_raises_and_changes_nothing(model, scene, spoil, cause):
    memory, many = remember(model, scene[:2]), scene[np.arange(48) % 24]
    values, entropy = memory.values, memory.entropy()
    with pytest.raises(ValueError, match=cause) as error:
        memory.write(*spoil(many.images, many.poses))
    assert "\n" not in str(error.value)
    assert torch.equal(memory.values, values)
    assert memory.entropy() == entropy


def test_a_batched_memory_refuses_other_batch_sizes_and_index_masks(model, scene):
    memory = model.new_memory(batch=2)
    with pytest.raises(ValueError, match="holds 2 scenes"):
        memory.write(scene.images[:4], scene.poses[:4])
    with pytest.raises(ValueError, match="boolean mask"):
        memory.reset([0, 1])


def test_missing_cut_damaged_and_foreign_files_are_refused(model, scene, tmp_path):
    path = tmp_path / "maze.memory"
    with pytest.raises(ValueError, match="no such file"):
        model.load_memory(path)
    remember(model, scene).save(path)
    whole = path.read_bytes()
    with pytest.raises(ValueError, match="other weights"):
        weights.build(model.config).load_memory(path)
    with pytest.raises(ValueError, match="not a scenemem model file but a scenemem memory"):
        weights.load(path)
    for content, cause in (
        (whole[:-100], "cut"),
        (whole[:-1] + bytes([whole[-1] ^ 1]), "damaged"),
        (whole.replace(b'version\\": 3', b'version\\": 9'), "version 9"),
    ):
        path.write_bytes(content)
        with pytest.raises(ValueError, match=cause):
            model.load_memory(path)
