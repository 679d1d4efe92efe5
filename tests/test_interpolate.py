import torch
from hypothesis import given
from hypothesis import strategies as st

from scenemem.memory.interpolate import interpolate, interpolate_with_grid_sample


@given(st.integers(0, 10**6), st.tuples(*[st.integers(2, 6)] * 3, st.integers(1, 19)))
def test_values_and_gradients_match_grid_sample(seed, shape):
    generator = torch.Generator().manual_seed(seed)
    volume = torch.randn(shape, generator=generator).requires_grad_()
    points = (torch.rand(3, 50, generator=generator) * 7 - 1).requires_grad_()
    upstream = torch.randn(50, shape[3], generator=generator)
    ours, torchs = (
        (
            sampled := lookup(volume, points),
            *torch.autograd.grad(sampled, (volume, points), upstream),
        )
        for lookup in (interpolate, interpolate_with_grid_sample)
    )
    torch.testing.assert_close(ours, torchs, atol=1e-4, rtol=1e-4)


def test_points_that_are_not_finite_stay_within_the_volume():
    volume = torch.arange(8.0).view(2, 2, 2, 1)
    points = torch.tensor([[torch.nan, torch.inf, -torch.inf]]).expand(3, 3)
    assert interpolate(volume, points).flatten().tolist() == [0, 7, 0]
