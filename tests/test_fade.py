import numpy as np
import pytest
import torch

from scenemem.models import weights
from scenemem.models.config import PRESETS
from scenemem.sim import layouts, renderer, scenes


def test_a_taken_ball_fades_from_renders(model):
    maze, _ = scenes.random_ball_maze(np.random.default_rng(0), 7, balls=1)
    maze.layouts[0], maze.objects["position"] = layouts.empty_room(7), 3.5
    angles = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    ring = np.column_stack([3.5 - 1.3 * np.cos(angles), 3.5 - 1.3 * np.sin(angles), angles])
    before, asked = renderer.render(maze, ring), ring[:1] + np.array([0.2, 0, 0])
    with_ball = renderer.render(maze, asked)
    maze.objects["radius"] = 0
    after, without = renderer.render(maze, ring), renderer.render(maze, asked)
    ball = (with_ball != without).any(-1)

    def redness(images):
        return (images[ball].astype(float) @ (1, -0.5, -0.5)).mean()

    left = {}
    for fade, views in ((0, 0), (0.2, 0), (0.2, None)):
        memory = model.new_memory(fade=fade, views=views)
        memory.write(np.stack([before] * 3), np.stack([ring] * 3))
        shown = redness(memory.render(asked)) - redness(without)
        assert shown > 40
        memory.write(after, ring)
        left[fade, views] = (redness(memory.render(asked)) - redness(without)) / shown
    assert left[0, 0] > 0.6
    assert max(left[0.2, 0], left[0.2, None]) < 0.25


def test_fading_changes_no_entropy_and_survives_a_save(model, scene, tmp_path):
    plain, fading = model.new_memory(), model.new_memory(fade=0.5)
    for memory in (plain, fading):
        memory.write(scene.images, scene.poses)
    assert fading.entropy() == pytest.approx(plain.entropy(), rel=1e-4)
    fading.save(tmp_path / "memory")
    loaded = model.load_memory(tmp_path / "memory")
    for memory in (fading, loaded):
        memory.write(255 - scene.images[0], scene.poses[0])
    torch.testing.assert_close(loaded.values, fading.values)


@pytest.mark.parametrize("name", ["smn", "smn-attention", "strgqn", "gqn"])
def test_fading_views_apply_in_order_however_they_are_batched(name, scene, fresh):
    model, views = fresh(name), scene[:6]
    orders = np.array([np.arange(6), np.arange(6)[::-1]])
    together, alone = model.new_memory(2, fade=0.3), model.new_memory(fade=0.3)
    together.write(views.images[orders], views.poses[orders])
    for image, pose in zip(views.images, views.poses, strict=True):
        alone.write(image, pose)
    torch.testing.assert_close(together.values[0], alone.values, atol=1e-4, rtol=1e-4)
    assert (together.values[1] - alone.values).abs().max() > 0.01


def test_a_fade_that_cannot_work_is_refused(model):
    with pytest.raises(ValueError, match="from 0 to 1"):
        model.new_memory(fade=float("nan"))
    with pytest.raises(ValueError, match="cannot fade"):
        weights.build(PRESETS["gqn-nearest"]).new_memory(fade=0.1)
