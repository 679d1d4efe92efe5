"""Train a scene model into a run's folder."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from scenemem import files, tensor_files, views
from scenemem.data.module import Batches, SceneData
from scenemem.data.sources import Source, open_source
from scenemem.data.streams import Split, generator
from scenemem.models import weights
from scenemem.models.base import SceneModel
from scenemem.models.learner import SceneLearner
from scenemem.pretrain.config import DEFAULT_MINUTES, TrainConfig
from scenemem.runs import folder
from scenemem.runs.budget import Budget
from scenemem.runs.fit import fit, make_trainer

_CALIBRATION_SCENES, _CALIBRATION_VIEWS = 128, 4


def train(config: TrainConfig, out: files.PathLike) -> Budget | None:
    """Train, or continue the same run in `out`, and write its weights there.

    Returns the steps and seconds spent; None in every process but the first.
    """
    out, source = Path(out), open_source(config.data)
    config = replace(config, model=replace(config.model, image_size=source.image_size))
    if config.minutes is None and config.steps is None:
        config = replace(config, minutes=DEFAULT_MINUTES)
    model = _starting_model(config, source)
    inputs = {"data": source.fingerprint()}
    if config.init:
        inputs["init"] = tensor_files.digest(model.state_dict())

    budget = Budget(config)
    learner = SceneLearner(model, config.learning_rate, lambda: budget.progress, config.seed)
    batches = Batches(
        source,
        config.seed,
        config.scenes,
        config.context or source.context_range,
        config.queries,
        mirror_about=model.centre[0].item(),
        moves=model.expands,
        piles_up=config.model.kind == "smn",
    )
    trainer = make_trainer(config, budget, out, config.devices, config.nodes, config.validate_every)
    with folder.claim(out, config, inputs) if trainer.is_global_zero else nullcontext():
        fit(trainer, learner, budget, SceneData(batches, config.workers))
        if not trainer.is_global_zero:
            return None
        weights.save(model, out / tensor_files.WEIGHTS, steps=budget.steps, seconds=budget.seconds)
    return budget


def _starting_model(config: TrainConfig, source: Source) -> SceneModel:
    model = weights.build(config.model, config.seed)
    if config.init:
        try:
            model.load_state_dict(weights.load(config.init).state_dict())
        except RuntimeError as error:
            raise ValueError(
                f"{config.init}: these weights are of another kind or size than this run's "
                f"{config.model.kind}; train with their preset, or their config.json as the recipe"
            ) from error
    rng = generator(Split.TRAIN, config.seed)
    sample = [source.draw(rng, _CALIBRATION_VIEWS) for _ in range(_CALIBRATION_SCENES)]
    model.calibrate(views.concatenate(sample))
    return model
