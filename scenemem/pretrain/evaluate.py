"""Score renders of views that the memory has not seen."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial import KDTree
from torch import Tensor
from torchmetrics.functional.image import peak_signal_noise_ratio
from torchmetrics.functional.image import structural_similarity_index_measure as ssim

from scenemem import files, geometry
from scenemem.bars import progress_bar
from scenemem.data.sources import FileSource, open_source
from scenemem.frames import MAX_VIEWS, Frames, Pixels, Trial
from scenemem.memory.lattice import Lattice
from scenemem.memory.protocols import Spatial
from scenemem.models.base import SceneModel
from scenemem.models.pixels import to_signed
from scenemem.pretrain.module import negative_elbo
from scenemem.statistics import summarise

SHIFT = 1000.0
_CHUNK = 64


def evaluate(
    model: SceneModel,
    data: files.PathLike,
    context: int | None = None,
    *,
    hold_out: int | None = None,
    move: bool = True,
    context_curve: Sequence[int] = (),
    noise_curve: Sequence[float] = (),
    seed: int = 0,
) -> dict[str, Any]:
    """Means over scenes, with standard errors, as docs/training.md describes."""
    source = open_source(data)
    if source.image_size != model.config.image_size:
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
        if move and isinstance(model, Spatial):
            scenes = moved(scenes, seed, SHIFT * model.config.lattice.spacing / Lattice.spacing)
        return (trial.moved(model.upright.T) for trial in _jittered(scenes, noise, seed))

    result = score(model, trials(context), seed, baselines=True)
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


def predict(model: SceneModel, trial: Trial, generator: torch.Generator | None = None) -> Pixels:
    memory = model.new_memory()
    memory.write(trial.context.images, trial.context.poses)
    return memory.render(trial.target.poses, generator)


def score(
    model: SceneModel, trials: Iterable[Trial], seed: int = 0, baselines: bool = False
) -> dict[str, Any]:
    generator = torch.Generator(model.device).manual_seed(seed)
    scenes, plain = [], defaultdict(list)
    for trial in trials:
        true = trial.target.images
        scenes.append(_image_scores(predict(model, trial, generator), true))
        if model.config.decoder == "convdraw":
            scenes[-1] |= _likelihood(model, trial, generator)
        if baselines:
            mean, nearest = model.mean_image.cpu(), _nearest_views(trial, model.config.lattice)
            plain["mean_image"].append(_image_scores(np.broadcast_to(mean, true.shape), true))
            plain["nearest_view"].append(_image_scores(nearest, true))
    result = summarise(scenes) | {"scenes": len(scenes)}
    if model.config.decoder == "convdraw":
        result["pixel_std"] = model.config.convdraw.pixel_std[1]
    return result | {name: summarise(rows) for name, rows in plain.items()}


def moved(trials: Iterable[Trial], seed: int = 0, shift: float = SHIFT) -> Iterator[Trial]:
    """Each scene turned by any angle and shifted by up to `shift` along each ground axis."""
    rng = np.random.default_rng(seed)
    return (trial.moved(geometry.random_ground_motion(rng, shift)) for trial in trials)


def _nearest_views(trial: Trial, lattice: Lattice) -> Pixels:
    """For each query, the context image whose pose is nearest; a radian counts as four cells."""

    def points(views: Frames) -> np.ndarray:
        return np.hstack([views.poses[:, :3, 3] / (4 * lattice.spacing), views.poses[:, :3, 2]])

    return trial.context.images[KDTree(points(trial.context)).query(points(trial.target))[1]]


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
        yield Trial(Frames(context.images, poses), queries)


def _image_scores(rendered: Pixels, true: Pixels) -> dict[str, float]:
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
def _likelihood(model: SceneModel, trial: Trial, generator: torch.Generator) -> dict[str, float]:
    state, (context, queries) = model.new_state(), trial.moved(model.upright)
    model.observe(state, context)
    target = to_signed(queries.images, model.device)
    decoded = model.reconstruct(state, queries, generator)
    assert decoded.kl is not None
    nats = negative_elbo(decoded.images, target, decoded.kl, model.config.convdraw.pixel_std[1])
    return {"elbo_nats": -nats.mean().item(), "kl_nats": decoded.kl.mean().item()}
