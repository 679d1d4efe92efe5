"""How near rendered images are to true ones, and the guesses that a model has to beat."""

from collections import defaultdict

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torchmetrics.functional.image import peak_signal_noise_ratio
from torchmetrics.functional.image import structural_similarity_index_measure as ssim

from scenemem.frames import Pixels, Trial, nearest_poses
from scenemem.frames.posed import Mask

_CHUNK = 64


def image_scores(rendered: Pixels, true: Pixels, seen: Mask | None = None) -> dict[str, float]:
    """Each score is taken for every image, on 0..255, and then averaged.

    Those that begin with `seen_` are over all the `seen` pixels together, if there are any.
    """
    scores: dict[str, list[Float[Tensor, " view"]]] = defaultdict(list)
    seen_squares = seen_ssim = 0.0
    for chunk in (slice(start, start + _CHUNK) for start in range(0, len(true), _CHUNK)):
        a, b = (
            torch.tensor(images[chunk].astype(np.float32)).permute(0, 3, 1, 2)
            for images in (rendered, true)
        )
        squares = (a - b).square().mean(1)
        likeness, local = ssim(a, b, data_range=255.0, reduction="none", return_full_image=True)
        psnr = peak_signal_noise_ratio(a, b, data_range=255.0, reduction="none", dim=(1, 2, 3))
        scores["rmse"].append(squares.mean((1, 2)).sqrt())
        scores["mae"].append((a - b).abs().mean((1, 2, 3)))
        scores["psnr"].append(psnr.clamp(max=100))  # An exact image would make the mean infinite.
        scores["ssim"].append(likeness)
        if seen is not None:
            where = torch.from_numpy(seen[chunk])
            seen_squares += squares[where].sum().item()
            seen_ssim += local.mean(1)[where].sum().item()
    result = {name: torch.hstack(parts).mean().item() for name, parts in scores.items()}
    if seen is not None and (count := int(seen.sum())):
        result |= {"seen_rmse": (seen_squares / count) ** 0.5, "seen_ssim": seen_ssim / count}
    return result


def nearest_views(trial: Trial) -> Pixels:
    """For each query, the context's image whose pose is nearest.

    A turn of a radian counts as the cameras' spread along their widest axis, whichever way it lies.
    """
    context, target = trial
    positions = context.poses[:, :3, 3] - context.poses[:, :3, 3].mean(0)
    spread = np.linalg.norm(positions, 2) / len(positions) ** 0.5
    return context.images[nearest_poses(context.poses, target.poses, spread or 1.0)]


def shuffled(rendered: Pixels) -> Pixels:
    """What a model draws for each query when it is given the pose of one far along the list."""
    return np.roll(rendered, len(rendered) // 2, 0)
