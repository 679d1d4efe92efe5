"""Train a scene model into a run's folder."""

import sys
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from scenemem import files
from scenemem.data.sources import Source
from scenemem.files import tensor_files
from scenemem.frames import Trial
from scenemem.models.model import MemoryModel
from scenemem.pretrain.config import DEFAULT_MINUTES, PRESETS, TrainConfig
from scenemem.pretrain.data_module import SceneDataModule
from scenemem.pretrain.evaluate import score
from scenemem.pretrain.layout import is_settled
from scenemem.pretrain.lesson import Divisible
from scenemem.pretrain.module import SceneModule
from scenemem.runs import folder
from scenemem.runs.budget import Budget
from scenemem.runs.fit import cpu_threads, fit, make_trainer

_HARDLY_BETTER = 0.9
_ENDLESS = 10**9


def train(config: TrainConfig, out: files.PathLike) -> Budget | None:
    """Train, or continue the same run in `out`, and write its weights there.

    Returns the steps and seconds spent; None in every process but the first.
    """
    out = files.as_path(out)
    config = _as_begun(config, out)
    data = SceneDataModule(
        config.data,
        scenes=config.scenes,
        context=config.context,
        queries=config.queries,
        steps_per_epoch=_ENDLESS,
        workers=config.workers,
        seed=config.seed,
    )
    data.source.check_trainable()
    module = SceneModule(
        config.model,
        learning_rate=config.learning_rate,
        optimiser=config.optimiser,
        init=config.init,
        only=config.only,
        geometry=config.geometry,
        seed=config.seed,
    )
    inputs: dict[str, folder.Identified | str] = {"data": data.source}
    if module.starting_digest:
        inputs["init"] = module.starting_digest
    geometry = module.adapt(data.source)
    module.note_data(data.source)
    config = replace(config, model=module.model.config)

    budget = Budget(config)
    trainer = make_trainer(config, budget, out, config.devices, config.nodes, config.validate_every)
    alone_on_cpu = trainer.world_size == 1 and trainer.strategy.root_device.type == "cpu"
    if alone_on_cpu and cpu_threads(trainer, config) > 1 and isinstance(module.lesson, Divisible):
        module.lanes = 2
    with folder.claim(out, config, inputs) if trainer.is_global_zero else nullcontext():
        if trainer.is_global_zero and geometry:
            print(geometry, file=sys.stderr)
        fit(trainer, module, budget, data, lanes=module.lanes)
        if not trainer.is_global_zero:
            return None
        module.save_weights(out / tensor_files.WEIGHTS, steps=budget.steps, seconds=budget.seconds)
    source = module.lesson.reading(data.source)
    print(_verdict(module.model.eval(), source, 1 + budget.steps // 20), file=sys.stderr)
    return budget


def _as_begun(config: TrainConfig, out: Path) -> TrainConfig:
    """A continued run keeps its geometry, which another machine might measure differently."""
    if config.minutes is None and config.steps is None:
        config = replace(config, minutes=DEFAULT_MINUTES)
    for preset in PRESETS.values():
        if preset.model.kind == config.model.kind:
            config = folder.as_begun(out, config, preset)
    config = folder.as_begun(out, config, TrainConfig())
    stored = folder.stored_config(out, config)
    if stored is None or stored.geometry != config.geometry or is_settled(config.model):
        return config
    kept = {name: getattr(stored.model, name) for name in ("lattice", "up", "image_size")}
    return replace(config, model=replace(config.model, **kept))


def _verdict(model: MemoryModel, source: Source, trials: int) -> str:
    scenes, where = list(islice(source.validation(), trials)), "held-out"
    if not scenes:
        drawn = source.draw(np.random.default_rng(0), 20)
        scenes, where = [Trial(drawn[::2], drawn[1::2])], "training"
    result = score(model, scenes, baselines=True)
    ours, mean = result["rmse"], result["mean_image"]["rmse"]
    line = f"RMSE {ours:.1f} on a few {where} views, where the mean image has {mean:.1f}"
    if ours < _HARDLY_BETTER * mean:
        return line
    return (
        f"{line}\nWARNING: this model is {'no' if ours >= mean else 'hardly'} better than the mean "
        "image. Train for longer, or run `scenemem check` on the data to test its poses."
    )
