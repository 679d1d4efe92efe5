"""Recall for `smn`: its field gives a query's depth, and its decoder the image to improve on."""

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
from scenemem.models.recall import Recall

_AT_ONCE = 8  # More would not fit in a core's cache.


def sharpened(
    recall: Recall,
    state: BinnedViews,
    cameras: Cameras,
    lens: Lens,
    images: Images,
    nearness: Float[Tensor, "view half_height half_width"],
) -> Images:
    """A scene that keeps no views keeps the decoder's image."""
    helped = np.flatnonzero([len(state.views[scene]) for scene in cameras.scenes.tolist()])
    results, planes = list(images), nearness.detach().cpu().numpy()
    size = images.shape[2], images.shape[3]
    for start in range(0, len(helped), _AT_ONCE):
        part = helped[start : start + _AT_ONCE].tolist()
        gathered = [
            gather(
                state.views[cameras.scenes[i]],
                cameras.poses[i],
                lens,
                size,
                state.typical_depth,
                recall.counts,
                planes[i],
            )
            for i in part
        ]
        evidence = stacked([each.evidence for each in gathered], images.device)
        evidence = evidence._replace(base=images[part] / SPAN + 0.5)
        if cameras.live is not None:
            warps = [
                live_warps(each, cameras.live[i], lens)
                for each, i in zip(gathered, part, strict=True)
            ]
            evidence = evidence._replace(warps=torch.stack(warps).to(images.device))
        for index, image in zip(part, SPAN * (recall(evidence).images - 0.5), strict=True):
            results[index] = image
    return torch.stack(results)
