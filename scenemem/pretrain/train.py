"""Train a scene model into a run's folder."""

import sys
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from scenemem import files, frames
from scenemem.data.sources import Source, open_source
from scenemem.data.streams import Split, generator
from scenemem.files import tensor_files
from scenemem.memory.protocols import Mapping, Spatial
from scenemem.models import weights
from scenemem.models.base import SceneModel
from scenemem.models.config import ModelConfig
from scenemem.pretrain.config import DEFAULT_MINUTES, TrainConfig
from scenemem.pretrain.data_module import Batches, SceneData
from scenemem.pretrain.evaluate import score
from scenemem.pretrain.layout import fit_geometry, is_settled
from scenemem.pretrain.module import SceneLearner
from scenemem.runs import folder
from scenemem.runs.budget import Budget
from scenemem.runs.fit import cpu_threads, fit, make_trainer

_CALIBRATION_SCENES, _CALIBRATION_VIEWS = 128, 4
_HARDLY_BETTER = 0.9


def train(config: TrainConfig, out: files.PathLike) -> Budget | None:
    """Train, or continue the same run in `out`, and write its weights there.

    Returns the steps and seconds spent; None in every process but the first.
    """
    out, source = files.as_path(out), open_source(config.data)
    config = replace(config, model=replace(config.model, image_size=source.image_size))
    if config.minutes is None and config.steps is None:
        config = replace(config, minutes=DEFAULT_MINUTES)
    model, geometry = _starting_model(config, source, out)
    config = replace(config, model=model.config)
    inputs: dict = {"data": source}
    if config.init:
        inputs["init"] = model.digest()

    budget = Budget(config)
    trainer = make_trainer(config, budget, out, config.devices, config.nodes, config.validate_every)
    alone_on_cpu = trainer.world_size == 1 and trainer.strategy.root_device.type == "cpu"
    halves = alone_on_cpu and cpu_threads(trainer, config) > 1
    learner = SceneLearner(
        model, config.learning_rate, lambda: budget.progress, config.seed, halves
    )
    batches = Batches(
        source,
        config.seed,
        config.scenes,
        config.context or source.context_range,
        config.queries,
        model.upright,
        mirror_about=model.centre[0].item(),
        moves=isinstance(model, Spatial),
        piles_up=isinstance(model, Mapping),
    )
    with folder.claim(out, config, inputs) if trainer.is_global_zero else nullcontext():
        if trainer.is_global_zero:
            print(geometry, file=sys.stderr)
        fit(trainer, learner, budget, SceneData(batches, config.workers), lanes=1 + halves)
        if not trainer.is_global_zero:
            return None
        weights.save(model, out / tensor_files.WEIGHTS, steps=budget.steps, seconds=budget.seconds)
    print(_verdict(model.eval(), source, trials=1 + budget.steps // 20), file=sys.stderr)
    return budget


def _starting_model(config: TrainConfig, source: Source, out: Path) -> tuple[SceneModel, str]:
    rng = generator(Split.TRAIN, config.seed)
    sample = frames.concatenate(
        [source.draw(rng, _CALIBRATION_VIEWS) for _ in range(_CALIBRATION_SCENES)]
    )
    start, given = weights.load(config.init) if config.init else None, config.geometry
    if start is not None and given.levels is None:
        given = replace(given, levels=start.config.lattice.levels)
    sizes, geometry = fit_geometry(_as_stored(config, out), given, source, sample.poses)
    model = weights.build(sizes, config.seed)
    if start is not None:
        try:
            model.load_state_dict(start.state_dict() | {"mean_image": model.mean_image})
        except RuntimeError as error:
            raise ValueError(
                f"{config.init}: these weights are of another kind or size than this run's "
                f"{config.model.kind}; train with their preset, or their config.json as the recipe"
            ) from error
    model.calibrate(sample.moved(model.upright))
    return model, geometry


def _as_stored(config: TrainConfig, out: Path) -> ModelConfig:
    """A continued run keeps its geometry, which another machine might measure differently."""
    stored = folder.stored_config(out, config)
    if stored is None or stored.geometry != config.geometry or is_settled(config.model):
        return config.model
    return replace(config.model, lattice=stored.model.lattice, up=stored.model.up)


def _verdict(model: SceneModel, source: Source, trials: int) -> str:
    scenes, where = list(islice(source.validation(), trials)), "held-out"
    if not scenes:
        drawn = source.draw(np.random.default_rng(0), 20)
        scenes, where = [frames.Trial(drawn[::2], drawn[1::2])], "training"
    result = score(model, scenes, baselines=True)
    ours, mean = result["rmse"], result["mean_image"]["rmse"]
    line = f"RMSE {ours:.1f} on a few {where} views, where the mean image has {mean:.1f}"
    if ours < _HARDLY_BETTER * mean:
        return line
    return (
        f"{line}\nWARNING: this model is {'no' if ours >= mean else 'hardly'} better than the mean "
        "image. Train for longer, or run `scenemem check` on the data to test its poses."
    )
