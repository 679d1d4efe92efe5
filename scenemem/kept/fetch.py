"""Colours of kept views, looked up through a query's depth, with faster kernels on the CPU."""

from typing import Any

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor

from scenemem.kept.sampling import between, byte, centres, corner, f32, fast, load_corners, project
from scenemem.memory.interpolate import interpolate

type Colours = Float[Tensor, "query layer sample 3 row column"]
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
def _fetch(
    images: Any, warps: Any, which: Any, nearness: Any, within: Any, shifts: Any, colours: Any
) -> None:
    """In passes over whole planes, so that all but the loads vectorise."""
    (height, width), (queries, layers, rows, columns) = images.shape[2:], which.shape
    cells = rows * columns
    u, v = centres(rows, columns)
    terms, first = np.empty((12, cells), np.float32), np.empty(cells, np.uint32)
    index, words = np.empty(cells, np.uint32), np.empty((4, cells), np.uint32)
    right, down = np.empty(cells, np.float32), np.empty(cells, np.float32)
    for query, layer in np.ndindex(queries, layers):
        views, flat = which[query, layer].ravel(), warps[query].reshape(-1, 12)
        pixels, shift = images[query].ravel(), shifts[query, layer].reshape(2, cells)
        for cell in range(cells):
            first[cell] = views[cell] * height * width
            for term in range(12):
                terms[term, cell] = flat[views[cell], term]
        for sample in range(len(within)):
            du, dv = f32((within[sample, 0] - 0.5) / columns), f32((within[sample, 1] - 0.5) / rows)
            near = nearness[query, sample].ravel()
            _land(terms, u, v, du, dv, near, shift, first, height, width, index, right, down)
            load_corners(pixels, index, width, words)
            for channel in range(3):
                _mix(
                    words,
                    np.uint32(8 * channel),
                    right,
                    down,
                    colours[query, layer, sample, channel].ravel(),
                )


@fast
def _land(
    m: Any,
    u: Any,
    v: Any,
    du: Any,
    dv: Any,
    near: Any,
    shift: Any,
    first: Any,
    height: int,
    width: int,
    index: Any,
    right: Any,
    down: Any,
) -> None:
    depth, across, along = np.empty_like(u), np.empty_like(u), np.empty_like(u)
    for out, row in ((across, 0), (along, 4), (depth, 8)):
        a, b, c, d = m[row], m[row + 1], m[row + 2], m[row + 3]
        for cell in range(len(u)):
            out[cell] = (
                a[cell] * (u[cell] + du) + b[cell] * (v[cell] + dv) + c[cell] + d[cell] * near[cell]
            )
    for cell in range(len(u)):
        inverse = f32(1) / max(depth[cell], f32(1e-3))
        s = across[cell] * inverse if depth[cell] > f32(1e-3) else f32(-9)
        x, right[cell] = corner(s + shift[0, cell] * f32(1 / width), width)
        y, down[cell] = corner(along[cell] * inverse + shift[1, cell] * f32(1 / height), height)
        index[cell] = first[cell] + y * np.uint32(width) + x


@fast
def _mix(words: Any, bits: Any, right: Any, down: Any, plane: Any) -> None:
    for cell in range(len(plane)):
        a, b = byte(words[0, cell], bits), byte(words[1, cell], bits)
        c, d = byte(words[2, cell], bits), byte(words[3, cell], bits)
        plane[cell] = between(a, b, c, d, right[cell], down[cell]) * f32(1 / 255)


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
