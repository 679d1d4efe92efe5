import torch
from hypothesis import given
from hypothesis import strategies as st

from scenemem.memory.interpolate import interpolate, sum_samples, sum_with_grid_sample


@given(st.integers(0, 10**6), st.tuples(*[st.integers(2, 6)] * 3, st.sampled_from([1, 2, 16])))
def test_values_and_gradients_match_grid_sample(seed, shape):
    generator = torch.Generator().manual_seed(seed)
    volume = torch.randn(shape, generator=generator).requires_grad_()
    points = (torch.rand(3, 50, 4, generator=generator) * 7 - 1).requires_grad_()
    weights = torch.randn(50, 4, generator=generator).relu().requires_grad_()
    upstream = torch.randn(50, shape[3], generator=generator)
    ours, torchs = (
        (
            sampled := lookup(volume, points, weights),
            *torch.autograd.grad(sampled, (volume, points, weights), upstream),
        )
        for lookup in (sum_samples, sum_with_grid_sample)
    )
    torch.testing.assert_close(ours, torchs, atol=1e-4, rtol=1e-4)


def test_points_that_are_not_finite_stay_within_the_volume():
    volume = torch.arange(8.0).view(2, 2, 2, 1)
    points = torch.tensor([[torch.nan, torch.inf, -torch.inf]]).expand(3, 3)
    assert interpolate(volume, points).flatten().tolist() == [0, 7, 0]
