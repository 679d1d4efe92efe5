"""The plane sweep: how well each 4x4 patch of a view matches its partners, at each depth."""

from typing import Any

import cv2
import numpy as np
from jaxtyping import Float

from scenemem.kept.sampling import between, bilinear, byte, f32, fast, land, project
from scenemem.kept.view import Plane, Rgba
from scenemem.kept.warps import Warps

PATCH, MEASURES = 4, 6
type Costs = Float[np.ndarray, "depth measure row column"]
"""Over the partners that see a patch: the mean correlation, the best, the likeness in contrast and
pattern, the likeness in colour, the share of partners, and how far a step in depth moves it."""

_STAY = np.eye(3, 4, dtype=np.float32)
_NOISE = f32(16 * 1.5**2)  # A patch's sum of squares when it is bare, on 0..255.


def sweep(
    image: Rgba,
    partners: list[Rgba],
    warps: Warps,
    nearness: Plane,
    ladder: Float[np.ndarray, " depth"],
    stride: float,
) -> Costs:
    """Tries `nearness` times each step of `ladder`. A patch's 16 samples lie `stride` pixels
    apart, in images that are smoothed to suit."""
    (height, width), everyone = image.shape[:2], [image, *partners]
    rows, columns = height // PATCH, width // PATCH
    greys = [cv2.cvtColor(each, cv2.COLOR_RGBA2GRAY) for each in everyone]
    if stride > 1:
        greys = [cv2.GaussianBlur(grey, (3, 3), 0.35 * stride) for grey in greys]
    means = [cv2.blur(each, (5, 5)) for each in everyone]
    costs = np.zeros((len(ladder), MEASURES, rows, columns), np.float32)
    _sweep(
        np.stack(greys),
        np.stack(means).view(np.uint32).reshape(len(everyone), -1),
        np.concatenate([_STAY[None], warps]),
        nearness,
        ladder,
        f32(stride),
        costs.reshape(len(ladder), MEASURES, -1),
    )
    return costs


@fast
def _pack(grey: Any) -> Any:
    """Each pixel with its three neighbours in one word, so that a bilinear lookup is one load."""
    flat, width = grey.ravel(), grey.shape[1]
    packed = np.zeros(len(flat), np.uint32)
    east, south, corners = flat[1:], flat[width:], flat[width + 1 :]
    for at in range(len(corners)):
        packed[at] = flat[at] | east[at] << 8 | south[at] << 16 | corners[at] << 24
    return packed


@fast
def _load(words: Any, index: Any, loaded: Any) -> None:
    for patch in range(len(index)):
        loaded[patch] = words[index[patch]]


@fast
def _grey(word: Any, right: Any, down: Any) -> Any:
    return between(byte(word, 0), byte(word, 8), byte(word, 16), byte(word, 24), right, down) - f32(
        128
    )


@fast
def _accumulate(
    loaded: Any, right: Any, down: Any, own: Any, total: Any, squares: Any, products: Any
) -> None:
    for patch in range(len(own)):
        grey = _grey(loaded[patch], right[patch], down[patch])
        total[patch] += grey
        squares[patch] += grey * grey
        products[patch] += grey * own[patch]


@fast
def _track(
    warp: Any, u: Any, v: Any, near: Any, step: Any, ratio: Any, width: int, inside: Any, moved: Any
) -> None:
    """Whether each patch's centre lands in the partner, and its pixels moved by a step in depth."""
    warp, one = warp.copy(), f32(1)
    for patch in range(len(u)):
        s, t, zoom = project(warp, u[patch], v[patch], near[patch] * step)
        inside[patch] = f32((s > 0) & (s < one) & (t > 0) & (t < one) & (zoom < f32(4)))
        dx, dy = warp[0, 3] - s * warp[2, 3], warp[1, 3] - t * warp[2, 3]
        moved[patch] = np.sqrt(dx * dx + dy * dy) * zoom * near[patch] * step * ratio * f32(width)


@fast
def _score(
    sums: Any,
    contrast: Any,
    own: Any,
    theirs: Any,
    inside: Any,
    moved: Any,
    costs: Any,
    weights: Any,
) -> None:
    one, zero = f32(1), f32(0)
    terms = np.empty((5, len(own)), np.float32)
    for patch in range(len(own)):
        spread = max(sums[1, patch] - sums[0, patch] ** 2 * f32(1 / 16), zero) + _NOISE
        terms[0, patch] = sums[2, patch] / np.sqrt(spread * contrast[patch])
        terms[1, patch] = f32(2) * (sums[2, patch] + _NOISE) / (spread + contrast[patch])
    for patch in range(len(own)):
        a, b = own[patch], theirs[patch]
        apart = (
            abs(byte(a, 0) - byte(b, 0))
            + abs(byte(a, 8) - byte(b, 8))
            + abs(byte(a, 16) - byte(b, 16))
        )
        terms[2, patch] = f32(24) / (f32(24) + apart)
        terms[3, patch] = inside[patch] * f32(byte(b, 24) > f32(200))
        # A partner in which nothing moves matches at every depth.
        terms[4, patch] = terms[3, patch] * (f32(0.03) + min(f32(3) * moved[patch], one))
    for term, measure in ((0, 0), (1, 2), (2, 3)):
        for patch in range(len(own)):
            costs[measure, patch] += terms[term, patch] * terms[4, patch]
    for patch in range(len(own)):
        costs[1, patch] = max(costs[1, patch], terms[0, patch] * min(terms[4, patch], one))
    for patch in range(len(own)):
        costs[4, patch] += f32(0.25) * terms[3, patch]
        costs[5, patch] += terms[4, patch] * moved[patch] / (one + moved[patch])
        weights[patch] += terms[4, patch]


@fast
def _sweep(
    greys: Any, means: Any, warps: Any, nearness: Any, ladder: Any, stride: Any, costs: Any
) -> None:
    """The first image is the view's own. Each inner loop runs over all patches, to vectorise."""
    (height, width), patches = greys.shape[1:], costs.shape[2]
    u, v, near = (
        np.empty((17, patches), np.float32),
        np.empty((17, patches), np.float32),
        np.empty((17, patches), np.float32),
    )
    for sample in range(17):  # The last is the centre.
        dx, dy = (sample % 4 - 1.5, sample // 4 - 1.5) if sample < 16 else (0.0, 0.0)
        for patch in range(patches):
            row, column = divmod(patch, width // PATCH)
            s, t = (
                (PATCH * (column + 0.5) + stride * dx) / width,
                (PATCH * (row + 0.5) + stride * dy) / height,
            )
            u[sample, patch], v[sample, patch] = s, t
            near[sample, patch] = bilinear(nearness, f32(s), f32(t))
    index, loaded = np.empty(patches, np.uint32), np.empty(patches, np.uint32)
    right, down = np.empty(patches, np.float32), np.empty(patches, np.float32)
    own, packed, one = np.empty((16, patches), np.float32), _pack(greys[0]), f32(1)
    colour, mean = np.empty(patches, np.uint32), np.zeros(patches, np.float32)
    for sample in range(17):
        land(warps[0], u[sample], v[sample], near[sample], one, height, width, index, right, down)
        if sample < 16:
            for patch in range(patches):
                own[sample, patch] = _grey(packed[index[patch]], right[patch], down[patch])
                mean[patch] += own[sample, patch] / 16
    _nearest(means[0], index, right, down, width, colour)
    contrast = np.full(patches, _NOISE, np.float32)
    for sample in range(16):
        for patch in range(patches):
            own[sample, patch] -= mean[patch]
            contrast[patch] += own[sample, patch] ** 2

    sums, weights = (
        np.empty((3, patches), np.float32),
        np.full((len(ladder), patches), 0.1, np.float32),
    )
    inside, moved = np.empty(patches, np.float32), np.empty(patches, np.float32)
    ratio = f32(abs(np.log(ladder[1] / ladder[0])))
    for partner in range(1, len(greys)):
        packed, warp = _pack(greys[partner]), warps[partner]
        for depth, step in enumerate(ladder):
            _track(warp, u[16], v[16], near[16], step, ratio, width, inside, moved)
            if not inside.any():
                continue
            sums[:] = 0
            for sample in range(17):
                land(
                    warp,
                    u[sample],
                    v[sample],
                    near[sample],
                    step,
                    height,
                    width,
                    index,
                    right,
                    down,
                )
                if sample < 16:
                    _load(packed, index, loaded)
                    _accumulate(loaded, right, down, own[sample], sums[0], sums[1], sums[2])
            _nearest(means[partner], index, right, down, width, loaded)
            _score(sums, contrast, colour, loaded, inside, moved, costs[depth], weights[depth])
    for depth in range(len(ladder)):
        for measure in (0, 2, 3, 5):
            for patch in range(patches):
                costs[depth, measure, patch] /= weights[depth, patch]


@fast
def _nearest(words: Any, index: Any, right: Any, down: Any, width: int, loaded: Any) -> None:
    for patch in range(len(index)):
        loaded[patch] = words[index[patch] + (right[patch] > 0.51) + width * (down[patch] > 0.51)]
