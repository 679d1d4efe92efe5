"""What each action does, learned from poses. Points and steps on the ground are complex numbers.

A step is the action's own effect plus shares of the step before, which is momentum. The fit
distrusts steps that fell short, since a wall may have been in the way.
"""

import cmath
import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Complex, Float, Int

from scenemem.agents.navigator.actions import Choices
from scenemem.kernels import kernel

_KEPT = 24  # Of each action's latest steps.
_TRIES = 3  # Before an action's effect is trusted.
_REFIT = 1.1  # It is fitted anew when the steps have grown by this factor.
_SHORT = 0.35  # A step that falls short by this share met something.
_JUMP = 5.0  # A step of so many strides was no doing of the action's.
_MOST_MOMENTUM = 0.95


class Body(NamedTuple):
    """A pose, and the step and the turn that led to it."""

    place: complex
    yaw: float
    step: complex = 0j
    turn: float = 0.0

    def moved_to(self, place: complex, yaw: float) -> "Body":
        return Body(place, yaw, place - self.place, math.remainder(yaw - self.yaw, math.tau))


class Dynamics(NamedTuple):
    pushes: Complex[np.ndarray, " choice"]
    """Each action's own step, ahead and to the left."""
    turns: Float[np.ndarray, " choice"]
    carried: Complex[np.ndarray, "4"]
    """Shares of the last step, as it lay in the world and in the body; and the steps that this
    turn and the last give a camera that is off the body's axis."""
    spin: float
    """The share of the last turn that goes on."""

    def in_squares(self, spacing: float) -> "Dynamics":
        carried = self.carried / (1, 1, spacing, spacing)
        return self._replace(pushes=self.pushes / spacing, carried=carried)


@kernel(inline="always")
def predict(dynamics: Any, choice: int, yaw: float, step: complex, turn: float) -> Any:
    """The next step and turn."""
    pushes, turns, carried, spin = dynamics
    turned = turns[choice] + spin * turn
    own = pushes[choice] + carried[2] * turned + carried[3] * turn
    own += carried[1] * step * cmath.rect(1.0, -yaw)
    return carried[0] * step + own * cmath.rect(1.0, yaw + turned), turned


class Motion:
    """One kind of body. The worlds of a batch share it, and it outlasts their episodes."""

    def __init__(self, choices: Choices) -> None:
        count = len(choices.actions)
        self._choices = choices
        self._samples = [deque[tuple[complex, ...]](maxlen=_KEPT) for _ in range(count)]
        self._asked, self._tries = np.zeros((2, count), np.int64)
        self._steps, self._fitted, self._noise = 0, 0, 0.0
        self._last_trial = 0
        self.dynamics = Dynamics(
            np.zeros(count, complex), np.zeros(count), np.zeros(4, complex), 0.0
        )
        self.stride, self.turn, self.momentum = 0.0, 1.0, 0.0
        """The longest steady step and turn, and the share of a step that carries on."""
        self.staples: Int[np.ndarray, " choice"] = np.zeros(1, np.int64)
        """A few actions that span what the body can do."""

    def learn(self, before: Body, choice: int, after: Body) -> complex | None:
        """Returns the direction in which something stopped the body, if it did."""
        expected, _ = predict(self.dynamics, choice, *before[1:])
        if self.stride and self._steps > 50 and abs(after.step) > _JUMP * self.stride:
            return None
        lost, known = expected - after.step, self._tries[choice] >= _TRIES
        short = max(_SHORT * abs(expected), 0.1 * self.stride, 2 * self._noise)
        stopped = abs(lost) > short and abs(after.step) < abs(expected)
        if not (stopped and known):
            facing = cmath.rect(1, -after.yaw)
            own = before.step * cmath.rect(1, -before.yaw)
            row = after.step * facing, before.step * facing, own, after.turn, before.turn
            self._samples[choice].append(row)
            self._tries[choice] += 1
            self._steps += 1
        return lost / abs(lost) if stopped and (known or self._steps > 30) else None

    def refit(self) -> None:
        if self._steps > self._fitted * _REFIT or self._steps > self._fitted + 200:
            self._fitted = self._steps
            self._fit()

    def trial(self, in_the_open: bool) -> int | None:
        """An action to try out, if one is due. Once the body can be steered, trials wait for open
        ground, and grow rare."""
        trials = self._choices.trials
        if self.stride and self._tries[trials].all():
            due = _TRIES + math.log2(1 + self._steps / 300) if self._steps > 20 else 2
            choice = trials[self._tries[trials].argmin()]
            if not in_the_open or max(self._tries[choice], self._asked[choice]) + 1 > due:
                return None
        else:
            choice = trials[self._asked[trials].argmin()]
            # A body that faces a wall must turn before it can find out what moves it.
            self._last_trial += 1
            if self._tries[trials].all() and self._last_trial % 2:
                return int(self.dynamics.turns.argmax())
        self._asked[choice] += 1
        return int(choice)

    def retry(self) -> None:
        """Doubt all that was learned, since it leads nowhere."""
        self._asked[:] = self._tries[:] = 0

    def _fit(self) -> None:
        choices = np.repeat(np.arange(len(self._samples)), [len(each) for each in self._samples])
        rows = np.array([row for each in self._samples for row in each], complex)
        used = np.flatnonzero(self._choices.features[choices].any(0))
        features = self._choices.features[:, used]
        steps, turns, unit = rows[:, 0], rows[:, 3].real, np.abs(rows[:, 0]).max() or 1.0

        spin, *effects = _solve(np.c_[rows[:, 4].real, features[choices]], turns, [0.02])
        spin = float(np.clip(spin, -0.5, _MOST_MOMENTUM))
        inputs = np.c_[rows[:, 1:3] / unit, rows[:, 3:], features[choices]]
        trust = np.ones(len(rows))
        for _ in range(6):
            weights = _solve(inputs, steps / unit, [0.02, 0.02, 0.3, 0.3], trust)
            expected = inputs @ weights * unit
            errors = np.abs(steps - expected)
            self._noise = 2 * float(np.quantile(errors, 0.3))
            doubt = errors / max(self._noise, 0.04 * unit) * (np.abs(steps) < np.abs(expected))
            trust = 1 / (1 + doubt**2) ** 2 + 1e-3
        carried, pushes = weights[:4] * (1, 1, unit, unit), features @ weights[4:] * unit
        carried[:2] /= max(1, abs(carried[:2].sum()) / _MOST_MOMENTUM)
        self.dynamics = Dynamics(pushes, features @ np.array(effects), carried, spin)
        self._summarise()

    def _summarise(self) -> None:
        pushes, turns, carried, spin = self.dynamics
        self.momentum = max(float(carried[:2].sum().real), 0.0)
        self.turn = max(float(np.abs(turns).max()) / (1 - spin), 1e-3)
        # Turning alone shifts a camera a little, and so does rounding.
        moves = pushes.real.max() > max(0.3 * np.abs(pushes).max(), 0.5 * self._noise)
        self.stride = float(np.abs(pushes).max()) / (1 - self.momentum) * moves
        effects = pushes.real / (np.abs(pushes).max() or 1) + 1j * turns / (
            np.abs(turns).max() or 1
        )
        aims = np.array([0, 1, 1j, -1j, 1 + 1j, 1 - 1j, -1])
        aside = np.abs(pushes.imag) / (np.abs(pushes).max() or 1)
        self.staples = np.unique((np.abs(effects - aims[:, None]) + aside).argmin(1))


def _solve(
    inputs: np.ndarray, targets: np.ndarray, first_ridges: list[float], trust: Any = 1.0
) -> np.ndarray:
    """Ridge regression. The first inputs have to earn their weights; the others hardly."""
    ridges = np.append(first_ridges, np.full(inputs.shape[1] - len(first_ridges), 1e-3))
    weighted = inputs.conj().T * trust
    return np.linalg.solve(weighted @ inputs + np.diag(ridges), weighted @ targets)
