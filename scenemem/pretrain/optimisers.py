"""The ways to descend: ours, which suits runs of minutes, and the papers'."""

from collections.abc import Iterable
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn

from scenemem.pretrain.muon import MuonAdamW

_WARM_UP_STEPS = 30
_DECAY_SHARE = 0.6


class Optimiser(Protocol):
    @property
    def max_norm(self) -> float:
        """Gradients are clipped to this."""

    def make(
        self, model: nn.Module, hidden: Iterable[Tensor], lr: float
    ) -> torch.optim.Optimizer: ...

    def rate(self, step: int, progress: float) -> float:
        """The learning rate, as a share of its peak."""


class Muon:
    """A short warm-up, a hold, and a long fall to zero."""

    max_norm = 1.0

    def make(self, model: nn.Module, hidden: Iterable[Tensor], lr: float) -> torch.optim.Optimizer:
        return MuonAdamW(model, hidden, lr)

    def rate(self, step: int, progress: float) -> float:
        return min(1, (step + 1) / _WARM_UP_STEPS, (1 - progress) / _DECAY_SHARE)


class Adam(NamedTuple):
    """Plain, with a rate that goes in a line to `final` by `annealing` of the run."""

    final: float = 1.0
    annealing: float = 1.0
    max_norm: float = torch.inf

    def make(self, model: nn.Module, hidden: Iterable[Tensor], lr: float) -> torch.optim.Optimizer:
        return torch.optim.Adam(model.parameters(), lr, fused=True)

    def rate(self, step: int, progress: float) -> float:
        return 1 + (self.final - 1) * min(progress / self.annealing, 1)


OPTIMISERS: dict[str, Optimiser] = {
    "muon": Muon(),
    "adam": Adam(),
    "adam-annealed": Adam(final=0.1, annealing=0.8),
}
