"""Fit a model that learns one camera to a dataset: its image size, geometry and statistics."""

from dataclasses import replace
from typing import cast

import numpy as np
import torch

from scenemem.data.sources import Source
from scenemem.data.streams import Split, generator
from scenemem.frames import Frames, Trial, concatenate
from scenemem.memory.protocols import Spatial
from scenemem.models import weights
from scenemem.models.base import SceneModel
from scenemem.models.config import PRESETS, ModelConfig
from scenemem.pretrain.config import Geometry
from scenemem.pretrain.evaluate import score
from scenemem.pretrain.layout import fit_geometry, with_given
from scenemem.pretrain.starting import carried_over

_SCENES, _VIEWS = 128, 4
_TRIALS, _TRIAL_VIEWS = 6, 14


def adapt_new(
    model: SceneModel, source: Source, given: Geometry, seed: int
) -> tuple[SceneModel, str]:
    sample = _sample(source, seed)
    sized = replace(model.config, image_size=source.image_size)
    config, line = fit_geometry(sized, given, source, sample.poses)
    if config != model.config:
        model = cast(SceneModel, weights.build(config, seed))
    model.calibrate(sample.moved(model.upright))
    return model, line


def adapt_trained(
    model: SceneModel, source: Source, given: Geometry | None, seed: int
) -> tuple[SceneModel, str]:
    """The weights keep their geometry, unless one measured from the data suits them better."""
    sample = _sample(source, seed)
    sized = replace(model.config, image_size=source.image_size)
    origin = "as in the starting weights" if given else "as in the model's settings"
    config, kept_line = with_given(sized, given or Geometry(), origin)
    kept = _carried_over(model, config, seed)
    if given:
        config, line = fit_geometry(
            _as_preset(sized), given, source, sample.poses, config.lattice.levels
        )
        measured = _carried_over(model, config, seed)
        measured.calibrate(sample.moved(measured.upright))
        if not _suits(kept, measured, source, sample):
            return measured, line
    kept.check_poses(sample.moved(kept.upright).poses)
    # Files know their model by these too, and training only some parts should not orphan them.
    whole = all(weight.requires_grad for weight in model.parameters())
    if whole or kept.config.image_size != model.config.image_size:
        kept.mean_image.copy_(torch.from_numpy(sample.images.mean(0).round()))
    if whole:
        kept.eye_height.fill_(float(np.median(sample.moved(kept.upright).poses[:, 2, 3])))
    return kept, kept_line


def _sample(source: Source, seed: int) -> Frames:
    rng = generator(Split.TRAIN, seed)
    return concatenate([source.draw(rng, _VIEWS).bare() for _ in range(_SCENES)])


def _carried_over(model: SceneModel, config: ModelConfig, seed: int) -> SceneModel:
    return cast(SceneModel, carried_over(model, config, seed))


def _as_preset(config: ModelConfig) -> ModelConfig:
    """With the geometry of the preset that reaches about as many cells."""

    def difference(preset: ModelConfig) -> tuple[bool, float]:
        ours, theirs = config.lattice, preset.lattice
        cells = ours.reach / ours.spacing - theirs.reach / theirs.spacing
        return preset.kind != config.kind, abs(cells)

    preset = min(PRESETS.values(), key=difference)
    return replace(config, lattice=preset.lattice, up=preset.up)


def _suits(kept: SceneModel, measured: SceneModel, source: Source, sample: Frames) -> bool:
    try:
        kept.check_poses(sample.moved(kept.upright).poses)
    except ValueError:
        return False
    if isinstance(kept, Spatial) and kept.config == measured.config:
        return True
    rng = np.random.default_rng(0)
    drawn = [source.draw(rng, _TRIAL_VIEWS) for _ in range(_TRIALS)]
    trials = [Trial(views[: -(len(views) // 2)], views[-(len(views) // 2) :]) for views in drawn]
    ours, theirs = (score(each.eval(), trials)["rmse"] for each in (kept, measured))
    # Where neither is much better, as in an unfamiliar world, the measured scale decides.
    alike = 0.5 < _scale(kept) / _scale(measured) < 2 and kept.config.up == measured.config.up
    return ours <= theirs * (1.05 if alike else 0.9)


def _scale(model: SceneModel) -> float:
    return model.config.lattice.spacing if isinstance(model, Spatial) else model.spread.item()
