"""The scenes that a memory stands for, and sole use of their state."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from scenemem.frames import MAX_VIEWS
from scenemem.kept.album import Album, Keeping
from scenemem.memory.arrays import host
from scenemem.memory.inputs import Inputs, is_whole
from scenemem.memory.isolation import isolated
from scenemem.memory.protocols import Mapping, Remembering, SceneMap

MAX_BATCH = 65_536


class Scenes:
    def __init__(
        self,
        model: Remembering,
        batch: int | None = None,
        fade: float = 0.0,
        views: int | None = None,
    ) -> None:
        if batch is not None and not is_whole(batch, 1, MAX_BATCH):
            raise ValueError(f"batch must be a whole number from 1 to {MAX_BATCH:,}, not {batch!r}")
        if views is not None and not is_whole(views, 0, MAX_VIEWS):
            raise ValueError(f"views must be a whole number from 0 to {MAX_VIEWS:,}, not {views!r}")
        if not 0 <= fade <= 1:
            raise ValueError(f"fade must be from 0 to 1, not {fade}")
        self.model: Any = model
        self._budget = None if views is None else int(views)
        with isolated(model.device):
            self.state = model.new_state(int(batch or 1), float(fade), self._budget)
        self._scenes = np.arange(batch) if batch else np.array(0)

    @property
    def batch(self) -> int | None:
        return len(self._scenes) if self._scenes.ndim else None

    def __getitem__(self, scenes: Any) -> Self:
        """Some scenes of a batch, by number, slice or mask. It shares their cells with this one."""
        if self.batch is None:
            raise TypeError("only a batched memory has scenes to pick from")
        part = copy.copy(self)
        part._scenes = np.asarray(self._scenes[scenes if type(scenes) is slice else host(scenes)])
        if part._scenes.ndim > 1 or not 0 < part._scenes.size == len(np.unique(part._scenes)):
            raise ValueError("pick at least one scene, and each of them once")
        return part

    @contextmanager
    def using(self, gradients: bool = False) -> Iterator[Inputs]:
        """Sole use of the state, whatever torch's global settings, and a checker of input."""
        with self.state.lock, isolated(self.model.device, gradients):
            yield Inputs(self.model, self.state, self._scenes)

    def check_views(self) -> Keeping:
        """Raise ValueError unless it keeps views with depth, as `find` and `track` need."""
        self._mapper()
        if not isinstance(self.state, Keeping):
            raise ValueError(
                "finding and tracking work from kept views, and this memory keeps none: it was "
                "made with views=0, or its model has no recall"
            )
        return self.state

    def _mapper(self) -> Mapping:
        if not isinstance(self.model, Mapping):
            raise ValueError(
                f"only smn and smn-any learn depth and a map, and this is {self.model.config.kind}"
            )
        return self.model

    def _map(self) -> SceneMap:
        model = self._mapper()
        if self.batch:
            raise ValueError("ask one scene of a batched memory at a time, as in memory[0]")
        return model.scene_map(self.state, int(self._scenes))

    def _numbers(self) -> list[int]:
        return self._scenes.ravel().tolist()

    def _each(self, answer: Any, gradients: bool = False) -> Any:
        with self.using(gradients):
            answers = [answer(scene) for scene in self._numbers()]
        return answers if self.batch else answers[0]

    def _albums(self) -> list[Album]:
        """Each scene's kept views, within `using`."""
        state = self.check_views()
        return [state.album(scene) for scene in self._numbers()]
