"""Score renders of views that the memory has not seen."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor
from torchmetrics.functional.image import peak_signal_noise_ratio
from torchmetrics.functional.image import structural_similarity_index_measure as ssim

from scenemem import files, geometry
from scenemem.bars import progress_bar
from scenemem.data.sources import FileSource, open_source, unseen_part
from scenemem.frames import MAX_VIEWS, Pixels, Trial, nearest_poses
from scenemem.memory.lattice import Lattice
from scenemem.memory.protocols import Spatial
from scenemem.models.base import SceneModel
from scenemem.models.model import MemoryModel
from scenemem.models.pixels import to_signed
from scenemem.pretrain.losses import negative_elbo
from scenemem.pretrain.starting import trained_on
from scenemem.statistics import summarise

SHIFT = 1000.0
_CHUNK = 64


def evaluate(
    model: MemoryModel,
    data: files.PathLike,
    context: int | None = None,
    *,
    hold_out: int | None = None,
    move: bool = True,
    context_curve: Sequence[int] = (),
    noise_curve: Sequence[float] = (),
    all_scenes: bool = False,
    seed: int = 0,
) -> dict[str, Any]:
    """Means over scenes, with standard errors, as docs/training.md describes."""
    source, note = open_source(data), ""
    if not isinstance(model, SceneModel):
        source = source.as_recorded()
    if not all_scenes:
        source, note = unseen_part(source, trained_on(model))
    if isinstance(model, SceneModel) and source.image_size != model.config.image_size:
        raise ValueError(
            f"{data}: its images are {source.image_size}, "
            f"but the model takes {model.config.image_size}"
        )
    if not all(views is None or 1 <= views <= MAX_VIEWS for views in (context, *context_curve)):
        raise ValueError(f"the context must be from 1 to {MAX_VIEWS:,} views")
    if not all(0 <= noise < np.inf for noise in noise_curve):
        raise ValueError("pose noise must be 0 or more")
    if hold_out is not None and (context or context_curve or not isinstance(source, FileSource)):
        raise ValueError("--hold-out takes a file, and no number of context views")

    def trials(views: int | None, noise: float = 0.0) -> Iterable[Trial]:
        scenes: Iterable[Trial] = source.test(views)
        if hold_out is not None and isinstance(source, FileSource):
            scenes = source.test_stretches(hold_out)
        scenes = progress_bar(scenes, desc="scoring", unit=" scenes")
        scenes = (trial.moved(model.upright) for trial in scenes)
        if move and isinstance(model, SceneModel) and isinstance(model, Spatial):
            scenes = moved(scenes, seed, SHIFT * model.config.lattice.spacing / Lattice.spacing)
        return (trial.moved(model.upright.T) for trial in _jittered(scenes, noise, seed))

    result = score(model, trials(context), seed, baselines=True)
    if isinstance(source, FileSource):
        result["too_short"] = len(source.tested) - len(source.longer_than(hold_out or context or 1))
    if note:
        result["note"] = note
    if context_curve:
        # Every point has the same queries: those that follow the longest context.
        result["context_curve"] = [
            {"context": views} | score(model, _shortened(trials(max(context_curve)), views), seed)
            for views in context_curve
        ]
    if noise_curve:
        result["noise_curve"] = [
            {"noise": noise} | score(model, trials(context, noise), seed) for noise in noise_curve
        ]
    return result


def predict(model: MemoryModel, trial: Trial, generator: torch.Generator | None = None) -> Pixels:
    """From images and poses, with the intrinsics and masks if the model takes them; never depth."""
    context, target = (part.bare() if isinstance(model, SceneModel) else part for part in trial)
    memory = model.new_memory()
    memory.write(context.images, context.poses, context.intrinsics, mask=context.mask)
    return memory.render(target.poses, generator, target.intrinsics)


def score(
    model: MemoryModel, trials: Iterable[Trial], seed: int = 0, baselines: bool = False
) -> dict[str, Any]:
    generator = torch.Generator(model.device).manual_seed(seed)
    scenes, plain = [], defaultdict(list)
    for trial in trials:
        true = trial.target.images
        scenes.append(image_scores(predict(model, trial, generator), true))
        if model.config.decoder == "convdraw":
            scenes[-1] |= _likelihood(model, trial, generator)
        if baselines:
            mean, nearest = plain_guesses(model, trial)
            plain["mean_image"].append(image_scores(np.broadcast_to(mean, true.shape), true))
            plain["nearest_view"].append(image_scores(nearest, true))
    result = summarise(scenes) | {"scenes": len(scenes)}
    if model.config.decoder == "convdraw":
        result["pixel_std"] = model.config.convdraw.pixel_std[1]
    return result | {name: summarise(rows) for name, rows in plain.items()}


def moved(trials: Iterable[Trial], seed: int = 0, shift: float = SHIFT) -> Iterator[Trial]:
    """Each scene turned by any angle and shifted by up to `shift` along each ground axis."""
    rng = np.random.default_rng(seed)
    return (trial.moved(geometry.random_ground_motion(rng, shift)) for trial in trials)


def plain_guesses(model: MemoryModel, trial: Trial) -> tuple[np.ndarray, Pixels]:
    """A mean image, and for each query the context's image whose pose is nearest."""
    context, target = trial
    if isinstance(model, SceneModel):
        mean, radian = model.mean_image.cpu().numpy(), 4 * model.config.lattice.spacing
    else:
        mean, radian = context.images.mean(0), context.poses[:, :3, 3].std(0).max() or 1.0
    return mean, context.images[nearest_poses(context.poses, target.poses, radian)]


def _shortened(trials: Iterable[Trial], views: int) -> Iterator[Trial]:
    return (Trial(context[:views], queries) for context, queries in trials)


def _jittered(trials: Iterable[Trial], noise: float, seed: int) -> Iterator[Trial]:
    """Gaussian errors in each context camera's x and y (units) and yaw (radians)."""
    rng = np.random.default_rng([seed, 1])
    for context, queries in trials:
        errors = geometry.ground_motion(noise * rng.normal(size=(len(context), 3)))
        poses = context.poses.copy()
        poses[:, :3, :3] = errors[:, :3, :3] @ poses[:, :3, :3]
        poses[:, :3, 3] += errors[:, :3, 3]
        yield Trial(replace(context, poses=poses), queries)


def image_scores(rendered: Pixels, true: Pixels) -> dict[str, float]:
    """Each score is taken for every image, on 0..255, and then averaged."""
    scores: dict[str, list[Float[Tensor, " view"]]] = defaultdict(list)
    for start in range(0, len(true), _CHUNK):
        a, b = (
            torch.tensor(images[start : start + _CHUNK].astype(np.float32)).permute(0, 3, 1, 2)
            for images in (rendered, true)
        )
        scores["rmse"].append((a - b).square().mean((1, 2, 3)).sqrt())
        scores["mae"].append((a - b).abs().mean((1, 2, 3)))
        psnr = peak_signal_noise_ratio(a, b, data_range=255.0, reduction="none", dim=(1, 2, 3))
        scores["psnr"].append(psnr.clamp(max=100))  # An exact image would make the mean infinite.
        scores["ssim"].append(torch.as_tensor(ssim(a, b, data_range=255.0, reduction="none")))
    return {name: torch.hstack(parts).mean().item() for name, parts in scores.items()}


@torch.no_grad()
def _likelihood(model: MemoryModel, trial: Trial, generator: torch.Generator) -> dict[str, float]:
    state, (context, queries) = model.new_state(), trial.moved(model.upright)
    model.observe(state, context.bare())
    target = to_signed(queries.images, model.device)
    decoded = model.reconstruct(state, queries.bare(), generator)
    assert decoded.kl is not None
    nats = negative_elbo(decoded.images, target, decoded.kl, model.config.convdraw.pixel_std[1])
    return {"elbo_nats": -nats.mean().item(), "kl_nats": decoded.kl.mean().item()}
