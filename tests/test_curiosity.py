import pytest
import torch

from scenemem.agents.curiosity import MEAN_BONUS, GainScale

NONE_FIRST = torch.zeros(4, dtype=torch.bool)


def test_models_whose_gains_differ_in_size_are_paid_alike():
    gains = torch.rand(200, 4, generator=torch.Generator().manual_seed(0)) ** 3
    paid = {}
    for size in (1, 400):
        scale = GainScale()
        paid[size] = torch.stack([scale(size * gain, NONE_FIRST) for gain in gains])
    torch.testing.assert_close(paid[1], paid[400])
    assert paid[1].mean().item() == pytest.approx(MEAN_BONUS, rel=0.1)


def test_first_frames_and_rises_in_entropy_earn_nothing():
    first = torch.tensor([True, False, False, False])
    paid = GainScale()(torch.tensor([900.0, -5, 1, 2]), first)
    assert paid.tolist() == pytest.approx([0, 0, MEAN_BONUS, 2 * MEAN_BONUS])
    assert not GainScale()(torch.zeros(4), NONE_FIRST).any()
