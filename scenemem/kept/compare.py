"""How well each of some views sees the surface behind each pixel of a query."""

from typing import Any

import numpy as np
from jaxtyping import Float, UInt8

from scenemem.kept.sampling import between, centres, f32, fast, land, load_corners, project
from scenemem.kept.splat import Planes
from scenemem.kept.view import Lens, Plane
from scenemem.kept.warps import FAR, Pairs, rays

WEIGHT, ANGLE, BLUR, HIDDEN, CONFIDENCE, MARGIN = range(6)
CUES = 6
type Cues = Float[np.ndarray, "view cue row column"]
"""WEIGHT is the view's worth as a source of colour, up to 1. ANGLE lies between the two rays.
BLUR is about the log of how much coarser the view's pixels are, and HIDDEN of how much nearer its
own surface is. CONFIDENCE is that surface's. MARGIN, to the view's border, is negative outside."""


def compare(
    query: Plane,
    lens: Lens,
    nearness: Planes,
    confidence: Planes,
    pairs: Pairs,
    strength: Float[np.ndarray, " view"],
) -> Cues:
    cues = np.empty((len(nearness), CUES, *query.shape), np.float32)
    _compare(
        query,
        rays(lens, query.shape),
        nearness,
        confidence,
        pairs.forward,
        pairs.centres,
        pairs.zoom,
        strength,
        cues,
    )
    return cues


def best_layers(
    cues: Cues, count: int
) -> tuple[UInt8[np.ndarray, "layer row column"], Cues, Plane]:
    """At each pixel the `count` best views, best first, and their cues. Last, the mean of HIDDEN
    over the views that agree: how much nearer they would have the surface."""
    which = np.zeros((count, *cues.shape[2:]), np.uint8)
    layers = np.zeros((count, *cues.shape[1:]), np.float32)
    change = np.empty(cues.shape[2:], np.float32)
    _rank(
        cues.reshape(len(cues), CUES, -1),
        which.reshape(count, -1),
        layers.reshape(count, CUES, -1),
        change.ravel(),
    )
    return which, layers, change


@fast
def _compare(
    query: Any,
    directions: Any,
    nearness: Any,
    confidence: Any,
    warps: Any,
    positions: Any,
    zoom: Any,
    strength: Any,
    cues: Any,
) -> None:
    (height, width), (rows, columns) = query.shape, nearness.shape[1:]
    (u, v), near, pixels = centres(height, width), query.ravel(), height * width
    index, loaded = np.empty(pixels, np.uint32), np.empty((4, pixels), f32)
    right, down = np.empty(pixels, f32), np.empty(pixels, f32)
    for view in range(len(warps)):
        out = cues[view].reshape(CUES, pixels)
        land(warps[view], u, v, near, f32(1), rows, columns, index, right, down)
        for planes, cue in ((nearness, HIDDEN), (confidence, CONFIDENCE)):
            load_corners(planes[view].ravel(), index, columns, loaded)
            for at in range(pixels):
                out[cue, at] = between(
                    loaded[0, at], loaded[1, at], loaded[2, at], loaded[3, at], right[at], down[at]
                )
        _angles(directions[0].ravel(), directions[1].ravel(), near, positions[view], out[ANGLE])
        _fits(warps[view], zoom[view], u, v, near, out[BLUR], out[HIDDEN], out[MARGIN])
        _weigh(
            strength[view],
            out[ANGLE],
            out[BLUR],
            out[MARGIN],
            out[HIDDEN],
            out[CONFIDENCE],
            out[WEIGHT],
        )


@fast
def _angles(across: Any, down: Any, nearness: Any, position: Any, angles: Any) -> None:
    cx, cy, cz = position
    for at in range(len(angles)):
        x, y, near = across[at], down[at], nearness[at]
        a, b, c = y * cz - cy, cx - x * cz, x * cy - y * cx
        sine = near * np.sqrt(a * a + b * b + c * c)
        cosine = x * x + y * y + f32(1) - near * (x * cx + y * cy + cz)
        angles[at] = sine / max(
            cosine + f32(0.6) * sine, f32(0.3) * sine + f32(1e-6)
        )  # Near arctan2.


@fast
def _fits(
    warp: Any, zoom: Any, u: Any, v: Any, near: Any, blur: Any, hidden: Any, margin: Any
) -> None:
    """`hidden` comes in as the view's own nearness."""
    warp = warp.copy()
    for at in range(len(u)):
        s, t, ratio = project(warp, u[at], v[at], near[at])
        blur[at] = f32(2) * (zoom - ratio) / (zoom + ratio)
        expected = near[at] * ratio
        hidden[at] = f32(2) * (hidden[at] - expected) / (hidden[at] + expected + f32(2 * FAR))
        margin[at] = max(min(min(s, f32(1) - s), min(t, f32(1) - t)), f32(-1))


@fast
def _weigh(
    strength: Any, angle: Any, blur: Any, margin: Any, hidden: Any, sure: Any, weight: Any
) -> None:
    for at in range(len(weight)):
        doubt = max(hidden[at], f32(-0.5) * hidden[at]) * (f32(0.4 / 0.12) + f32(5) * sure[at])
        visible = f32(0.003) + f32(1) / (f32(1) + doubt * doubt * doubt * doubt)
        visible = visible if sure[at] > 0 else f32(1e-4)
        inside, close = margin[at] > 0, (f32(1.01) + margin[at]) * (f32(1.01) + margin[at])
        shown = visible * min(f32(1), f32(0.1) + f32(60) * margin[at])
        shown = shown if inside else f32(1e-5) * close * close * close * close
        worth = f32(0.05) / (f32(0.05) + angle[at] + f32(0.1) * max(blur[at], f32(-0.3) * blur[at]))
        weight[at] = worth * worth * shown * strength
        hidden[at], sure[at] = hidden[at] * f32(inside), sure[at] * f32(inside)


@fast
def _rank(cues: Any, which: Any, layers: Any, change: Any) -> None:
    views, _, pixels = cues.shape
    weights, votes = cues[:, WEIGHT].copy(), np.full(pixels, 0.02, f32)
    change[:] = 0
    for view in range(views):
        weight, hidden, sure = weights[view], cues[view, HIDDEN], cues[view, CONFIDENCE]
        for at in range(pixels):
            agrees = max(f32(0), f32(1) - hidden[at] * hidden[at] * f32(1 / 0.15**2))
            vote = np.sqrt(weight[at]) * sure[at] * agrees
            change[at] += vote * hidden[at]
            votes[at] += vote
    change /= votes
    for layer in range(min(len(which), views)):
        best, most = which[layer], weights[0].copy()
        for view in range(1, views):
            weight = weights[view]
            for at in range(pixels):
                best[at] = np.uint8(view) if weight[at] > most[at] else best[at]
                most[at] = max(weight[at], most[at])
        for at in range(pixels):
            weights[best[at], at] = -1
            for cue in range(CUES):
                layers[layer, cue, at] = cues[best[at], cue, at]
