"""Weighted sums of trilinear lookups: `grid_sample`, with a faster kernel on the CPU.

torch's CPU kernel walks the channels one by one, and stores every sample. Here channels are
adjacent, so the loops vectorise, and a sample of weight 0 costs nothing.
"""

from typing import Any

import numba
import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from scenemem.kernels import kernel

type Volume = Float[Tensor, "a b c channel"]
"""A batch of images or volumes is one volume, stacked along its first axis."""


def interpolate(
    volume: Volume, points: Float[Tensor, "3 point"], weights: Float[Tensor, " point"] | None = None
) -> Float[Tensor, "point channel"]:
    """Sample at fractional indices (a, b, c); points outside take the border's value."""
    weights = torch.ones_like(points[0]) if weights is None else weights
    return sum_samples(volume, points[..., None], weights[:, None])


def sum_samples(
    volume: Volume, points: Float[Tensor, "3 group sample"], weights: Float[Tensor, "group sample"]
) -> Float[Tensor, "group channel"]:
    """A weight of exactly 0 turns its sample off, and gets no gradient."""
    if volume.device.type == "cpu":
        return _SumSamples.apply(*(each.float().contiguous() for each in (volume, points, weights)))
    return sum_with_grid_sample(volume.float(), points, weights)


def sum_with_grid_sample(
    volume: Volume, points: Float[Tensor, "3 group sample"], weights: Float[Tensor, "group sample"]
) -> Float[Tensor, "group channel"]:
    grid = ((2 * points.movedim(0, -1) + 1) / points.new_tensor(volume.shape[:3]) - 1).flip(-1)
    sampled = F.grid_sample(
        volume.movedim(-1, 0)[None], grid[None, None], padding_mode="border", align_corners=False
    )
    return (sampled[0, :, 0] * (weights * (weights != 0))).sum(2).T


class _SumSamples(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, volume: Tensor, points: Tensor, weights: Tensor) -> Tensor:
        ctx.save_for_backward(volume, points, weights)
        sums = volume.new_zeros(len(weights), volume.shape[3])
        _gather(*_arguments(volume, points, weights, sums))
        return sums

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, ...]:  # type: ignore[override]
        inputs = ctx.saved_tensors
        gradients = tuple(map(torch.zeros_like, inputs))
        _scatter(*_arguments(*inputs, upstream.contiguous(), *gradients))
        return gradients


def _arguments(volume: Tensor, *others: Tensor) -> list[Any]:
    """A tuple's length is part of its type, so each number of channels gets unrolled loops."""
    return [(0,) * volume.shape[3], *(tensor.detach().numpy() for tensor in (volume, *others))]


_ONE = np.float32(1)
# Finite-only arithmetic stays off, so that a NaN cannot become a wild index.
_kernel = kernel(fastmath={"reassoc", "contract", "nsz"})


@numba.njit
def _corners(position: np.float32, size: int) -> tuple[Any, Any, Any, Any]:
    """The two neighbouring indices, the upper one's share, and that share's derivative."""
    inside = 0 < position < size - 1
    clamped = position if inside else np.float32(size - 1 if position > 0 else 0)
    low = int(clamped)
    high = min(low + 1, size - 1)
    return np.uint64(low), np.uint64(high), clamped - np.float32(low), np.float32(inside)


@_kernel
def _gather(channels: Any, volume: Any, points: Any, weights: Any, sums: Any) -> None:
    for group, sample in np.ndindex(weights.shape):
        weight = weights[group, sample]
        if weight == 0:
            continue
        a0, a1, fa, _ = _corners(points[0, group, sample], volume.shape[0])
        b0, b1, fb, _ = _corners(points[1, group, sample], volume.shape[1])
        c0, c1, fc, _ = _corners(points[2, group, sample], volume.shape[2])
        for a, wa in ((a0, weight * (_ONE - fa)), (a1, weight * fa)):
            if wa == 0:
                continue
            for k in range(len(channels)):
                low = (_ONE - fc) * volume[a, b0, c0, k] + fc * volume[a, b0, c1, k]
                high = (_ONE - fc) * volume[a, b1, c0, k] + fc * volume[a, b1, c1, k]
                sums[group, k] += wa * (low + fb * (high - low))


@_kernel
def _scatter(
    channels: Any,
    volume: Any,
    points: Any,
    weights: Any,
    upstream: Any,
    to_volume: Any,
    to_points: Any,
    to_weights: Any,
) -> None:
    for group, sample in np.ndindex(weights.shape):
        weight = weights[group, sample]
        if weight == 0:
            continue
        a0, a1, fa, sa = _corners(points[0, group, sample], volume.shape[0])
        b0, b1, fb, sb = _corners(points[1, group, sample], volume.shape[1])
        c0, c1, fc, sc = _corners(points[2, group, sample], volume.shape[2])
        da = db = dc = total = np.float32(0)
        # On a whole first index, as in a batch of images, the next plane plays no part.
        sa = sa if fa > 0 else np.float32(0)
        for a, wa, ga in ((a0, _ONE - fa, -sa), (a1, fa, sa)):
            if wa == 0:
                continue
            plane = along_b = along_c = np.float32(0)
            for k in range(len(channels)):
                low_step = volume[a, b0, c1, k] - volume[a, b0, c0, k]
                high_step = volume[a, b1, c1, k] - volume[a, b1, c0, k]
                low = volume[a, b0, c0, k] + fc * low_step
                rise = volume[a, b1, c0, k] + fc * high_step - low
                plane += upstream[group, k] * (low + fb * rise)
                along_b += upstream[group, k] * rise
                along_c += upstream[group, k] * (low_step + fb * (high_step - low_step))
            da, db, dc = da + ga * plane, db + wa * sb * along_b, dc + wa * sc * along_c
            total += wa * plane
            for b, wb in ((b0, weight * wa * (_ONE - fb)), (b1, weight * wa * fb)):
                for c, share in ((c0, wb * (_ONE - fc)), (c1, wb * fc)):
                    for k in range(len(channels)):
                        to_volume[a, b, c, k] += share * upstream[group, k]
        for axis, slope in enumerate((da, db, dc)):
            to_points[axis, group, sample] = weight * slope
        to_weights[group, sample] = total
