"""What the depth network is given to measure one view."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from scenemem.kept.overlap import Overlap
from scenemem.kept.splat import Guess, fill_holes, guess_depth
from scenemem.kept.store import KeptViews
from scenemem.kept.sweep import PATCH, sweep
from scenemem.kept.view import halved
from scenemem.kept.warps import FAR, pair, rays

WIDE = np.geomspace(8, 1 / 12, 32).astype(np.float32)
"""The nearness that a sweep tries everywhere, in units of the scale."""
NARROW = np.exp(np.linspace(0.16, -0.16, 9)).astype(np.float32)
"""The multiples of the hint that it tries besides."""

_HINTING_VIEWS = 4
_FLAT = np.ones((2, 2), np.float32)


class Matches(NamedTuple):
    """Arrays for one view, or tensors with a first axis of views."""

    costs: Any
    """(depth, measure, height / 4, width / 4): the wide sweep, then the narrow one."""
    image: Any
    """uint8 (height, width, 4)."""
    hint: Any
    """(3, height / 2, width / 2): the nearness that earlier views or a sensor suggest, how sure
    that is, and whether a sensor gave it."""
    rays: Any
    """(3, height / 4, width / 4): each patch's direction across and down, and its rise."""


def match(
    kept: KeptViews, index: int, found: Overlap, scale: float, up: Float[np.ndarray, "3"]
) -> Matches:
    """`found` is the view's overlap with the others."""
    view, partners = kept[index], found.partners()
    hint = _hint(kept, index, found, scale)
    warps = pair(view.pose, view.lens, kept.poses[partners], kept.lenses[partners], scale).forward
    images = [kept[partner].image for partner in partners]
    wide = sweep(view.image, images, warps, _FLAT, WIDE, stride=2)
    narrow = sweep(
        view.image, images, warps, np.maximum(hint[0], np.float32(FAR)), NARROW, stride=1
    )
    directions = rays(view.lens, (view.image.shape[0] // PATCH, view.image.shape[1] // PATCH))
    rise = np.tensordot(up @ view.pose[:3, :3], directions, 1) / np.linalg.norm(directions, axis=0)
    directions[2] = rise
    return Matches(np.concatenate([wide, narrow]), view.image, hint, directions)


def _hint(
    kept: KeptViews, index: int, found: Overlap, scale: float
) -> Float[np.ndarray, "3 row column"]:
    view, chosen = kept[index], found.sources(_HINTING_VIEWS)
    size, unit = halved(view.image.shape), np.float32(scale)
    if view.confidence.any():  # It was measured before.
        chosen = np.append(chosen, index)
    if len(chosen):
        guess = guess_depth(
            np.stack([kept[each].nearness for each in chosen]) * unit,
            np.stack([kept[each].confidence for each in chosen]),
            pair(view.pose, view.lens, kept.poses[chosen], kept.lenses[chosen], scale),
            kept.strengths(chosen),
            size,
        )
    else:
        guess = Guess(np.ones(size, np.float32), *np.zeros((2, *size), np.float32))
    hint = np.stack(
        [guess.nearness, guess.confidence * guess.agreement, np.zeros(size, np.float32)]
    )
    if view.sensed is not None:
        sensed = ~np.isnan(view.sensed)
        hint[0] = np.where(sensed, view.sensed * unit, hint[0])
        hint[1], hint[2] = np.maximum(hint[1], sensed), sensed
        hint[0] = fill_holes(hint[0], hint[1] > 0, 1.0)
    hint[0] = hint[0].clip(0, 100)
    return hint
