"""Learning from images and poses alone: write some views of a scene, and render the others."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import UInt8
from torch import Tensor

from scenemem.data.sources import Source
from scenemem.frames import Frames, Trial
from scenemem.memory.state import State
from scenemem.models.base import SceneModel
from scenemem.models.config import PATCH
from scenemem.models.pixels import SPAN, to_signed, to_uint8
from scenemem.pretrain.adapt import adapt_new, adapt_trained
from scenemem.pretrain.config import Geometry
from scenemem.pretrain.lesson import Lesson, Sampling
from scenemem.pretrain.lessons.batches import Batch, Batches
from scenemem.pretrain.losses import LEVELS, mean_rmse, negative_elbo
from scenemem.pretrain.moves import Moves
from scenemem.pretrain.plain import as_trial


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
        return Batches.suiting(model, source, sampling)

    def held_out(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        rng, upright = np.random.default_rng(0), self.model.upright
        for trial in trials:
            yield trial.moved(upright.T @ Moves.suiting(self.model).draw(rng) @ upright)

    def halves(self, batch: Any) -> list[tuple[float, Batch]]:
        whole: Batch = self._checked(batch)
        ends = {0, whole.context.scene_count // 2, whole.context.scene_count}
        parts = (whole.of_scenes(*span) for span in pairwise(sorted(ends)))
        return [(len(part.target) / len(whole.target), part) for part in parts]

    def losses(self, batch: Any, progress: float, generator: torch.Generator) -> dict[str, Tensor]:
        model, teaching = self.model, self.model.config.teaching
        batch = self._checked(batch).eased(progress, teaching.near_queries)
        target = to_signed(batch.target.images, model.device).contiguous()  # As decoders draw it.
        predicted = model.reconstruct(self._remembered(batch), batch.target, generator)
        rmse = mean_rmse(predicted.images, target)
        if predicted.kl is None:
            loss, scalars = rmse, {"rmse": rmse * LEVELS}
        else:
            start, end = model.config.convdraw.pixel_std
            std = start + (end - start) * min(progress / model.config.convdraw.annealing, 1)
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
            loss = loss + teaching.sketch_weight * sketch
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
