"""What holds for every model, and the parts that they share."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.distributions import Normal

from scenemem import geometry
from scenemem.frames import Frames
from scenemem.memory.protocols import Spatial
from scenemem.memory.routing import Routing
from scenemem.memory.routing_config import RoutingConfig
from scenemem.memory.scattered_keys import ScatteredKeys
from scenemem.models import weights
from scenemem.models.config import PRESETS
from scenemem.models.pixels import to_signed
from scenemem.pretrain.losses import negative_elbo
from scenemem.pretrain.muon import MuonAdamW, orthogonalise

SMALL = [name for name in PRESETS if not name.endswith(("-paper", "-any"))]


def untrained(name, **changes):
    """With no layer left at zero, so that every path carries signal."""
    model = weights.build(replace(PRESETS[name], **changes)).eval().requires_grad_(False)
    generator = torch.Generator().manual_seed(0)
    for parameter in model.parameters():
        parameter += 0.02 * torch.randn(parameter.shape, generator=generator)
    if model.config.kind == "strgqn":  # Its cells cover only the ground that it was told of.
        model.centre += torch.tensor([5.5, 5.5, 0.5])
        model.spread *= 2.6
    return model


def assert_same_images(a, b):
    assert np.abs(a.astype(int) - b).max() <= 1


def loss_on(model, scene, context, queries):
    state, images = model.new_state(), to_signed(scene.images, model.device)
    model.observe(state, scene[context])
    decoded = model.reconstruct(state, scene[queries])
    error = sum(decoded.losses.values(), (decoded.images - images[queries]).square().mean())
    return error if decoded.kl is None else error + 1e-3 * decoded.kl.mean()


@pytest.mark.parametrize("name", SMALL)
def test_writes_commute(name, scene):
    model = untrained(name)
    together, shuffled = model.new_memory(), model.new_memory()
    blank = together.render(scene.poses[12:])
    together.write(scene.images[:12], scene.poses[:12])
    for view in np.random.default_rng(0).permutation(12):
        shuffled.write(scene.images[view], scene.poses[view])
    assert_same_images(together.render(scene.poses[12:]), shuffled.render(scene.poses[12:]))
    assert np.abs(together.render(scene.poses[12:]).astype(int) - blank).max() > 3
    assert together.entropy() == pytest.approx(shuffled.entropy(), rel=1e-4)
    if isinstance(model, Spatial):
        assert torch.equal(together.keys, shuffled.keys)
        torch.testing.assert_close(together.values, shuffled.values, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("name", SMALL)
def test_a_batch_is_separate_memories_and_survives_saving(name, scene, tmp_path):
    weights.save(untrained(name), tmp_path / "model")
    model = weights.load(tmp_path / "model")
    images, poses = scene.images.reshape(3, 8, 64, 64, 3), scene.poses.reshape(3, 8, 4, 4)
    batch, single = model.new_memory(batch=3), model.new_memory()
    gains = batch.write(images[:, :6], poses[:, :6])
    assert single.write(images[2, :6], poses[2, :6]) == pytest.approx(gains[2], rel=1e-3)
    batch.reset(np.array([False, True, False]))
    batch.save(tmp_path / "memory")
    loaded = model.load_memory(tmp_path / "memory")
    assert loaded.entropy().tolist() == pytest.approx([-gains[0], 0, -gains[2]], rel=1e-4)
    assert_same_images(loaded.render(poses[:, 6:])[2], single.render(poses[2, 6:]))
    assert_same_images(batch.render(poses[:, 6])[1], model.new_memory().render(poses[1, 6]))
    np.testing.assert_allclose(loaded.read(poses[:, 7])[2], single.read(poses[2, 7]), atol=2e-3)


@pytest.mark.parametrize("name", ["smn-attention", "gqn-nearest"])
def test_growing_models_ignore_a_far_scene(name, scene):
    memory, far = untrained(name).new_memory(), geometry.ground_motion(np.array([1e5, 0, 0]))
    memory.write(scene.images[:8], scene.poses[:8])
    before, cells = memory.render(scene.poses[8:]), len(memory.values)
    memory.write(scene.images[8:16], far @ scene.poses[:8])
    assert_same_images(memory.render(scene.poses[8:]), before)
    assert len(memory.values) == pytest.approx(2 * cells, rel=0.2)


@pytest.mark.parametrize("decoder", ["direct", "convdraw"])
@pytest.mark.parametrize("name", SMALL)
def test_every_weight_gets_a_gradient_in_bf16_too(name, decoder, scene):
    model = untrained(name, decoder=decoder).requires_grad_().train()
    with torch.autocast("cpu", torch.bfloat16):
        loss = loss_on(model, scene[:4], slice(0, 3), slice(3, 4))
    loss.backward()
    for label, parameter in model.named_parameters():
        assert parameter.grad.isfinite().all(), label
        # A softmax ignores what is added to all its inputs alike.
        assert parameter.grad.any() or label.endswith("head.bias"), label


@pytest.mark.parametrize(
    ("name", "parameters"), [("smn-paper", 5.9e6), ("strgqn-paper", 8.9e6), ("gqn-paper", 7.3e6)]
)
def test_paper_presets_have_the_papers_size_and_fit_a_batch(name, parameters, scene):
    model = weights.build(replace(PRESETS[name], image_size=(32, 32)))
    scene = Frames(scene.images[:, ::2, ::2], scene.poses)
    assert sum(p.numel() for p in model.parameters()) == pytest.approx(parameters, rel=0.1)
    model.calibrate(scene)
    optimiser, losses = torch.optim.Adam(model.parameters(), 3e-4, fused=True), []
    torch.manual_seed(0)
    for _ in range(50):
        optimiser.zero_grad()
        losses.append(loss_on(model, scene[:2], slice(0, 1), slice(1, 2)))
        if losses[-1] < 0.2 * losses[0]:
            break
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.2 * losses[0]


def test_samples_differ_from_each_other_and_repeat_with_a_seed(scene, model):
    memory = untrained("gqn", decoder="convdraw").new_memory()
    samples = memory.sample(scene.poses[:2], 3, seed=1)
    assert samples.shape == (3, 2, 64, 64, 3)
    assert (samples[0] != samples[1]).mean() > 0.5
    np.testing.assert_array_equal(memory.sample(scene.poses[:2], 3, seed=1), samples)
    with pytest.raises(ValueError, match="convdraw"):
        model.new_memory().sample(scene.poses[0], 2)


def test_the_elbo_is_in_nats_an_image_on_pixels_from_0_to_1():
    mean, target = torch.rand(2, 5, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    expected = 3 - Normal(mean, 0.7).log_prob(target).sum((1, 2, 3))
    torch.testing.assert_close(
        negative_elbo(4 * mean - 2, 4 * target - 2, torch.tensor(3.0), 0.7), expected
    )


def test_routing_follows_the_papers_equations():
    torch.manual_seed(0)
    routing = Routing((2, 3), RoutingConfig(embedding=4, sharpness=2))
    places = torch.randn(1, 5, 3)
    maps, values = torch.randn(1, 7, 2, 3), torch.randn(1, 5, 7)
    keys = routing.key_network(places[0])
    relation = 2 * keys[:, :4] @ routing.position_network(routing.pixels).T
    mask = keys[:, 4:].sigmoid()
    saved = relation.softmax(1) @ maps[0].flatten(1).T * mask
    loaded = relation.softmax(0).T @ ((4 * values[0].sigmoid() - 2) * mask)
    torch.testing.assert_close(routing.save(maps, places)[0][0], saved)
    torch.testing.assert_close(routing.load(values, places)[0].flatten(1).T, loaded)


def test_sampled_keys_fill_each_tile_evenly_and_differ_between_tiles():
    keys = ScatteredKeys(PRESETS["smn"].lattice, 400, 10).of_tiles(np.array([[0, 0], [-7, 50_000]]))
    unit = (keys - np.array([[[0, 0, 0]], [[-14, 100_000, 0]]])) / (2, 2, 1)
    for tile in unit:
        assert np.abs(np.histogramdd(tile, 2, [(0, 1)] * 3)[0] - 50).max() <= 8
    assert np.abs(unit[0] - unit[1]).min() > 0


def test_filling_in_commutes_with_turns_and_reflections_after_training(scene):
    model = weights.build(PRESETS["smn"])
    optimiser = MuonAdamW(model, model.hidden_weights(), 1e-2)
    for _ in range(4):
        optimiser.zero_grad()
        loss_on(model, scene[:6], slice(0, 4), slice(4, 6)).backward()
        model.tie_gradients()
        optimiser.step()
    cells, summary = torch.randn(1, 16, 24, 4, 16), torch.randn(1, 56)
    field = model.fill(cells, summary)
    assert (field - model.fill.cell_head(cells)).std() > 0.05
    for move in (lambda x: x.rot90(1, (1, 2)), lambda x: x.flip(1)):
        torch.testing.assert_close(
            model.fill(move(cells).contiguous(), summary), move(field), atol=2e-3, rtol=0
        )


@pytest.mark.parametrize("shape", [(24, 200), (96, 32)])
def test_orthogonalising_keeps_directions_and_evens_their_sizes(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    matrix *= torch.linspace(0.1, 1, shape[0])[:, None]
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    inner = left.T @ orthogonalise([matrix])[0] @ right.T
    torch.testing.assert_close(inner, inner.diag().diag(), atol=1e-3, rtol=0)
    assert 0.6 < inner.diag().min() < inner.diag().max() < 1.25
