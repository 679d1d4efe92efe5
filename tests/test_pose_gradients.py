"""Renders have true slopes in their poses."""

import numpy as np
import pytest
import torch
from boxes import PILLAR, ROOM, circling, photograph

import scenemem
from scenemem import geometry
from scenemem.models.config import PRESETS


def slopes_agree(model, memory, ground, step):
    """The cosine between the gradient and central differences, and the ratio of their sizes."""
    render, ground = scenemem.Render(model), torch.tensor(ground, requires_grad=True)
    nudges = step * torch.eye(3, dtype=torch.float64)
    with torch.no_grad():
        differences = (render(memory, ground + nudges) - render(memory, ground - nudges)) / (
            2 * step
        )
    image = render(memory, ground)
    found = torch.stack(
        [torch.autograd.grad(image, ground, each, retain_graph=True)[0] for each in differences]
    )
    expected = (differences.flatten(1) @ differences.flatten(1).T).double()
    return torch.cosine_similarity(
        found.flatten(), expected.flatten(), 0
    ), found.norm() / expected.norm()


@pytest.mark.parametrize("name", ["gqn", "gqn-nearest", "strgqn", "smn-attention", "smn-maze"])
def test_gradients_match_finite_differences(name, scene, fresh):
    model = fresh(name) if name in PRESETS else scenemem.load(name)
    memory = model.new_memory(views=0)
    memory.write(scene.images[:8], scene.poses[:8])
    cosine, ratio = slopes_agree(model, memory, geometry.matrix_to_ground(scene.poses[9]), 2e-4)
    assert cosine > 0.98
    assert ratio == pytest.approx(1, abs=0.15)


def test_gradient_descent_finds_a_pose_in_smn_any():
    model, frames = scenemem.load("smn-any"), photograph(ROOM, [PILLAR], circling(36)[:11])
    memory, written = model.new_memory(), frames[np.arange(11) != 5]
    memory.write(written.images, written.poses, written.intrinsics, written.depth)
    true = geometry.matrix_to_ground(frames.poses[5])
    pose = torch.tensor(true + np.array([0.12, -0.1, 0.04]), requires_grad=True)
    optimiser, target = (
        torch.optim.Adam([pose], 0.015, (0.7, 0.99)),
        torch.from_numpy(frames.images[5]) / 255,
    )
    for _ in range(40):
        optimiser.zero_grad()
        (scenemem.Render(model)(memory, pose) - target).square().mean().backward()
        optimiser.step()
    np.testing.assert_allclose(pose.detach(), true, atol=0.035)
