"""Recall for `smn`: its field gives a query's depth, and its decoder the image to improve on."""

from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from scenemem.frames import Cameras
from scenemem.kept.binned import BinnedViews
from scenemem.kept.evidence import gather
from scenemem.kept.view import Lens
from scenemem.models.batching import live_warps, stacked
from scenemem.models.pixels import SPAN, Images
from scenemem.models.recall import Recall, Recalled

_AT_ONCE = 8  # More would not fit in a core's cache.


class Drafts(NamedTuple):
    """What `smn` makes of some cameras without its kept views."""

    cameras: Cameras
    lens: Lens
    images: Images
    nearness: Float[Tensor, "view half_height half_width"]


def sharpened(recall: Recall, state: BinnedViews, drafts: Drafts) -> Images:
    """A scene that keeps no views keeps the decoder's image."""
    helped = np.flatnonzero([len(state.views[scene]) for scene in drafts.cameras.scenes.tolist()])
    results = list(drafts.images)
    for start in range(0, len(helped), _AT_ONCE):
        part = helped[start : start + _AT_ONCE].tolist()
        for index, image in zip(part, _recalled(recall, state, drafts, part).images, strict=True):
            results[index] = SPAN * (image - 0.5)
    return torch.stack(results)


def recall_loss(
    recall: Recall, state: BinnedViews, drafts: Drafts, chosen: list[int], target: Images
) -> Float[Tensor, ""]:
    """For the `chosen` drafts, whose true images are `target`."""
    recalled, target = _recalled(recall, state, drafts, chosen), target / SPAN + 0.5
    rmse = ((recalled.images - target).square().mean((1, 2, 3)) + 1e-7).sqrt().mean()
    return SPAN * (rmse + recalled.focused.expected_error(target))


def _recalled(recall: Recall, state: BinnedViews, drafts: Drafts, chosen: list[int]) -> Recalled:
    cameras, lens, images, nearness = drafts
    size, planes = (images.shape[2], images.shape[3]), nearness[chosen].cpu().numpy()
    gathered = [
        gather(
            state.views[cameras.scenes[i]],
            cameras.poses[i],
            lens,
            size,
            state.typical_depth,
            recall.counts,
            plane,
        )
        for i, plane in zip(chosen, planes, strict=True)
    ]
    evidence = stacked([each.evidence for each in gathered], images.device)
    evidence = evidence._replace(base=images[chosen] / SPAN + 0.5)
    if cameras.live is not None:
        warps = [
            live_warps(each, cameras.live[i], lens)
            for each, i in zip(gathered, chosen, strict=True)
        ]
        evidence = evidence._replace(warps=torch.stack(warps).to(images.device))
    return recall(evidence)
