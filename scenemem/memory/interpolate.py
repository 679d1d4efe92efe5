"""Trilinear lookup in a channels-last volume: `grid_sample`, with a faster kernel on the CPU.

torch's CPU kernel walks the channels one by one; here they are adjacent, so the loops vectorise.
"""

from typing import Any

import numba
import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor


def interpolate(
    volume: Float[Tensor, "a b c channel"], points: Float[Tensor, "3 point"]
) -> Float[Tensor, "point channel"]:
    """Sample at fractional indices (a, b, c); points outside take the border's value.

    A batch of images or volumes is one volume, stacked along its first axis.
    """
    volume = volume.float()
    if volume.device.type == "cpu":
        return _Interpolate.apply(volume.contiguous(), points.contiguous())
    return interpolate_with_grid_sample(volume, points)


def interpolate_with_grid_sample(
    volume: Float[Tensor, "a b c channel"], points: Float[Tensor, "3 point"]
) -> Float[Tensor, "point channel"]:
    grid = ((2 * points.T + 1) / points.new_tensor(volume.shape[:3]) - 1).flip(-1)
    sampled = F.grid_sample(
        volume.movedim(-1, 0)[None],
        grid[None, None, None],
        padding_mode="border",
        align_corners=False,
    )
    return sampled[0, :, 0, 0].T


class _Interpolate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, volume: Tensor, points: Tensor) -> Tensor:
        ctx.save_for_backward(volume, points)
        sampled = volume.new_zeros(points.shape[1], volume.shape[3])
        _gather(*_arrays(volume, points, sampled))
        return sampled

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        volume, points = ctx.saved_tensors
        gradients = torch.zeros_like(volume), torch.empty_like(points)
        _scatter(*_arrays(volume, points, upstream.contiguous(), *gradients))
        return gradients


def _arrays(*tensors: Tensor) -> list[np.ndarray]:
    return [tensor.detach().numpy() for tensor in tensors]


_ONE = np.float32(1)
# Finite-only arithmetic stays off, so that a NaN cannot become a wild index.
_FAST = {"reassoc", "contract", "nsz"}


@numba.njit(inline="always")
def _corners(position: np.float32, size: int) -> tuple[Any, Any, Any, Any]:
    """The two neighbouring indices, the upper one's share, and that share's derivative."""
    inside = 0 < position < size - 1
    clamped = position if inside else np.float32(size - 1 if position > 0 else 0)
    low = int(clamped)
    high = min(low + 1, size - 1)
    return np.uint64(low), np.uint64(high), clamped - np.float32(low), np.float32(inside)


@numba.njit(cache=True, nogil=True, fastmath=_FAST)
def _gather(volume: Any, points: Any, sampled: Any) -> None:
    for point in range(points.shape[1]):
        a0, a1, fa, _ = _corners(points[0, point], volume.shape[0])
        b0, b1, fb, _ = _corners(points[1, point], volume.shape[1])
        c0, c1, fc, _ = _corners(points[2, point], volume.shape[2])
        for a, wa in ((a0, _ONE - fa), (a1, fa)):
            if wa == 0:
                continue
            for k in range(volume.shape[3]):
                low = (_ONE - fc) * volume[a, b0, c0, k] + fc * volume[a, b0, c1, k]
                high = (_ONE - fc) * volume[a, b1, c0, k] + fc * volume[a, b1, c1, k]
                sampled[point, k] += wa * (low + fb * (high - low))


@numba.njit(cache=True, nogil=True, fastmath=_FAST)
def _scatter(volume: Any, points: Any, upstream: Any, to_volume: Any, to_points: Any) -> None:
    for point in range(points.shape[1]):
        a0, a1, fa, sa = _corners(points[0, point], volume.shape[0])
        b0, b1, fb, sb = _corners(points[1, point], volume.shape[1])
        c0, c1, fc, sc = _corners(points[2, point], volume.shape[2])
        da = db = dc = np.float32(0)
        # On a whole first index, as in a batch of images, the next plane plays no part.
        sa = sa if fa > 0 else np.float32(0)
        for a, wa, ga in ((a0, _ONE - fa, -sa), (a1, fa, sa)):
            if wa == 0:
                continue
            plane = along_b = along_c = np.float32(0)
            for k in range(volume.shape[3]):
                low_step = volume[a, b0, c1, k] - volume[a, b0, c0, k]
                high_step = volume[a, b1, c1, k] - volume[a, b1, c0, k]
                low = volume[a, b0, c0, k] + fc * low_step
                rise = volume[a, b1, c0, k] + fc * high_step - low
                plane += upstream[point, k] * (low + fb * rise)
                along_b += upstream[point, k] * rise
                along_c += upstream[point, k] * (low_step + fb * (high_step - low_step))
            da, db, dc = da + ga * plane, db + wa * sb * along_b, dc + wa * sc * along_c
            for b, wb in ((b0, wa * (_ONE - fb)), (b1, wa * fb)):
                for c, weight in ((c0, wb * (_ONE - fc)), (c1, wb * fc)):
                    for k in range(volume.shape[3]):
                        to_volume[a, b, c, k] += weight * upstream[point, k]
        to_points[0, point], to_points[1, point], to_points[2, point] = da, db, dc
