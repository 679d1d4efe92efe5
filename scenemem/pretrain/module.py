"""The Lightning module that trains any scene model."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from lightning.pytorch import LightningModule
from torch import Tensor

from scenemem.frames import Batch
from scenemem.memory.state import State
from scenemem.models.base import SceneModel
from scenemem.models.config import PATCH
from scenemem.models.pixels import SPAN, Images, to_signed
from scenemem.pretrain.muon import MuonAdamW
from scenemem.runs.fit import clip_finite_gradients, logs_this_step

_WARM_UP_STEPS = 30
_DECAY_SHARE = 0.6
_SKETCH_WEIGHT = 0.5


def negative_elbo(
    images: Images, target: Images, kl: Float[Tensor, " view"], std: float
) -> Float[Tensor, " view"]:
    """Nats an image, with each value on 0..1 Gaussian about `images` with deviation `std`."""
    squares = ((images - target) / (SPAN * std)).square().sum((1, 2, 3))
    return squares / 2 + target[0].numel() * math.log(std * math.sqrt(math.tau)) + kl


def _rmse(images: Images, target: Images) -> Float[Tensor, ""]:
    return ((images - target).square().mean((1, 2, 3)) + 1e-6).sqrt().mean()


class SceneLearner(LightningModule):
    """`progress` says how much of the run is over, from 0 to 1; the schedules follow it.

    With `halves`, two threads each take half of a batch's memories, forward and backward. The
    operations are too small for torch to share them out as well.
    """

    def __init__(
        self,
        model: SceneModel,
        learning_rate: float,
        progress: Callable[[], float],
        seed: int = 0,
        halves: bool = False,
    ) -> None:
        super().__init__()
        self.model, self.learning_rate = model, learning_rate
        self.progress, self.seed, self.halves = progress, seed, halves

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return MuonAdamW(self.model, self.learning_rate)

    def on_train_start(self) -> None:
        self._helper = ThreadPoolExecutor(1)

    def on_train_end(self) -> None:
        self._helper.shutdown()

    def on_train_batch_start(self, *args: Any) -> None:
        self.zero_grad()

    def optimizer_zero_grad(self, *args: Any) -> None:
        """Lightning would do it after `training_step`, when the halves have their gradients."""

    def training_step(self, batch: Batch) -> Tensor | None:
        if self.halves:
            # A sum of two is the same in either order, so runs still repeat exactly.
            second = self._helper.submit(self._learn_half, batch, 1)
            first = self._learn_half(batch, 0)
            scalars = {name: first[name] + value for name, value in second.result().items()}
        else:
            scalars = self._losses(batch, self._generator())
        loss = scalars.pop("loss")
        if logs_this_step(self):
            self.log_dict(scalars | self.model.measures() | {"train/learning_rate": self._rate()})
            self.log("loss", loss, prog_bar=True, logger=False)
        self._loss = loss.detach()
        return None if self.halves else loss

    def _learn_half(self, batch: Batch, which: int) -> dict[str, Tensor]:
        half = batch.half(which)
        with self.trainer.precision_plugin.forward_context():
            scalars = self._losses(half, self._generator(which))
        share = len(half.queries) / len(batch.queries)
        with torch.autocast(self.device.type, enabled=False):
            (share * scalars["loss"]).backward()
        return {name: share * value.detach() for name, value in scalars.items()}

    def _losses(self, batch: Batch, generator: torch.Generator) -> dict[str, Tensor]:
        target = to_signed(batch.queries.images, self.device).contiguous()  # As decoders draw it.
        decoded = self.model.reconstruct(
            self._remember(batch), replace(batch.queries, scenes=batch.asked_of), generator
        )
        rmse = _rmse(decoded.images, target)
        if decoded.kl is None:
            loss, scalars = rmse, {"train/rmse": rmse * (255 / SPAN)}
        else:
            start, end = self.model.config.convdraw.pixel_std
            std = start + (end - start) * self.progress()
            nats = negative_elbo(decoded.images, target, decoded.kl, std).mean()
            # Scaled to a mean squared error, so that the gradient's size ignores the annealing.
            loss = nats * (2 * (SPAN * std) ** 2 / target[0].numel())
            scalars = {
                "train/reconstruction_rmse": rmse * (255 / SPAN),
                "train/kl_nats": decoded.kl.mean(),
                "train/elbo_nats": -nats,
            }
        if decoded.sketch is not None:
            sketch = F.l1_loss(decoded.sketch, F.avg_pool2d(target, PATCH).permute(0, 2, 3, 1))
            loss = loss + _SKETCH_WEIGHT * sketch
            scalars["train/sketch_mae"] = sketch * (255 / SPAN)
        return scalars | {"loss": loss}

    def validation_step(self, batch: Batch) -> None:
        decoded = self.model.predict(
            self._remember(batch),
            replace(batch.queries, scenes=batch.asked_of).cameras,
            self._generator(),
        )
        target = to_signed(batch.queries.images, self.device)
        rmse = _rmse(decoded.images.clamp(-SPAN / 2, SPAN / 2), target) * (255 / SPAN)
        self.log("validation/rmse", rmse, batch_size=1, prog_bar=True, sync_dist=True)

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        self.model.tie_gradients()
        clip_finite_gradients(self, self._loss, max_norm=1.0)
        for group in optimizer.param_groups:
            group["lr"] = self._rate()

    def _rate(self) -> float:
        warm_up = (self.global_step + 1) / _WARM_UP_STEPS
        decay = (1 - self.progress()) / _DECAY_SHARE
        return self.learning_rate * min(1, warm_up, decay)

    def _remember(self, batch: Batch) -> State:
        state = self.model.new_state(batch.written_to.max() + 1)
        self.model.observe(state, replace(batch.context.bare(), scenes=batch.written_to))
        if batch.repeats != 1:
            state.scale(batch.repeats)
        return state

    def _generator(self, half: int = 0) -> torch.Generator:
        """ConvDRAW's noise depends only on the seed, the process and the step."""
        seed = hash((self.seed, self.global_rank, self.global_step, half)) % 2**63
        return torch.Generator(self.device).manual_seed(seed)
