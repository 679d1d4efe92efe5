"""What training asks of each kind of model: its batches, its losses and its scores."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor

from scenemem.data.sources import Source
from scenemem.frames import Trial
from scenemem.models.model import MemoryModel
from scenemem.pretrain.config import Geometry

type Draw = Callable[[np.random.Generator], Any]
"""Makes one training batch. It runs in loader workers, so it must pickle and keep off the GPU."""


class Sampling(NamedTuple):
    scenes: int
    context: tuple[int, int]
    """Fewest and most views written to a memory."""
    queries: int


class Lesson[Model: MemoryModel](ABC):
    """A batch is whatever its lesson makes it. Tensors in dicts arrive on the model's device."""

    refresh_every = 20
    """Steps between updates of `recent_model`."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._recent: Model | None = None

    @abstractmethod
    def drawer(self, source: Source, sampling: Sampling) -> Draw: ...

    @abstractmethod
    def losses(self, batch: Any, progress: float, generator: torch.Generator) -> dict[str, Tensor]:
        """Scalars to log. "loss" is minimised. `progress` runs from 0 to 1 over the fit."""

    @abstractmethod
    def held_out(self, trials: Iterable[Trial]) -> Iterable[Any]:
        """Batches for `scores` and `predict`, from scenes that training does not draw."""

    def scores(self, batch: Any, generator: torch.Generator) -> dict[str, Tensor]:
        return self.losses(batch, 1.0, generator)

    @abstractmethod
    def predict(self, batch: Any, generator: torch.Generator) -> Any: ...

    def reading(self, source: Source) -> Source:
        """The data as this model takes it. `drawer` and `held_out` get that."""
        return source.as_recorded()

    def adapt(
        self, source: Source, given: Geometry | None, seed: int, trained: bool
    ) -> tuple[MemoryModel, str]:
        """The model to train on this data, which may be a new one, and a line about it.

        `given` is None when the model's settings fix its geometry already.
        """
        if given not in (None, Geometry()):
            raise ValueError(f"{self.model.config.kind} takes no --geometry")
        return self.model, ""

    def calibrate(self, batch: Any) -> None:  # noqa: B027 (optional)
        """In place of `adapt`, when all that is known of the data is its first batch."""

    def recent_model(self) -> Model:
        """A frozen copy in shared memory, through which loader workers follow the training."""
        if self._recent is None:
            self._recent = copy.deepcopy(self.model).cpu().requires_grad_(False).eval()
            self._recent.zero_grad()
            self._recent.share_memory()
        self.refresh()
        return self._recent

    def refresh(self) -> None:
        if self._recent is not None:
            self._recent.load_state_dict(self.model.state_dict())


@runtime_checkable
class Divisible(Protocol):
    """A lesson whose batches two threads can share."""

    def halves(self, batch: Any) -> list[tuple[float, Any]]:
        """Each half's share of the loss, and the half. A batch too small to split gives one."""
