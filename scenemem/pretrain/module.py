"""The Lightning module that trains any scene model."""

import json
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor

from scenemem import files
from scenemem.config import override, restore
from scenemem.data.sources import Source
from scenemem.frames import Frames
from scenemem.models import weights
from scenemem.models.config import ModelConfig
from scenemem.models.model import MemoryModel
from scenemem.pretrain import starting
from scenemem.pretrain.config import PRESETS, Geometry, OptimiserName, TrainConfig
from scenemem.pretrain.halves import in_two_threads
from scenemem.pretrain.kinds import lesson_for
from scenemem.pretrain.layout import is_settled, with_given
from scenemem.pretrain.lesson import Divisible
from scenemem.pretrain.muon import hidden_by_name
from scenemem.pretrain.optimisers import OPTIMISERS
from scenemem.runs.fit import clip_finite_gradients, logs_this_step
from scenemem.runs.progress import progress


class SceneModule(LightningModule):
    """Trains a scene model, which is `self.model`, under any Trainer.

    Args:
        model: A preset such as "smn", or a ModelConfig, for new weights. Or trained weights: a
            shipped name, a run's folder, a file, or a loaded model, which is trained in place.
        learning_rate: At its peak. By default the preset's.
        optimiser: muon, adam or adam-annealed, each with its schedule.
        init: Weights for a preset or a ModelConfig to start from.
        only: Names of the submodules to train, such as "decoder". The rest is frozen.
        geometry: What a SceneDataModule's data should not be measured for.
        seed: For new weights, and for ConvDRAW's noise.
    """

    model: MemoryModel
    _hidden: list[str]

    def __init__(
        self,
        model: files.PathLike | ModelConfig | MemoryModel | Mapping[str, Any] = "smn",
        *,
        learning_rate: float | None = None,
        optimiser: OptimiserName = TrainConfig.optimiser,
        init: files.PathLike | None = None,
        only: Sequence[str] = (),
        geometry: Geometry = Geometry(),  # noqa: B008
        seed: int = 0,
    ) -> None:
        super().__init__()
        config, start = _config_and_start(model, init)
        named = model.lower() if isinstance(model, str) else ""
        preset = PRESETS.get(named) or PRESETS.get(config.kind) or TrainConfig()
        self.learning_rate = preset.learning_rate if learning_rate is None else learning_rate
        self.only = (only,) if isinstance(only, str) else tuple(only)
        self.optimiser = optimiser
        # The config checks them.
        override(
            replace(preset, learning_rate=self.learning_rate, seed=seed), {"optimiser": optimiser}
        )
        self.geometry: Geometry | None = geometry
        self.seed = seed
        self.starting_digest = None if start is None else start.digest()
        self.lanes = 1
        """With 2, on a CPU, two threads each learn from half of a batch."""
        self.trained_on = [] if start is None else starting.trained_on(start)
        self._trained = start is not None
        self._suited = isinstance(model, MemoryModel)
        if isinstance(model, MemoryModel):
            if geometry != Geometry():
                raise ValueError("a loaded model keeps its geometry; pass its name or its file")
            frozen = not any(weight.requires_grad for weight in model.parameters())
            self._hold(model.requires_grad_(True) if frozen else model)
        elif start is None:
            self._hold(weights.build(config, seed))
        else:
            config = starting.built_as(start.config, config)
            if init is not None and is_settled(config):
                config, self.geometry = with_given(config, geometry, "")[0], None
            else:
                config = replace(config, lattice=start.config.lattice, up=start.config.up)
                if config.image_size == ModelConfig.image_size:
                    config = replace(config, image_size=start.config.image_size)
            self._hold(starting.carried_over(start, config, seed))

    def adapt(self, source: Source) -> str:
        """Fit the model's image size and geometry to the data, once. Returns a line about it."""
        if self._suited:
            return ""
        model, line = self.lesson.adapt(
            self.lesson.reading(source), self.geometry, self.seed, self._trained
        )
        for name, weight in self.model.named_parameters():
            model.get_parameter(name).requires_grad_(weight.requires_grad)
        self._hold(model)
        self._suited = True
        return line

    def note_data(self, source: Source) -> None:
        """So that scores of the saved weights can keep off the scenes that they trained on."""
        if source.identity() not in self.trained_on:
            self.trained_on.append(source.identity())

    def save_weights(self, path: files.PathLike, **notes: Any) -> None:
        """Write the file that `scenemem.load` and the commands take."""
        weights.save(self.model, path, trained_on=self.trained_on, **notes)

    def setup(self, stage: str) -> None:
        source = getattr(self.trainer.datamodule, "source", None)  # type: ignore[attr-defined]
        if not isinstance(source, Source):
            if stage == "fit" and not self._suited and self.geometry not in (None, Geometry()):
                raise ValueError("geometry= needs a SceneDataModule; set ModelConfig.lattice")
            return
        before = self.model.config
        if stage == "fit" or not self._trained:
            self.adapt(source)
        # Such processes hand back weights alone, which would land in a model of the old geometry.
        spawned = getattr(self.trainer.strategy, "_start_method", "popen") != "popen"
        if spawned and self.model.config != before:
            raise ValueError("with spawned processes, call module.adapt(data.source) before fit")
        if stage == "fit":
            self.note_data(source)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        hidden = map(self.model.get_parameter, self._hidden_weights())
        return OPTIMISERS[self.optimiser].make(self.model, hidden, self.learning_rate)

    def transfer_batch_to_device(self, batch: Any, *args: Any) -> Any:
        """Frames stay on the host, with their poses in float64; the model moves the images."""
        return batch if _holds_frames(batch) else super().transfer_batch_to_device(batch, *args)

    def on_train_start(self) -> None:
        self.model.train().source = None  # Its weights are about to differ from that file's.
        self._helper = ThreadPoolExecutor(1) if self.lanes > 1 else None

    def on_train_end(self) -> None:
        self._helper = None

    def on_train_batch_start(self, batch: Any, index: int) -> None:
        if not (self._suited or self._trained):
            self.lesson.calibrate(batch)
            for buffer in self.model.buffers():
                buffer.copy_(self.trainer.strategy.broadcast(buffer.cpu()))
        self._suited = self._trained = True
        if self.global_step % self.lesson.refresh_every == 0:
            self.lesson.refresh()

    def training_step(self, batch: Any, index: int) -> Tensor:
        self._progress = progress(self.trainer)
        turn = 2 * (index % self.trainer.accumulate_grad_batches)
        halves = []
        if self._helper and isinstance(self.lesson, Divisible):
            halves = self.lesson.halves(batch)
        if len(halves) == 2:
            scalars = self._losses_in_halves(halves, turn)
        else:
            scalars = self.lesson.losses(batch, self._progress, self._generator(turn))
        loss = scalars.pop("loss")
        self._loss = loss.detach()
        self.log("train/loss", self._loss, prog_bar=True, batch_size=1)
        if logs_this_step(self):
            scalars = {f"train/{name}": value.detach() for name, value in scalars.items()}
            rest = self.model.measures() | {"train/learning_rate": self._rate()}
            self.log_dict(scalars | rest, batch_size=1)
        return loss

    def validation_step(self, batch: Any, index: int, dataloader_idx: int = 0) -> None:
        self._score("validation", batch, index)

    def test_step(self, batch: Any, index: int, dataloader_idx: int = 0) -> None:
        self._score("test", batch, index)

    def predict_step(self, batch: Any, index: int, dataloader_idx: int = 0) -> Any:
        return self.lesson.predict(batch, self._generator(index))

    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        """As the optimiser asks, unless the Trainer has a limit of its own."""
        own, usual = gradient_clip_val is not None, OPTIMISERS[self.optimiser].max_norm
        clip_finite_gradients(self, self._loss, max_norm=torch.inf if own else usual)
        if own:
            self.clip_gradients(optimizer, gradient_clip_val, gradient_clip_algorithm)

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        self.model.tie_gradients()
        for group in optimizer.param_groups:
            group["lr"] = self._rate()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["trained_on"] = list(self.trained_on)
        checkpoint["hidden_weights"] = self._hidden_weights()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._suited = self._trained = True
        self.trained_on = list(dict.fromkeys(checkpoint.get("trained_on", []) + self.trained_on))
        if "hidden_weights" not in checkpoint:
            self._hidden = hidden_by_name(self.model)
            return
        config = _stored_config(checkpoint["hyper_parameters"]["model"])
        if config != self.model.config:
            self._hold(weights.build(config))
        self._hidden = checkpoint["hidden_weights"]

    def _hold(self, model: MemoryModel) -> None:
        if self.only:
            starting.train_only(model, self.only)
        self.model, self.lesson = model.train(), lesson_for(model)
        self._hidden = []
        settings = {
            "model": files.stamp("model") | {"config": asdict(model.config)},
            "learning_rate": self.learning_rate,
            "optimiser": self.optimiser,
            "only": self.only,
            "seed": self.seed,
        }
        self.save_hyperparameters(json.loads(json.dumps(settings)))

    def _hidden_weights(self) -> list[str]:
        """Those that Muon takes: a checkpoint's, since its optimiser's state is in their order."""
        names = {id(weight): name for name, weight in self.model.named_parameters()}
        return self._hidden or [names[id(weight)] for weight in self.model.hidden_weights()]

    def _losses_in_halves(self, halves: list[tuple[float, Any]], turn: int) -> dict[str, Tensor]:
        def losses_of(which: int) -> dict[str, Tensor]:
            share, half = halves[which]
            with self.trainer.precision_plugin.forward_context():
                scalars = self.lesson.losses(half, self._progress, self._generator(turn + which))
            return {name: share * value for name, value in scalars.items()}

        assert self._helper is not None
        learned = [weight for weight in self.parameters() if weight.requires_grad]
        return in_two_threads(losses_of, learned, self._helper)

    def _score(self, stage: str, batch: Any, index: int) -> None:
        scores = self.lesson.scores(batch, self._generator(index))
        named = {f"{stage}/{name}": value for name, value in scores.items()}
        size = batch[0].scene_count if _holds_frames(batch) else None
        self.log_dict(named, batch_size=size, prog_bar=True, sync_dist=True)

    def _rate(self) -> float:
        share = OPTIMISERS[self.optimiser].rate(self.global_step, self._progress)
        return self.learning_rate * share

    def _generator(self, turn: int) -> torch.Generator:
        """ConvDRAW's noise depends only on the seed, the process and the place in the run."""
        seed = hash((self.seed, self.global_rank, self.global_step, turn)) % 2**63
        return torch.Generator(self.device).manual_seed(seed)


def _config_and_start(
    model: Any, init: files.PathLike | None
) -> tuple[ModelConfig, MemoryModel | None]:
    if isinstance(model, str) and model.lower() in PRESETS:
        model = PRESETS[model.lower()].model
    elif isinstance(model, Mapping):
        model = _stored_config(model)
    if isinstance(model, ModelConfig):
        return model, None if init is None else weights.load(init)
    if init is not None:
        raise ValueError("init= goes with a preset or a ModelConfig, not with other weights")
    if not isinstance(model, str | os.PathLike | MemoryModel):
        raise ValueError(f"expected a preset, a ModelConfig or weights, got {type(model).__name__}")
    try:
        start = model if isinstance(model, MemoryModel) else weights.load(model)
    except ValueError as error:
        raise ValueError(f"{error}. The presets are {', '.join(PRESETS)}") from error
    return start.config, start


def _holds_frames(batch: Any) -> bool:
    return isinstance(batch, tuple) and isinstance(batch[0], Frames)


def _stored_config(header: Mapping[str, Any]) -> ModelConfig:
    return restore(ModelConfig(), files.upgrade("model", "the checkpoint", header)["config"])
