"""Rewards that any agent can pay itself, from its poses, its images and its memory."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
import torch
from jaxtyping import Bool, Float

from scenemem.agents.curiosity import MEAN_BONUS, GainScale
from scenemem.agents.senses import Sensed

type Flags = Bool[np.ndarray, " world"]
type Rewards = Float[np.ndarray, " world"]

_LARGEST = 5.0
_LEVELS = 4  # Of each primary, which makes 64 colours.
_IN_VIEW = 4  # Pixels of the 32x32 glimpse.
_FORGOTTEN = 200  # Steps.


class AuxiliaryReward(Protocol):
    def __call__(self, before: Sensed, after: Sensed, first: Flags) -> Rewards:
        """About 1 in a good step, or 5 for a rare event. Where `first`, `after` is of a new
        episode, and the reward is ignored."""


class Steady:
    """The share of a full step along some axes of x, y and yaw. To and fro earns nothing."""

    def __init__(self, axes: slice) -> None:
        self._axes = axes

    def __call__(self, before: Sensed, after: Sensed, first: Flags) -> Rewards:
        earlier, step = (each.odometry.step[:, self._axes] for each in (before, after))
        return np.linalg.norm(step, axis=1).clip(max=1) * ((earlier * step).sum(1) > -1e-3)


class Entropy:
    """The fall in the memory's entropy, over its recent mean."""

    def __init__(self) -> None:
        self._scale = GainScale()

    def __call__(self, before: Sensed, after: Sensed, first: Flags) -> Rewards:
        gain = self._scale(torch.from_numpy(after.gain), torch.from_numpy(first)).numpy()
        return (gain / MEAN_BONUS).clip(max=_LARGEST)


class Novelty:
    """A colour comes into view that the episode has not shown, or not for a long time."""

    def __init__(self) -> None:
        self._unseen_for: np.ndarray | None = None

    def __call__(self, before: Sensed, after: Sensed, first: Flags) -> Rewards:
        if self._unseen_for is None:
            self._unseen_for = np.where(_colours(before), 0, _FORGOTTEN)
        self._unseen_for[first] = _FORGOTTEN
        shown = _colours(after)
        new = (shown & (self._unseen_for >= _FORGOTTEN)).any(1)
        self._unseen_for = np.where(shown, 0, self._unseen_for + 1)
        return _LARGEST * new


def _colours(state: Sensed) -> Bool[np.ndarray, "world colour"]:
    levels = state.percept.image[..., :3].numpy() // (256 // _LEVELS)
    colours = (levels[..., 0] * _LEVELS + levels[..., 1]) * _LEVELS + levels[..., 2]
    counts = [np.bincount(each.ravel(), minlength=_LEVELS**3) for each in colours]
    return np.array(counts) >= _IN_VIEW


AUXILIARIES: dict[str, Callable[[], AuxiliaryReward]] = {
    "move": lambda: Steady(slice(0, 2)),
    "turn": lambda: Steady(slice(2, 3)),
    "entropy": Entropy,
    "novelty": Novelty,
}
