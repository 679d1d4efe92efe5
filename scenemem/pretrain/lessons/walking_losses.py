"""The losses of `smn-any`'s two networks. Nothing here waits for the device."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from scenemem.kept.evidence import Evidence
from scenemem.kept.matches import Matches
from scenemem.models.parallax import Parallax, to_level
from scenemem.models.recall import Recall

type Images = Float[Tensor, "view 3 height width"]

_RIGHT = 0.08  # A depth within this share of the truth is right, as far as confidence goes.
_SSIM_WEIGHT, _DEPTH_WEIGHT = 1.0, 0.5


def depth_losses(network: Parallax, examples: dict[str, Tensor]) -> dict[str, Tensor]:
    depth = network(Matches(*(examples[name] for name in Matches._fields)))
    known, level = _truth(examples)
    sky = examples["truth"] == 0
    error = (depth.level - level).abs()
    # Each of a patch's four pixels is shared between the two steps that it lies between.
    pixels, counted = (F.pixel_unshuffle(each[:, None], 2) for each in (level, known))
    steps = network.wide.flatten()
    below = (len(steps) - 1 - torch.bucketize(pixels, steps.flip(0).contiguous())).clamp(
        0, len(steps) - 2
    )
    past = ((steps[below] - pixels) / (steps[below] - steps[below + 1])).clamp(0, 1)
    chances = depth.wide.log_softmax(1)
    surprise = -torch.lerp(chances.gather(1, below), chances.gather(1, below + 1), past)
    narrow = (depth.narrow[:, None] - pixels).abs()
    hint = F.avg_pool2d(to_level(examples["hint"][:, :1].float()), 2)
    terms = [
        2 * _mean(_robust(error), known),
        0.25 * _mean(surprise, counted),
        _mean(narrow, counted * ((hint - pixels).abs() < 0.2)),
        0.2 * _calibration(depth.confidence, error, known, examples["knowable"]),
        0.2
        * _mean(
            F.binary_cross_entropy_with_logits(depth.sky, sky.float(), reduction="none"), known
        ),
    ]
    return {
        "loss": sum(terms[1:], terms[0]),
        "depth_within_5%": _mean((error < 0.05).float(), known),
    }


def recall_losses(network: Recall, examples: dict[str, Tensor]) -> dict[str, Tensor]:
    recalled = network(Evidence(*(examples[name] for name in Evidence._fields)))
    target, shown = (examples["target"].permute(0, 3, 1, 2) / 255).split([3, 1], 1)
    images = torch.lerp(target, recalled.images, shown)
    rmse = ((images - target).square().mean((1, 2, 3)) + 1e-6).sqrt()
    similarity = _ssim(images, target)
    known, level = _truth(examples)
    error = (recalled.level - level).abs()
    terms = [
        3 * (rmse / (target.std((2, 3)).mean(1) + 0.05)).mean(),
        _SSIM_WEIGHT * (1 - similarity),
        _DEPTH_WEIGHT
        * _mean(
            _robust(error) + 0.3 * _robust((recalled.focused.level[:, 0] - level).abs()), known
        ),
        0.05 * _calibration(recalled.confidence, error, known, examples["knowable"]),
    ]
    return {"loss": sum(terms[1:], terms[0]), "rmse": 255 * rmse.mean(), "ssim": similarity}


def _truth(examples: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Where the true level is known, and that level."""
    return examples["truth"].isfinite().float(), to_level(examples["truth"].nan_to_num(1, 1))


def _robust(error: Tensor) -> Tensor:
    """Grows ever more slowly, so that what cannot be known does not drown what can."""
    return 0.3 * torch.log1p(error * 10)


def _calibration(logits: Tensor, error: Tensor, known: Tensor, knowable: Tensor) -> Tensor:
    right = (error < _RIGHT) * knowable[:, None, None]
    return _mean(F.binary_cross_entropy_with_logits(logits, right, reduction="none"), known)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1)


def _ssim(first: Images, second: Images) -> Float[Tensor, ""]:
    """With its Gaussian window as two matrix products: torchmetrics' would double a step's time."""
    with torch.autocast(first.device.type, enabled=False):
        places = [torch.arange(side, device=first.device) for side in first.shape[2:]]
        down, across = (
            (-((at[:, None] - at) ** 2) / 4.5).clamp(min=-30).softmax(1) for at in places
        )
        first, second = first - 0.5, second - 0.5
        a, b, squares, product = (
            down @ torch.stack([first, second, first**2 + second**2, first * second]) @ across.T
        )
        structure = (2 * (product - a * b) + 0.03**2) / (squares - a * a - b * b + 0.03**2)
        a, b = a + 0.5, b + 0.5
        return (structure * (2 * a * b + 0.01**2) / (a * a + b * b + 0.01**2)).mean()
