"""What the recall network is given to draw one view."""

from typing import Any, NamedTuple

import numpy as np
import torch

from scenemem.geometry import Poses
from scenemem.kept.compare import WEIGHT, best_layers, compare
from scenemem.kept.fetch import fetch
from scenemem.kept.overlap import overlap
from scenemem.kept.splat import Guess, fill_holes, guess_depth
from scenemem.kept.store import KeptViews
from scenemem.kept.view import Lens, Plane, Size, View, halved, resized
from scenemem.kept.warps import pair, rays

HINTS = 5
CENTRE = torch.tensor([[0.5, 0.5]], device="cpu", dtype=torch.float32)


class Evidence(NamedTuple):
    """Arrays for one query, or tensors with a first axis of queries. Rows and columns are half
    the image's, and lengths are in units of the query's scale."""

    images: Any
    """uint8 (view, height, width, 4)."""
    warps: Any
    """(view, 3, 4), from the query to each."""
    which: Any
    """uint8 (layer, row, column): the best views for each pixel, best first."""
    cues: Any
    """(layer, cue, row, column), as in `compare`."""
    nearness: Any
    """(row, column), a guess."""
    hints: Any
    """(5, row, column): how sure and how agreed that is, the views' change to it, and the ray."""
    base: Any
    """(3, rows, columns) at any size, from 0 to 1: colours for where no view helps."""


class Gathered(NamedTuple):
    evidence: Evidence
    scale: float
    sources: list[View]


def gather(
    kept: KeptViews,
    pose: Poses,
    lens: Lens,
    size: Size,
    scale: float,
    counts: tuple[int, int],
    nearness: Plane | None = None,
) -> Gathered:
    """`counts` are those of views and of layers. Without `nearness` for the query, the views' own
    depth gives it, and their colours give the base."""
    found = overlap(kept, pose, lens, scale, nearness)
    chosen, scale = found.sources(counts[0]), found.depth**0.6 * scale**0.4
    sources = [kept[index] for index in chosen]
    pairs, strength = (
        pair(pose, lens, kept.poses[chosen], kept.lenses[chosen], scale),
        kept.strengths(chosen),
    )
    theirs = np.stack([view.nearness for view in sources]) * np.float32(scale)
    confidence = np.stack([view.confidence for view in sources])
    if nearness is None:
        guess = guess_depth(theirs, confidence, pairs, strength, halved(size))
    else:
        guess = Guess(nearness * np.float32(scale), *np.ones((2, *nearness.shape), np.float32))
    cues = compare(guess.nearness, lens, theirs, confidence, pairs, strength)
    which, layers, change = best_layers(cues, counts[1])
    hints = np.stack(
        [guess.confidence, guess.agreement, 10 * change, *rays(lens, change.shape)[:2]]
    )

    padded = np.arange(counts[0]) % len(sources)  # Queries can then share a batch.
    images, warps = np.stack([sources[index].image for index in padded]), pairs.forward[padded]
    if size[0] * size[1] * 3 < images[0, ..., 0].size:  # Or a small render would alias.
        images = np.stack([resized(image, halved(image.shape)) for image in images])
    evidence = Evidence(images, warps, which, layers, guess.nearness, hints, None)
    if nearness is None:
        evidence = evidence._replace(nearness=guess.nearness * (1 + change))
        evidence = evidence._replace(base=_spread_colours(evidence))
    return Gathered(evidence, scale, sources)


def _spread_colours(evidence: Evidence) -> np.ndarray:
    """The best layer, spread into the pixels that no view sees."""
    parts = evidence.images, evidence.warps, evidence.which[:1], evidence.nearness[None]
    images, warps, which, nearness = (torch.from_numpy(part)[None] for part in parts)
    colours = fetch(images, warps, which, nearness, CENTRE)[0, 0, 0].numpy().transpose(1, 2, 0)
    known = evidence.cues[0, WEIGHT] > 1e-4
    return fill_holes(colours, known if known.any() else ~known, 0.5).transpose(2, 0, 1)
