"""Measure a dataset from its images and poses: which way is up, and where its surfaces lie."""

from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float

from scenemem.data import overlap
from scenemem.data.sources import Source
from scenemem.geometry import Poses

_PAIRS, _DRAWS, _FEWEST_POINTS = 400, 1500, 100
_SNAP = np.sin(np.radians(10))


class Surfaces(NamedTuple):
    floor: float
    top: float
    depths: Float[np.ndarray, " point"]
    field_of_view: float


def find_up(poses: Poses) -> tuple[float, float, float]:
    """Cameras are seldom rolled, so up is square to their right axes, and on their tops' side.

    An axis that is square to them within 10° is preferred.
    """
    right, top = poses[:, :3, 0], -poses[:, :3, 1].mean(0)
    top = top / (np.linalg.norm(top) + 1e-12)
    # The small second term decides when all cameras face one way.
    up = np.linalg.eigh(right.T @ right / len(right) - 0.02 * np.outer(top, top))[1][:, 0]
    up = up if up @ top >= 0 else -up
    axes = np.concatenate([np.eye(3), -np.eye(3)])
    suits = (axes @ top) * (np.square(axes @ right.T).mean(1) < _SNAP**2)
    x, y, z = (axes[suits.argmax()] if suits.max() > 0.3 else up.round(4)).tolist()
    return x + 0.0, y + 0.0, z + 0.0


def find_surfaces(source: Source, upright: Float[np.ndarray, "4 4"]) -> Surfaces | None:
    """From patches that two views match at one depth only; None if views overlap too little."""
    # Between cameras that hardly moved, any small error looks like a very near surface.
    pairs = overlap.similar_pairs(source.draw, _PAIRS, _DRAWS, apart=0.1 * spread(source))
    if pairs is None:
        return None
    few = pairs._replace(images=pairs.images[:, :100], poses=pairs.poses[:, :100])
    field_of_view, _ = overlap.best_fit(few, few.poses)
    cost = overlap.sweep(pairs.images, pairs.poses, field_of_view)
    least, best = cost.min(1)
    steps = len(overlap.NEARNESS)
    beside = (torch.arange(steps)[:, None, None] - best[:, None]).abs() <= 2
    rival = cost.masked_fill(beside | (cost > 0.6), torch.inf).amin(1)
    sure = rival.isfinite() & (rival > 1.5 * least + 0.02) & (least < 0.3)
    sure &= (best > 3) & (best < steps - 2)

    baselines = overlap.baselines(pairs.poses)
    # Far cameras with like images more often look at like places than at the same one.
    near = baselines <= np.quantile(baselines, 0.6 if len(baselines) > 50 else 1)
    pair, row, column = np.nonzero(sure.numpy() & near[:, None, None])
    if len(pair) < _FEWEST_POINTS:
        return None
    depths = baselines[pair] / overlap.NEARNESS[best[pair, row, column]].numpy()
    cameras = (upright @ pairs.poses[0])[pair, 2]
    rays = overlap.rays(cost.shape[2:], field_of_view).numpy()[:, row, column].T
    heights = cameras[:, 3] + depths * (cameras[:, :3] * rays).sum(1)
    floor, top = _edge(heights, 0.03, 0.25), _edge(heights, 0.75, 0.97)
    # A patch lends an edge's depth to the pixels inside it, so the band comes out too thin.
    margin = 0.07 * (top - floor)
    return Surfaces(floor - margin, top + margin, depths, field_of_view)


def spread(source: Source) -> float:
    """The deviation of a scene's cameras along their widest axis, in the livelier scenes."""
    rng = np.random.default_rng(0)
    spreads = [source.draw(rng, 24).poses[:, :3, 3].std(0).max() for _ in range(32)]
    return float(np.quantile(spreads, 0.75))


def _edge(heights: Float[np.ndarray, " point"], low: float, high: float) -> float:
    """The densest height between two quantiles: matches crowd on floors and on walls' tops."""
    levels = np.quantile(heights, np.linspace(low, high, 45))
    start = (levels[12:] - levels[:-12]).argmin()
    return float(levels[start + 6])
