"""Score renders of views that the memory has not seen."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from jaxtyping import Float

from scenemem import files, geometry
from scenemem.bars import progress_bar
from scenemem.data.sources import FileSource, open_source, unseen_part
from scenemem.frames import MAX_VIEWS, Frames, Pixels, Trial
from scenemem.frames.visibility import seen_before
from scenemem.memory.lattice import Lattice
from scenemem.models.base import SceneModel
from scenemem.models.model import MemoryModel
from scenemem.models.pixels import to_signed
from scenemem.pretrain.losses import negative_elbo
from scenemem.pretrain.moves import Moves
from scenemem.pretrain.scores import image_scores, nearest_views, shuffled
from scenemem.pretrain.starting import trained_on
from scenemem.statistics import summarise

_SHIFT = 1000.0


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

    cells = model.config.lattice.spacing / Lattice.spacing
    moves = Moves.suiting(model, _SHIFT * cells) if move else Moves()

    def trials(views: int | None, noise: float = 0.0) -> Iterable[Trial]:
        scenes: Iterable[Trial] = source.test(views)
        if hold_out is not None and isinstance(source, FileSource):
            scenes = source.test_stretches(hold_out)
        scenes = progress_bar(scenes, desc="scoring", unit=" scenes")
        scenes = (trial.moved(model.upright) for trial in scenes)
        rng = np.random.default_rng(seed)  # Every model gets the same turns.
        scenes = (trial.moved(moves.draw(rng)) for trial in scenes)
        return (trial.moved(model.upright.T) for trial in _jittered(scenes, noise, seed))

    result = score(model, trials(context), seed, baselines=True)
    result["turned"] = moves.turned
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
        true, seen = trial.target.images, seen_before(*trial) if baselines else None
        rendered = predict(model, trial, generator)
        scenes.append(image_scores(rendered, true, seen))
        if seen is not None:
            scenes[-1]["seen_share"] = float(seen.mean())
        if model.config.decoder == "convdraw":
            scenes[-1] |= _likelihood(model, trial, generator)
        if baselines:
            guesses = {
                "mean_image": np.broadcast_to(_mean_image(model, trial.context), true.shape),
                "nearest_view": nearest_views(trial),
            }
            if len(true) > 1:
                guesses["shuffled"] = shuffled(rendered)
            for name, images in guesses.items():
                plain[name].append(image_scores(images, true, seen))
    result = summarise(scenes) | {"scenes": len(scenes)}
    if model.config.decoder == "convdraw":
        result["pixel_std"] = model.config.convdraw.pixel_std[1]
    return result | {name: summarise(rows) for name, rows in plain.items()}


def _mean_image(model: MemoryModel, context: Frames) -> Float[np.ndarray, "height width 3"]:
    """Of the training data; or of the context, for a model that takes any size."""
    if isinstance(model, SceneModel):
        return model.mean_image.cpu().numpy()
    return context.images.mean(0)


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


@torch.no_grad()
def _likelihood(model: MemoryModel, trial: Trial, generator: torch.Generator) -> dict[str, float]:
    state, (context, queries) = model.new_state(), trial.moved(model.upright)
    model.observe(state, context.bare())
    target = to_signed(queries.images, model.device)
    decoded = model.reconstruct(state, queries.bare(), generator)
    assert decoded.kl is not None
    nats = negative_elbo(decoded.images, target, decoded.kl, model.config.convdraw.pixel_std[1])
    return {"elbo_nats": -nats.mean().item(), "kl_nats": decoded.kl.mean().item()}
