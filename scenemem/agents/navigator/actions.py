"""Any action space as a short list of actions to choose from."""

from itertools import product
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from jaxtyping import Float, Int, Shaped

MAX_CHOICES = 256
UNKNOWN = -1
"""In place of an action that is not among the choices."""

_LEVELS = {1: 9, 2: 7, 3: 5}  # Along each axis of a Box, by its number of axes; else 3.
_OWN_EFFECT = 0.03  # How far an action may differ from the sum of its parts, before it is tried.


class Choices(NamedTuple):
    actions: Shaped[np.ndarray, "choice ..."]
    features: Float[np.ndarray, "choice feature"]
    """An action's effect is taken as linear in these, so that a few trials tell of all."""
    trials: Int[np.ndarray, " trial"]
    """The choices that must be tried: one for each button, and for each end of each axis."""

    def number_of(self, action: Any) -> int:
        same = (self.actions == action).reshape(len(self.actions), -1).all(1)
        return int(same.argmax()) if same.any() else UNKNOWN


def choices_of(space: spaces.Space[Any]) -> Choices:
    axes = _axes(space)
    count = np.prod([float(len(values)) for values, _ in axes])
    if not 0 < count <= MAX_CHOICES:
        raise ValueError(
            f"the navigator chooses among at most {MAX_CHOICES} actions, or a Box of up to five "
            f"numbers, and {space} has more; wrap the environment so that it offers fewer"
        )
    picks = np.array(list(product(*(range(len(values)) for values, _ in axes))))
    columns = list(zip(axes, picks.T, strict=True))
    actions = np.column_stack([values[pick] for (values, _), pick in columns])
    parts = np.hstack([features[pick] for (_, features), pick in columns])
    trials = np.flatnonzero(((parts != 0).sum(1) <= 1) & np.isin(parts, (0, 1)).all(1))
    own = np.eye(len(picks))
    features = own if len(trials) == len(picks) else np.c_[own.sum(1), parts, _OWN_EFFECT * own]
    return Choices(actions.astype(space.dtype).reshape(-1, *(space.shape or ())), features, trials)


def _axes(space: spaces.Space[Any]) -> list[tuple[np.ndarray, Float[np.ndarray, "value feature"]]]:
    """Each axis's values and their features, which are 0 at its first value, or a Box's middle."""
    if isinstance(space, spaces.Box) and space.is_bounded() and space.low.dtype.kind == "f":
        shares = np.linspace(-1, 1, _LEVELS.get(space.low.size, 3))
        features = np.column_stack([shares, -shares]).clip(0).round(6)
        ends = zip(space.low.ravel(), space.high.ravel(), strict=True)
        return [(np.linspace(low, high, len(shares)), features) for low, high in ends]
    if isinstance(space, spaces.MultiBinary):
        space = spaces.MultiDiscrete(np.full(space.shape, 2))
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        raise ValueError(
            "the navigator needs Discrete, MultiDiscrete or MultiBinary actions, or a bounded Box "
            f"of floats, not {space}"
        )
    counts = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
    pairs = zip(np.ravel(space.start), counts.clip(max=MAX_CHOICES + 1), strict=True)
    return [(start + np.arange(count), np.eye(count)[:, 1:]) for start, count in pairs]
