"""Pairs of views that overlap, and how well their poses explain their images.

This is plane-sweep stereo on thumbnails. It needs no scale: depths are in multiples of the
distance between the two cameras.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from scenemem import geometry
from scenemem.frames import Frames

FIELDS_OF_VIEW = 25.0, 35.0, 47.0, 60.0, 75.0, 90.0, 110.0
NEARNESS = torch.linspace(0, 1, 25) ** 1.6 * 1.2
"""The depths that are tried, as the distance between the cameras over the depth."""

_THUMBNAIL, _VIEWS, _PAIRS_A_DRAW = 32, 32, 6
_NEAR, _ALIGNED = 0.2, np.radians(40)
_OUT_OF_VIEW = 0.7  # As a share of what an unrelated pixel would cost.
_EXPLAINED = 0.4
_AT_ONCE = 16  # Pairs, whose sweep then stays in the processor's cache.


class Pairs(NamedTuple):
    images: Float[Tensor, "2 pair 3 row column"]
    poses: Float[np.ndarray, "2 pair 4 4"]
    nearness: Float[np.ndarray, " draw"]
    """Of each draw's most similar two views: the share of its pairs that stand further apart."""


def similar_pairs(
    draw: Callable[[np.random.Generator, int], Frames],
    count: int,
    draws: int,
    apart: float | None = None,
) -> Pairs | None:
    """Up to `count` pairs that look alike, stand near each other and face about the same way.

    The choice favours no convention: the angle between two cameras is the same in all of them,
    and a pair is near if its poses say so or their inverses do. With `apart`, the poses are
    trusted, and a pair's cameras stand at least that far from each other.
    """
    rng, nearness, stale = np.random.default_rng(0), {}, 0
    found: dict[frozenset[bytes], tuple[float, Tensor, np.ndarray]] = {}
    for _ in range(draws):
        views, known = draw(rng, _VIEWS), len(found)
        images, pairs = _thumbnails(views.images), np.array(np.triu_indices(len(views), 1))
        scores, poses = _unlikeness(images).numpy()[*pairs], views.poses[pairs]
        rank, inverse_rank = _distance_ranks(poses), _distance_ranks(geometry.invert(poses))
        cosine = ((poses[0, :, :3, :3] * poses[1, :, :3, :3]).sum((1, 2)) - 1) / 2
        near = np.minimum(rank, inverse_rank) < max(_NEAR, 8 / len(scores))
        if apart is not None:
            close = baselines(poses) <= apart
            near = ~close & (rank < close.mean() + max(_NEAR / 2, 8 / len(scores)))
        suits = near & (cosine > np.cos(_ALIGNED))
        order = [index for index in scores.argsort() if scores[index] < np.inf]
        for index in order[:1]:
            nearness[poses[:, index].tobytes()] = 1 - rank[index]
        for index in [index for index in order if suits[index]][:_PAIRS_A_DRAW]:
            name = frozenset(pose.tobytes() for pose in poses[:, index])
            found[name] = scores[index], images[pairs[:, index]], poses[:, index]
        stale = stale + 1 if len(found) == known else 0
        if stale > 30 or len(found) > 3 * count:
            break
    if not found:
        return None
    _, thumbnails, places = zip(*sorted(found.values(), key=lambda x: x[0])[:count], strict=True)
    return Pairs(torch.stack(thumbnails, 1), np.stack(places, 1), np.array([*nearness.values()]))


def rays(size: tuple[int, ...], field_of_view: float) -> Float[Tensor, "3 row column"]:
    """Each pixel's point at depth 1."""
    y, x = torch.meshgrid(*(torch.arange(n) - (n - 1) / 2 for n in size), indexing="ij")
    step = 2 * np.tan(np.radians(field_of_view) / 2) / size[1]
    return torch.stack([x * step, y * step, torch.ones_like(x)])


def sweep(
    images: Float[Tensor, "2 pair 3 row column"],
    poses: Float[np.ndarray, "2 pair 4 4"],
    field_of_view: float,
    window: int = 5,
) -> Float[Tensor, "pair depth row column"]:
    """How unlike the second view each patch of the first is, if it lay at each depth.

    About 1 for unrelated patches.
    """
    first, second = images
    size = first.shape[2:]
    relative = torch.from_numpy(geometry.invert(poses[1]) @ poses[0]).float()
    directions = rays(size, field_of_view)
    turned = (relative[:, :3, :3] @ directions.flatten(1))[:, :, None]
    shift = F.normalize(relative[:, :3, 3], dim=1)[..., None, None] * NEARNESS[:, None]
    x, y, z = (turned + shift).unbind(1)
    edge = directions[:2, -1, -1] * torch.tensor([n / (n - 1) for n in size[::-1]])
    grid = torch.stack([x / edge[0], y / edge[1]], -1) / z.clamp(min=1e-3)[..., None]
    warped = F.grid_sample(second, grid, padding_mode="border", align_corners=False)
    contrast = (first - first.mean((2, 3), keepdim=True)).abs().mean((1, 2, 3))[:, None, None]
    cost = (
        (warped - first.flatten(2)[:, :, None]).abs_().mean(1).div_(contrast + 1e-3).clamp_(max=2)
    )
    outside = (grid[..., 0].abs() > 1) | (grid[..., 1].abs() > 1)
    cost = cost.masked_fill_(outside, _OUT_OF_VIEW).unflatten(2, size)
    down, across = (_box(n, window) for n in size)
    return down @ cost @ across.T


def fit(pairs: Pairs, poses: np.ndarray, field_of_view: float) -> Float[np.ndarray, " pair"]:
    """From 0 to 1: how well the images match when each patch takes its best depth."""
    parts = (np.s_[:, start : start + _AT_ONCE] for start in range(0, poses.shape[1], _AT_ONCE))
    cost = torch.cat([sweep(pairs.images[p], poses[p], field_of_view, 9).amin(1) for p in parts])
    return (1 - cost / _EXPLAINED).clamp(min=0).mean((1, 2)).numpy()


def best_fit(pairs: Pairs, poses: np.ndarray) -> tuple[float, Float[np.ndarray, " pair"]]:
    """The field of view that fits best, and the fit at the nearest of those tried."""
    fits = np.array([fit(pairs, poses, angle) for angle in FIELDS_OF_VIEW])
    best = int(fits.mean(1).argmax())
    if best in (0, len(fits) - 1):
        return FIELDS_OF_VIEW[best], fits[best]
    around = slice(best - 1, best + 2)
    curve, slope, _ = np.polyfit(FIELDS_OF_VIEW[around], fits[around].mean(1), 2)
    return float(-slope / (2 * curve)), fits[best]


def baselines(poses: Float[np.ndarray, "2 pair 4 4"]) -> Float[np.ndarray, " pair"]:
    return np.linalg.norm(poses[0, :, :3, 3] - poses[1, :, :3, 3], axis=1)


def _distance_ranks(poses: Float[np.ndarray, "2 pair 4 4"]) -> Float[np.ndarray, " pair"]:
    distances = baselines(poses)
    ordered = np.sort(distances)
    ranks = np.searchsorted(ordered, distances) + np.searchsorted(ordered, distances, "right")
    return ranks / (2 * len(distances))


def _box(size: int, window: int) -> Float[Tensor, "size size"]:
    near = ((torch.arange(size)[:, None] - torch.arange(size)).abs() <= window // 2).float()
    return near / near.sum(1, keepdim=True)


def _thumbnails(images: np.ndarray) -> Float[Tensor, "view 3 row column"]:
    pixels = torch.from_numpy(images.copy()).permute(0, 3, 1, 2)
    size = [max(8, round(n * _THUMBNAIL / max(pixels.shape[2:]))) for n in pixels.shape[2:]]
    return F.interpolate(pixels, size, mode="bilinear", antialias=True).float().contiguous() / 255


def _unlikeness(images: Float[Tensor, "view 3 row column"]) -> Float[Tensor, "view view"]:
    """The least difference over sideways shifts, against each image's difference from the rest.

    Infinite for images that are all but equal, which show no motion.
    """
    small = F.adaptive_avg_pool2d(images, (8, 16))
    shifted = [
        torch.cdist(small[..., shift:].flatten(1), small[..., : 16 - shift].flatten(1))
        / (24 * (16 - shift)) ** 0.5
        for shift in range(5)
    ]
    least = torch.stack(shifted).amin(0)
    least = torch.minimum(least, least.T)
    detail = small.std(3).mean((1, 2))
    usual = (least.median(1).values * detail).sqrt()
    score = least / (torch.minimum(usual[:, None], usual) + 1e-6)
    usable = shifted[0] > 0.4 * torch.maximum(detail[:, None], detail) + 0.004
    return torch.where(usable, score, torch.inf)
