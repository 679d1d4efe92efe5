"""Which intention acts in each world, for a period at a time."""

from collections import deque
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from scenemem.agents.policy import TimeStep

_JUDGED_PERIODS, _DISCOUNT = 5, 0.8  # A choice's return is over so many periods, discounted so.
_RECENT = 50  # Returns in a choice's mean.
_RECENT_IN_ALL = 1000
_TEMPERATURE = 0.25  # In deviations of all returns, so the reward's scale does not matter.
_EVEN_SHARE = 0.2  # Of the choices. Intentions improve, so each must be tried again.


@dataclass
class _Choice:
    previous: int
    chosen: int
    weight: float = 1.0
    earned: float = 0.0


class Scheduler(nn.Module):
    """Its table holds the task's mean return after choosing each intention, given the one before.
    The last row is for an episode's start. If it `learns`, it draws by a Boltzmann distribution
    over a row, as SAC-Q does; otherwise evenly, as SAC-U.
    """

    values: Float[Tensor, "previous intention"]
    counts: Float[Tensor, "previous intention"]
    moments: Float[Tensor, "2"]
    """The mean of recent returns, and of their squares."""

    def __init__(self, intentions: int, period: int, learns: bool = True) -> None:
        super().__init__()
        self._start, self._period, self._learns = intentions, period, learns
        for name in ("values", "counts"):
            self.register_buffer(name, torch.zeros(intentions + 1, intentions, dtype=torch.float64))
        self.register_buffer("moments", torch.zeros(2, dtype=torch.float64))

    def chances(self) -> Float[np.ndarray, "previous intention"]:
        values, counts, (mean, square) = (
            each.cpu().numpy() for each in (self.values, self.counts, self.moments)
        )
        spread = max(square - mean**2, 0) ** 0.5
        logits = np.zeros_like(values)
        if self._learns and spread > 1e-6 * abs(mean):
            logits = np.where(counts > 0, values, mean) / (_TEMPERATURE * spread)
        weights = np.exp(logits - logits.max(1, keepdims=True))
        favoured = weights / weights.sum(1, keepdims=True)
        return (1 - _EVEN_SHARE) * favoured + _EVEN_SHARE / values.shape[1]

    def begin(self, worlds: int, rng: np.random.Generator) -> None:
        """Every world starts an episode."""
        self._rng, self.acting = rng, np.full(worlds, self._start)
        self._steps, self._earned = np.zeros(worlds, int), np.zeros(worlds)
        self._open = [deque[_Choice]() for _ in range(worlds)]
        self._switch(np.ones(worlds, bool))

    def follow(self, now: TimeStep) -> None:
        """Note a step that `acting` played."""
        self._steps += 1
        self._earned += now.reward * ~now.first
        due = (self._steps == self._period) & ~now.first
        for world in np.flatnonzero(due | now.ended).tolist():
            self._settle(self._open[world], self._earned[world], now.ended[world])
        self.acting[now.first] = self._start
        self._switch(now.first | (due & ~now.ended))

    def _settle(self, choices: deque[_Choice], earned: float, ended: bool) -> None:
        for choice in choices:
            choice.earned += choice.weight * earned
            choice.weight *= _DISCOUNT
        while len(choices) > (0 if ended else _JUDGED_PERIODS - 1):
            self._record(choices.popleft())

    def _record(self, choice: _Choice) -> None:
        entry, earned = (choice.previous, choice.chosen), choice.earned
        self.counts[entry] += 1
        self.values[entry] += (earned - self.values[entry]) / self.counts[entry].clamp(max=_RECENT)
        share = 1 / self.counts.sum().clamp(max=_RECENT_IN_ALL)
        self.moments.lerp_(self.moments.new_tensor([earned, earned**2]), share)

    def _switch(self, due: Bool[np.ndarray, " world"]) -> None:
        if not due.any():
            return
        chances = self.chances()
        for world in np.flatnonzero(due).tolist():
            previous = int(self.acting[world])
            chosen = self.acting[world] = self._rng.choice(self._start, p=chances[previous])
            self._open[world].append(_Choice(previous, chosen))
        self._steps[due] = self._earned[due] = 0
