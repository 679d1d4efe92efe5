"""How well each of some views sees the surface behind each pixel of a query."""

from typing import Any

import numpy as np
from jaxtyping import Float, UInt8

from scenemem.kept.splat import Planes
from scenemem.kept.view import Lens, Plane
from scenemem.kept.warps import FAR, Pairs, bilinear, fast, project, rays

WEIGHT, ANGLE, BLUR, HIDDEN, CONFIDENCE, MARGIN = range(6)
CUES = 6
Cues = Float[np.ndarray, "view cue row column"]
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
    centres: Any,
    zoom: Any,
    strength: Any,
    cues: Any,
) -> None:
    height, width = query.shape
    for view in range(len(warps)):
        warp, depth, sure, out = warps[view], nearness[view], confidence[view], cues[view]
        cx, cy, cz = centres[view]
        for row in range(height):
            for column in range(width):
                near, x, y = (
                    query[row, column],
                    directions[0, row, column],
                    directions[1, row, column],
                )
                u, v, ratio = project(
                    warp, np.float32((column + 0.5) / width), np.float32((row + 0.5) / height), near
                )
                across = near * np.sqrt(
                    (y * cz - cy) ** 2 + (cx - x * cz) ** 2 + (x * cy - y * cx) ** 2
                )
                along = x * x + y * y + 1 - near * (x * cx + y * cy + cz)
                angle = across / max(along + 0.6 * across, 0.3 * across + 1e-6)  # Near arctan2.
                blur = 2 * (zoom[view] - ratio) / (zoom[view] + ratio)
                theirs, expected = bilinear(depth, u, v), near * ratio
                hidden = 2 * (theirs - expected) / (theirs + expected + 2 * FAR)
                certain = bilinear(sure, u, v)
                margin = max(min(u, 1 - u, v, 1 - v), -1.0)
                doubt = (hidden if hidden > 0 else 0.5 * hidden) * (0.4 + 0.6 * certain) / 0.12
                visible = 0.003 + 1 / (1 + doubt**4) if certain > 0 else 1e-4
                inside = min(1.0, 0.1 + 60 * margin) if margin > 0 else 1e-5 * (1.01 + margin) ** 8
                worth = 0.05 / (0.05 + angle + 0.1 * max(blur, -0.3 * blur))
                out[WEIGHT, row, column] = (
                    worth * worth * inside * strength[view] * (visible if margin > 0 else 1.0)
                )
                out[ANGLE, row, column], out[BLUR, row, column] = angle, blur
                out[HIDDEN, row, column] = hidden if margin > 0 else 0
                out[CONFIDENCE, row, column] = certain if margin > 0 else 0
                out[MARGIN, row, column] = margin


@fast
def _rank(cues: Any, which: Any, layers: Any, change: Any) -> None:
    views = len(cues)
    weights = np.empty(views, np.float32)
    for pixel in range(len(change)):
        total, count = 0.0, 0.02
        for view in range(views):
            weight = weights[view] = cues[view, WEIGHT, pixel]
            hidden = cues[view, HIDDEN, pixel]
            vote = (
                np.sqrt(weight) * cues[view, CONFIDENCE, pixel] * max(0.0, 1 - (hidden / 0.15) ** 2)
            )
            total, count = total + vote * hidden, count + vote
        change[pixel] = total / count
        for layer in range(min(len(which), views)):
            best = 0
            for view in range(1, views):
                best = view if weights[view] > weights[best] else best
            weights[best], which[layer, pixel] = -1, best
            for cue in range(CUES):
                layers[layer, cue, pixel] = cues[best, cue, pixel]
