"""A memory's answers depend on its weights and on what was written, and on nothing else."""

import contextlib
import copy
import dataclasses
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import scenemem
from scenemem import geometry
from scenemem.models import weights
from scenemem.models.config import PRESETS


def remember(model, scene, **options):
    memory = model.new_memory(**options)
    memory.write(scene.images, scene.poses)
    return memory


def answers(memory, scene):
    plan = np.nan_to_num(memory.floor_plan().occupancy)
    return memory.render(scene.poses[:2]), memory.read(scene.poses[:2]), plan, memory.values


def assert_same(first, second):
    for a, b in zip(first, second, strict=True):
        np.testing.assert_array_equal(a, b, strict=True)


def test_answers_follow_weights_that_change(model, scene):
    changed = copy.deepcopy(model)
    memory = remember(changed, scene)
    before = answers(memory, scene)
    for weight in changed.fill.parameters():
        weight.data.mul_(0.5)
    assert_same(answers(memory, scene), answers(remember(changed, scene), scene))
    assert np.abs(answers(memory, scene)[2] - before[2]).max() > 0.1


def test_a_module_in_training_mode_changes_no_render(model, scene):
    own = copy.deepcopy(model)
    memory = remember(own, scene)
    before = memory.render(scene.poses)
    scenemem.Read(own).train()
    assert not own.training
    own.requires_grad_(True).train()
    np.testing.assert_array_equal(memory.render(scene.poses), before)


def test_threads_can_share_a_batch(model, scene):
    def fill(memory):
        for step in range(12):
            shift = geometry.ground_motion(np.array([5.0 * step, 0, 0]))
            memory.write(scene.images[step], shift @ scene.poses[step])
        return memory.entropy()

    batch = model.new_memory(4)
    with ThreadPoolExecutor(4) as pool:
        entropies = list(pool.map(fill, [batch[index] for index in range(4)]))
    assert entropies == [pytest.approx(fill(model.new_memory()), rel=1e-5)] * 4


@contextlib.contextmanager
def float64():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("name", ["smn-maze", "smn-any"])
@pytest.mark.parametrize(
    "setting",
    [torch.inference_mode, float64, lambda: torch.autocast("cpu"), lambda: torch.device("meta")],
)
def test_torchs_global_settings_do_not_leak_in(name, setting, scene):
    scene = scene[:5]
    expected = answers(remember(scenemem.load(name), scene), scene)
    with setting():
        memory = remember(scenemem.load(name), scene)
        found = answers(memory, scene)
    assert_same(found, expected)
    memory.write(scene.images[0], scene.poses[0])
    memory.reset()
    assert memory.entropy() == 0


def test_a_memory_belongs_to_what_gives_its_cells_their_meaning(model, scene, tmp_path):
    remember(model, scene).save(path := tmp_path / "a.memory")
    rescaled, retrained, renamed = (copy.deepcopy(model) for _ in range(3))
    rescaled.config = dataclasses.replace(model.config, lattice=model.config.lattice.resized(0.5))
    retrained.encoder.head.bias.add_(0.1)
    for other in (rescaled, retrained):
        with pytest.raises(ValueError, match="other weights or geometry"):
            other.load_memory(path)
    renamed.eyes, renamed.recall = renamed.encoder, None
    del renamed.encoder
    renamed.decoder.head.bias.add_(0.1)
    assert torch.equal(renamed.load_memory(path).values, model.load_memory(path).values)


def test_a_memory_finds_weights_that_moved_with_it_and_names_lost_ones(scene, tmp_path):
    (tmp_path / "old").mkdir()
    weights.save(weights.build(PRESETS["smn"]), tmp_path / "old/mine.safetensors")
    memory = remember(scenemem.load(tmp_path / "old/mine.safetensors"), scene)
    memory.save(tmp_path / "old/a.memory")
    folder = (tmp_path / "old").rename(tmp_path / "new")
    assert torch.equal(scenemem.load_memory(folder / "a.memory").values, memory.values)
    (folder / "mine.safetensors").unlink()
    with pytest.raises(ValueError, match=r"'mine\.safetensors'"):
        scenemem.load_memory(folder / "a.memory")


def test_routes_take_matrices_and_odometry_takes_any_frame(model, scene):
    memory, ground = remember(model, scene), geometry.matrix_to_ground(scene.poses)
    np.testing.assert_array_equal(memory.route(*scene.poses[:2]), memory.route(*ground[:2]))
    images, poses = scene.images[:3], scene.poses[:3]
    lifted = geometry.compose(np.eye(3), np.array([0, 0, 3.0]))
    for motion in (np.linalg.inv(poses[0]), lifted):
        found = memory.locate(images, motion @ poses, full=True)[0]
        np.testing.assert_allclose(found, memory.locate(images, poses, full=True)[0], atol=1e-3)
    np.testing.assert_allclose(found, poses[-1], atol=0.3)


def test_attention_puts_what_lies_on_a_pitched_cameras_axis_on_its_axis():
    model = weights.build(PRESETS["smn-attention"])
    pose = geometry.tilt(geometry.ground_to_matrix(np.array([[1, 2, 0.7]]), 0.5), np.radians([20]))
    ahead = pose[:, None, :3, 3] + 2 * pose[:, None, :3, 2]
    np.testing.assert_allclose(model.in_camera(ahead, pose)[0, 0], [0, 0, 2], atol=1e-6)


def test_muon_takes_hidden_layers_whatever_they_are_called():
    model = weights.build(PRESETS["smn"])
    model.headland, model.out = torch.nn.Linear(32, 32), model.encoder.head
    del model.encoder.head
    hidden = {id(weight) for weight in model.hidden_weights()}
    assert id(model.headland.weight) in hidden
    assert id(model.out.weight) not in hidden
