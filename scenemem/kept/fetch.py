"""Colours of kept views, looked up through a query's depth, with faster kernels on the CPU."""

from typing import Any

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor

from scenemem.kept.warps import corner, fast, project
from scenemem.memory.interpolate import interpolate

Colours = Float[Tensor, "query layer sample 3 row column"]
"""From 0 to 1. Past a view's border it is the border's colour."""


def fetch(
    images: UInt8[Tensor, "query view height width 4"],
    warps: Float[Tensor, "query view 3 4"],
    which: UInt8[Tensor, "query layer row column"],
    nearness: Float[Tensor, "query sample row column"],
    within: Float[Tensor, "sample 2"],
    shifts: Float[Tensor, "query layer 2 row column"] | None = None,
) -> Colours:
    """Each sample lies at `within` of its cell, from 0 to 1 along x and y. `shifts` are added
    to where it lands, in the view's pixels."""
    if shifts is None:
        shifts = nearness.new_zeros(*which.shape[:2], 2, *which.shape[2:])
    given = images, warps, which, nearness, within, shifts
    with torch.autocast(images.device.type, enabled=False):
        if images.device.type != "cpu" or warps.requires_grad:
            return fetch_with_torch(*given)
        return _Fetch.apply(*(part.contiguous() for part in given))


class _Fetch(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *given: Tensor) -> Tensor:
        ctx.save_for_backward(*given)
        which, within = given[2], given[4]
        colours = torch.empty(*which.shape[:2], len(within), 3, *which.shape[2:])
        _fetch(*_arrays(*given, colours))
        return colours

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        given = ctx.saved_tensors
        nearness, shifts = torch.zeros_like(given[3]), torch.zeros_like(given[5])
        _slopes(*_arrays(*given, upstream.contiguous(), nearness, shifts))
        return None, None, None, nearness, None, shifts


def _arrays(images: Tensor, *others: Tensor) -> list[np.ndarray]:
    return [images.numpy().view(np.uint32)[..., 0], *(part.detach().numpy() for part in others)]


def fetch_with_torch(
    images: Tensor, warps: Tensor, which: Tensor, nearness: Tensor, within: Tensor, shifts: Tensor
) -> Colours:
    (queries, views, height, width, _), (rows, columns) = images.shape, which.shape[2:]
    numbers = which.long() + views * torch.arange(queries, device=which.device).view(-1, 1, 1, 1)
    u = (torch.arange(columns, device=which.device) + within[:, 0, None, None]) / columns
    v = (torch.arange(rows, device=which.device)[:, None] + within[:, 1, None, None]) / rows
    warp = warps.flatten(0, 1).permute(1, 2, 0)[:, :, numbers[:, :, None]]
    x, y, z = torch.addcmul(
        warp[:, 0] * u + warp[:, 1] * v + warp[:, 2], warp[:, 3], nearness[:, None]
    )
    ahead = z.clamp(min=1e-3)
    column = torch.where(z > 1e-3, x / ahead, -9) * width - 0.5 + shifts[:, :, :1]
    row = y / ahead * height - 0.5 + shifts[:, :, 1:]
    points = torch.stack([numbers[:, :, None].expand_as(row).float(), row, column])
    colours = interpolate(images.flatten(0, 1)[..., :3] / 255, points.flatten(1))
    return colours.T.reshape(3, *row.shape).permute(1, 2, 3, 0, 4, 5)


@fast
def blend_pixels(image: Any, x: Any, y: Any, right: Any, down: Any) -> tuple[Any, Any, Any]:
    """Red, green and blue between four packed pixels, times 256, all at once in 16-bit lanes."""
    east, south = (
        np.uint64(np.int32(right * np.float32(256))),
        np.uint64(np.int32(down * np.float32(256))),
    )
    both = (east * south) >> np.uint64(8)
    x2, y2 = x + np.uint32(1), y + np.uint32(1)
    total = np.uint64(0)
    for pixel, weight in (
        (image[y, x], np.uint64(256) + both - east - south),
        (image[y, x2], east - both),
        (image[y2, x], south - both),
        (image[y2, x2], both),
    ):
        wide = np.uint64(pixel)
        total += (
            (wide & np.uint64(0xFF00FF)) | ((wide & np.uint64(0xFF00)) << np.uint64(24))
        ) * weight
    lane = np.uint64(0xFFFF)
    return (
        np.int32(total & lane),
        np.int32((total >> np.uint64(32)) & lane),
        np.int32((total >> np.uint64(16)) & lane),
    )


@fast
def _fetch(
    images: Any, warps: Any, which: Any, nearness: Any, within: Any, shifts: Any, colours: Any
) -> None:
    (height, width), (queries, layers, rows, columns) = images.shape[2:], which.shape
    unit, across, along = np.float32(1 / (255 * 256)), np.float32(1 / width), np.float32(1 / height)
    for query in range(queries):
        for layer in range(layers):
            for sample in range(len(within)):
                out, shift = colours[query, layer, sample], shifts[query, layer]
                for row in range(rows):
                    v = np.float32((row + within[sample, 1]) / rows)
                    for column in range(columns):
                        view = which[query, layer, row, column]
                        u = (np.float32(column) + within[sample, 0]) * np.float32(1 / columns)
                        s, t, _ = project(
                            warps[query, view], u, v, nearness[query, sample, row, column]
                        )
                        x, right = corner(s + shift[0, row, column] * across, width)
                        y, down = corner(t + shift[1, row, column] * along, height)
                        red, green, blue = blend_pixels(images[query, view], x, y, right, down)
                        out[0, row, column] = np.float32(red) * unit
                        out[1, row, column] = np.float32(green) * unit
                        out[2, row, column] = np.float32(blue) * unit


@fast
def _slopes(
    images: Any,
    warps: Any,
    which: Any,
    nearness: Any,
    within: Any,
    shifts: Any,
    upstream: Any,
    by_nearness: Any,
    by_shift: Any,
) -> None:
    height, width = images.shape[2:]
    rows, columns = which.shape[2:]
    for query, layer, sample, row in np.ndindex((*which.shape[:2], len(within), rows)):
        shift, given = shifts[query, layer], upstream[query, layer, sample]
        for column in range(columns):
            view = which[query, layer, row, column]
            warp, image = warps[query, view], images[query, view]
            u, v = (column + within[sample, 0]) / columns, (row + within[sample, 1]) / rows
            s, t, ratio = project(warp, u, v, nearness[query, sample, row, column])
            across, along = s * width + shift[0, row, column], t * height + shift[1, row, column]
            (x, right), (y, down) = corner(across / width, width), corner(along / height, height)
            a = b = c = d = np.float32(0)
            for channel in range(3):
                weight, bits = given[channel, row, column] * np.float32(1 / 255), 8 * channel
                a += weight * np.float32(image[y, x] >> bits & 255)
                b += weight * np.float32(image[y, x + 1] >> bits & 255)
                c += weight * np.float32(image[y + 1, x] >> bits & 255)
                d += weight * np.float32(image[y + 1, x + 1] >> bits & 255)
            dx = ((b - a) * (1 - down) + (d - c) * down) * (0.5 < across < width - 0.5)
            dy = ((c - a) * (1 - right) + (d - b) * right) * (0.5 < along < height - 0.5)
            by_shift[query, layer, 0, row, column] += dx
            by_shift[query, layer, 1, row, column] += dy
            moves = dx * width * (warp[0, 3] - s * warp[2, 3]) + dy * height * (
                warp[1, 3] - t * warp[2, 3]
            )
            by_nearness[query, sample, row, column] += moves * ratio
