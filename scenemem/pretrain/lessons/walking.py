"""How `smn-any` learns. Workers remember walks with recent weights, and so meet its own errors.
The networks learn from a pool of what they met."""

import copy
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from scenemem.data.sources import RoomSource, Source
from scenemem.frames import Frames, Trial, concatenate
from scenemem.memory.isolation import isolated
from scenemem.models.pixels import to_bytes
from scenemem.models.smn_any import AnySmn
from scenemem.pretrain.lesson import Lesson, Sampling
from scenemem.pretrain.lessons.examples import Example, as_sensed, examples, hindsight, stretches
from scenemem.pretrain.lessons.pool import Pool
from scenemem.pretrain.lessons.walking_losses import depth_losses, recall_losses
from scenemem.pretrain.plain import as_trial
from scenemem.sim import rooms

type Fresh = dict[str, dict[str, Tensor]]
"""New examples, stacked by network and image size."""

_SIZES = {(120, 160): 0.76, (104, 184): 0.06, (160, 120): 0.04, (64, 64): 0.14}
_LENGTHS = 12, 60, 120, 200
_SENSED = 0.15  # The share of walks whose depth the memory is given.


class Walker:
    """Each call takes a memory `frames` further along a walk."""

    def __init__(self, model: AnySmn, source: Source, frames: int) -> None:
        self.model, self.source, self.frames = model, source, frames
        self._teacher = copy.deepcopy(model)
        self._walk: Iterator[list[Example]] | None = None

    def __call__(self, rng: np.random.Generator) -> dict[str, Fresh]:
        made: list[Example] = []
        with isolated(self.model.device):
            left = self.frames
            while left > 0 or not made:
                steps = list(islice(self._walk or (), max(left, 1)))
                if not steps:
                    self._walk = self._start(rng)
                made, left = [*made, *chain(*steps)], left - len(steps)
        return {"fresh": _grouped(made)}

    def _start(self, rng: np.random.Generator) -> Iterator[list[Example]]:
        length = int(rng.choice(_LENGTHS))
        if isinstance(self.source, RoomSource):
            size = list(_SIZES)[rng.choice(len(_SIZES), p=list(_SIZES.values()))]
            walk = rooms.walk(rng, length, size)
        else:
            walk = self.source.walk(rng, length)
        truth = hindsight(self._teacher, walk) if walk.depth is None else walk.depth
        sensed = walk.depth is not None and rng.random() < _SENSED
        walk = as_sensed(walk, rng) if sensed else replace(walk, depth=None)
        return examples(self.model, walk, truth, stretches(len(walk), rng), rng)


class WalkingLesson(Lesson[AnySmn]):
    """A step goes `scenes` frames further, and teaches each network on `queries` examples."""

    refresh_every = 50

    def __init__(self, model: AnySmn) -> None:
        super().__init__(model)
        self._pool, self._queries = Pool(), 4

    def drawer(self, source: Source, sampling: Sampling) -> Walker:
        self._queries = sampling.queries
        return Walker(self.recent_model(), source, sampling.scenes)

    def losses(self, batch: Any, progress: float, generator: torch.Generator) -> dict[str, Tensor]:
        fresh = (
            batch["fresh"]
            if isinstance(batch, Mapping) and "fresh" in batch
            else self._met_in(batch)
        )
        for key, parts in fresh.items():
            self._pool.add(key, {name: part.to(self.model.device) for name, part in parts.items()})
        # Every weight takes part in every step, as processes that share gradients need.
        scalars = {"loss": 0 * self.model.parallax.mix.sum()}
        for network, losses in (
            (self.model.parallax, depth_losses),
            (self.model.recall, recall_losses),
        ):
            drawn = self._pool.draw(type(network).__name__, self._queries)
            if drawn is None:
                scalars["loss"] = scalars["loss"] + 0 * sum(w.sum() for w in network.parameters())
            else:
                found = losses(network, drawn)  # type: ignore[arg-type]
                scalars |= found | {"loss": scalars["loss"] + found["loss"]}
        return scalars

    def held_out(self, trials: Iterable[Trial]) -> Iterable[Trial]:
        return trials

    def scores(self, batch: Any, generator: torch.Generator) -> dict[str, Tensor]:
        target = torch.from_numpy(to_bytes(as_trial(batch, self.model).target.images))
        errors = self.predict(batch, generator).flatten(0, 1).cpu().float() - target
        return {"rmse": errors.square().mean((1, 2, 3)).sqrt().mean().to(self.model.device)}

    def predict(self, batch: Any, generator: torch.Generator) -> Tensor:
        context, target = as_trial(batch, self.model)
        with isolated(self.model.device):
            state = self.model.new_state(context.scene_count)
            self.model.observe(state, replace(context, depth=None))
            return self.model.render(state, target.cameras).unflatten(0, (target.scene_count, -1))

    def _met_in(self, batch: Any) -> Fresh:
        """The examples in a batch of plain tensors."""
        trial, made = as_trial(batch, self.model), list[Example]()
        with isolated(self.model.device):
            for scene in range(trial.context.scene_count):
                parts = [
                    replace(p, images=to_bytes(p.images), scenes=None)
                    for p in trial.of_scenes(scene, scene + 1)
                ]
                walk: Frames = concatenate(parts)
                truth = hindsight(self.model, walk) if walk.depth is None else walk.depth
                asked = np.arange(len(walk)) >= len(parts[0])
                made += chain(
                    *examples(
                        self.model,
                        replace(walk, depth=None),
                        truth,
                        asked,
                        np.random.default_rng(0),
                    )
                )
        return _grouped(made)


def _grouped(made: list[Example]) -> Fresh:
    groups = defaultdict(list)
    for example in made:
        network = "Recall" if "target" in example else "Parallax"
        groups[f"{network} {example['truth'].shape}"].append(example)
    return {
        key: {name: torch.from_numpy(np.stack([each[name] for each in group])) for name in group[0]}
        for key, group in groups.items()
    }
