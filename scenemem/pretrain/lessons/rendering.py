"""Learning from images and poses alone: write some views of a scene, and render the others."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import UInt8
from torch import Tensor

from scenemem import geometry
from scenemem.data.sources import Source
from scenemem.frames import Frames, Trial, side_by_side
from scenemem.memory.protocols import Mapping, Spatial
from scenemem.memory.state import State
from scenemem.models.base import SceneModel
from scenemem.models.config import PATCH
from scenemem.models.pixels import SPAN, to_signed, to_uint8
from scenemem.pretrain.adapt import adapt_new, adapt_trained
from scenemem.pretrain.config import Geometry
from scenemem.pretrain.lesson import Lesson, Sampling
from scenemem.pretrain.losses import LEVELS, mean_rmse, negative_elbo
from scenemem.pretrain.plain import as_trial

_SKETCH_WEIGHT = 0.5
_PILE_UP_SHARE, _PILE_UP_MAX = 0.1, 50
_SHIFT = 100


class Batch(NamedTuple):
    """Views of several scenes, in the model's frame."""

    context: Frames
    target: Frames
    repeats: float = 1.0
    """How many times each view of the context counts."""


@dataclass(frozen=True)
class Batches:
    """Each scene fills two memories with different views, and asks each for views it lacks."""

    source: Source
    sampling: Sampling
    upright: geometry.Poses
    mirror_about: float
    """x of the plane that half the scenes are reflected in."""
    moves: bool
    """Turn and shift every scene, so that a model cannot learn where walls lie on its lattice."""
    piles_up: bool
    """Now and then write views many times over, as a slow walk does."""

    def __call__(self, rng: np.random.Generator) -> Batch:
        trials = [trial for _ in range(self.sampling.scenes) for trial in self._two_trials(rng)]
        piled = self.piles_up and rng.random() < _PILE_UP_SHARE
        return Batch(*side_by_side(trials), _PILE_UP_MAX ** rng.random() if piled else 1.0)

    def _two_trials(self, rng: np.random.Generator) -> Iterator[Trial]:
        _, (low, high), queries = self.sampling
        views = self.source.draw(rng, max(low + high, high + queries)).bare().moved(self.upright)
        if rng.random() < 0.5:
            views = views.mirrored(self.mirror_about)
        if self.moves:
            views = views.moved(geometry.random_ground_motion(rng, _SHIFT))
        # The two sizes add up to a constant, and so does the cost of a step.
        total = min(low + high, len(views))
        first = max(1, int(rng.integers(low, high + 1)) * total // (low + high))
        for start, size in ((0, first), (first, total - first)):
            order = np.roll(np.arange(len(views)), -start)
            yield Trial(views[order[:size]], views[order[size : size + queries]])


class RenderingLesson(Lesson[SceneModel]):
    def reading(self, source: Source) -> Source:
        return source

    def adapt(
        self, source: Source, given: Geometry | None, seed: int, trained: bool
    ) -> tuple[SceneModel, str]:
        if trained:
            return adapt_trained(self.model, source, given, seed)
        return adapt_new(self.model, source, given or Geometry(), seed)

    def calibrate(self, batch: Any) -> None:
        context = self._checked(batch).context
        images = to_uint8(to_signed(context.images, self.model.device)).cpu().numpy()
        self.model.calibrate(Frames(images, context.poses))

    def drawer(self, source: Source, sampling: Sampling) -> Batches:
        model = self.model
        model.check_size(source.image_size)
        return Batches(
            source,
            sampling,
            model.upright,
            mirror_about=model.centre[0].item(),
            moves=isinstance(model, Spatial),
            piles_up=isinstance(model, Mapping),
        )

    def held_out(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        rng, upright = np.random.default_rng(0), self.model.upright
        for trial in trials:
            if isinstance(self.model, Spatial):
                yield trial.moved(upright.T @ geometry.random_ground_motion(rng, _SHIFT) @ upright)
            else:
                yield trial

    def halves(self, batch: Any) -> list[tuple[float, Batch]]:
        context, target, repeats = self._checked(batch)
        ends = {0, context.scene_count // 2, context.scene_count}
        parts = (Trial(context, target).of_scenes(*span) for span in pairwise(sorted(ends)))
        return [(len(b) / len(target), Batch(a, b, repeats)) for a, b in parts]

    def losses(self, batch: Any, progress: float, generator: torch.Generator) -> dict[str, Tensor]:
        batch, model = self._checked(batch), self.model
        target = to_signed(batch.target.images, model.device).contiguous()  # As decoders draw it.
        predicted = model.reconstruct(self._remembered(batch), batch.target, generator)
        rmse = mean_rmse(predicted.images, target)
        if predicted.kl is None:
            loss, scalars = rmse, {"rmse": rmse * LEVELS}
        else:
            start, end = model.config.convdraw.pixel_std
            std = start + (end - start) * progress
            nats = negative_elbo(predicted.images, target, predicted.kl, std).mean()
            # Scaled to a mean squared error, so that the gradient's size ignores the annealing.
            loss = nats * (2 * (SPAN * std) ** 2 / target[0].numel())
            scalars = {
                "reconstruction_rmse": rmse * LEVELS,
                "kl_nats": predicted.kl.mean(),
                "elbo_nats": -nats,
            }
        if predicted.sketch is not None:
            sketch = F.l1_loss(predicted.sketch, F.avg_pool2d(target, PATCH).permute(0, 2, 3, 1))
            loss = loss + _SKETCH_WEIGHT * sketch
            scalars["sketch_mae"] = sketch * LEVELS
        return scalars | dict(predicted.losses) | {"loss": sum(predicted.losses.values(), loss)}

    def scores(self, batch: Any, generator: torch.Generator) -> dict[str, Tensor]:
        batch = self._checked(batch)
        images = self.model.predict(self._remembered(batch), batch.target.cameras, generator).images
        target = to_signed(batch.target.images, self.model.device)
        return {"rmse": mean_rmse(images.clamp(-SPAN / 2, SPAN / 2), target) * LEVELS}

    def predict(
        self, batch: Any, generator: torch.Generator
    ) -> UInt8[Tensor, "scene view height width 3"]:
        batch = self._checked(batch)
        images = self.model.render(self._remembered(batch), batch.target.cameras, generator)
        return images.unflatten(0, (batch.target.scene_count, -1))

    def _checked(self, batch: Any) -> Batch:
        if isinstance(batch, Batch):
            return batch
        model = self.model
        context, target = as_trial(batch, model).moved(model.upright)
        checked = Batch(context.bare(), target.bare())
        for part in (checked.context, checked.target):
            if part.size != model.config.image_size:
                raise ValueError(
                    f"this batch has images of size {part.size}, but the model takes "
                    f"{model.config.image_size}; pass ModelConfig(image_size={part.size})"
                )
            model.check_frames(part)
        return checked

    def _remembered(self, batch: Batch) -> State:
        state = self.model.new_state(batch.context.scene_count)
        self.model.observe(state, batch.context)
        if batch.repeats != 1:
            state.scale(batch.repeats)
        return state
