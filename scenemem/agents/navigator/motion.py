"""What each action does, learned from poses. Points and steps on the ground are complex numbers.

A step is the action's own effect plus shares of the step before, which is momentum. The fit
distrusts steps that fell short, since a wall may have been in the way.
"""

import cmath
import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Complex, Float, Int

from scenemem.agents.navigator.actions import UNKNOWN, Choices
from scenemem.kernels import kernel

_KEPT = 24  # Of each action's latest steps.
_TRIES = 3  # Before an action's effect is trusted.
_NOVICE = 20  # Steps before a surprise is put down to the world, and not to the fit.
_REFIT = 1.1  # It is fitted anew when the steps have grown by this factor.
_SHORT = 0.35  # A step that falls short by this share met something.
_STILL = 0.15  # A step of less than this share is as good as none.
_JUMP = 5.0  # A step of so many strides was no doing of the action's.
_IDLE = 0.15  # Of the longest step and of the sharpest turn.
_MOST_MOMENTUM = 0.95
_TOLERANCES = 0.4, 0.25, 0.15, 0.1, 0.06, 0.04, 0.04  # Of errors, in longest steps, round by round.


class Body(NamedTuple):
    """A pose; and the step, the turn and the action that led to it."""

    place: complex
    yaw: float
    step: complex = 0j
    turn: float = 0.0
    choice: int = UNKNOWN

    def moved_to(self, place: complex, yaw: float, choice: int) -> "Body":
        turn = math.remainder(yaw - self.yaw, math.tau)
        return Body(place, yaw, place - self.place, turn, choice)


class Dynamics(NamedTuple):
    pushes: Complex[np.ndarray, " choice"]
    """Each action's own step, ahead and to the left."""
    turns: Float[np.ndarray, " choice"]
    carried: Float[np.ndarray, "5"]
    """The shares that a step has: of the last step, as that lay in the world and in the body; of
    the last push; and sideways, of this turn and the last, for a camera off the body's axis."""
    spun: Float[np.ndarray, "2"]
    """The shares that a turn has: of the last turn, and of the last action's own."""

    def in_squares(self, spacing: float) -> "Dynamics":
        carried = self.carried / (1, 1, 1, spacing, spacing)
        return self._replace(pushes=self.pushes / spacing, carried=carried)


@kernel(inline="always")
def predict(dynamics: Any, choice: int, yaw: float, step: complex, turn: float, last: int) -> Any:
    """The next step and turn."""
    pushes, turns, carried, spun = dynamics
    known, heading = last != UNKNOWN, cmath.rect(1.0, yaw)
    turned = turns[choice] + spun[0] * turn + spun[1] * turns[last] * known
    own = pushes[choice] + carried[1] * step * heading.conjugate()
    own += 1j * (carried[3] * turned + carried[4] * turn)
    coasting = carried[0] * step + carried[2] * pushes[last] * known * heading
    return coasting + own * cmath.rect(1.0, yaw + turned), turned


class _Sample(NamedTuple):
    """Steps are as the body saw them after this one."""

    step: complex
    turn: float
    last_step: complex
    last_own_step: complex
    last_turn: float
    last_choice: int

    def outdoes(self, other: "_Sample", margin: float) -> bool:
        if abs(self.step) <= margin:
            return False
        along = abs(self.step) / self.step
        further, faster = self.step - other.step, self.last_step - other.last_step
        return (further * along).real > margin and (faster * along).real < margin / 4


class Motion:
    """One kind of body. The worlds of a batch share it, and it outlasts their episodes."""

    def __init__(self, choices: Choices) -> None:
        count = len(choices.actions)
        self._choices = choices
        self._samples = [deque[_Sample](maxlen=_KEPT) for _ in range(count)]
        self._asked, self._tries = np.zeros((2, count), np.int64)
        self._steps, self._fitted, self._noise, self._longest = 0, 0, 0.0, 0.0
        self._last_trial = 0
        self.dynamics = Dynamics(np.zeros(count, complex), *map(np.zeros, (count, 5, 2)))
        self.stride, self.turn, self.momentum = 0.0, 1.0, 0.0
        """The longest steady step and turn, and the share of either that carries on."""
        self.staples: Int[np.ndarray, " choice"] = np.zeros(1, np.int64)
        """A few actions that span what the body can do."""
        self.idle: Bool[np.ndarray, " choice"] = np.zeros(count, bool)
        """Those that do next to nothing."""

    @property
    def glide(self) -> float:
        """How far the body goes on from full speed."""
        own = float(np.abs(self.dynamics.pushes).max())
        return max(self.stride - own, 0.0) / (1 - self.momentum)

    def learn(self, before: Body, after: Body) -> complex | None:
        """Returns the direction in which something stopped the body, if it did."""
        jumped = self._steps > 50 and abs(after.step) > _JUMP * self.stride > 0
        if (choice := after.choice) == UNKNOWN or jumped:
            return None
        expected, _ = predict(self.dynamics, choice, *before[1:])
        lost, known = expected - after.step, self._tries[choice] >= _TRIES and self._steps > _NOVICE
        short = max(_SHORT * abs(expected), 0.15 * self.stride, 2 * self._noise)
        stopped = abs(lost) > short and abs(after.step) < abs(expected)
        outdone = not (stopped and known) and not self._keep(before, after)
        # A novice forecasts poorly, so it believes only a dead stop or a step that was outdone.
        believed = self._steps > _NOVICE or outdone or abs(after.step) < _STILL * abs(expected)
        return lost / abs(lost) if stopped and believed else None

    def refit(self) -> None:
        if self._steps > self._fitted * _REFIT or self._steps > self._fitted + 200:
            self._fitted = self._steps
            self._fit()

    def trial(self, in_the_open: bool) -> int | None:
        """An action to try out, if one is due. Once the body can be steered, trials wait for open
        ground, and grow rare."""
        trials = self._choices.trials
        if self.stride and self._tries[trials].all():
            due = _TRIES + math.log2(1 + self._steps / 300) if self._steps > _NOVICE else 2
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

    def _keep(self, before: Body, after: Body) -> bool:
        """False if the same action has gone much further from no better a start."""
        samples, facing = self._samples[after.choice], cmath.rect(1, -after.yaw)
        last = before.step * facing, before.step * cmath.rect(1, -before.yaw), *before[3:]
        new = _Sample(after.step * facing, after.turn, *last)
        self._tries[after.choice] += 1
        self._steps += 1
        self._longest = max(self._longest, abs(after.step))
        margin = max(_SHORT * self._longest, 3 * self._noise * (self._steps > _NOVICE))
        if any(each.outdoes(new, margin) for each in samples):
            return False
        for outdone in [each for each in samples if new.outdoes(each, margin)]:
            samples.remove(outdone)
        # Many steps against a wall would teach that nothing moves a body at rest.
        still = _STILL * self._longest
        stood = sum(max(abs(each.step), abs(each.last_step)) <= still for each in samples)
        if max(abs(new.step), abs(new.last_step)) > still or stood < _TRIES:
            samples.append(new)
        return True

    def _fit(self) -> None:
        choices = np.repeat(np.arange(len(self._samples)), [len(each) for each in self._samples])
        columns = zip(*(row for each in self._samples for row in each), strict=True)
        steps, turns, last_steps, last_own, last_turns, lasts = map(np.array, columns)
        features = self._choices.features[:, self._choices.features[choices].any(0)]
        unit, known, chosen = np.abs(steps).max() or 1.0, lasts != UNKNOWN, features[choices]
        pushes, own_turns, trust = self.dynamics.pushes, self.dynamics.turns, np.ones(len(steps))
        for tolerance in _TOLERANCES:
            spun, effects = _solve([last_turns, own_turns[lasts] * known], chosen, turns, 1e-2)
            own_turns = features @ effects
            lengths = np.array([last_steps, last_own, pushes[lasts] * known * np.exp(-1j * turns)])
            shared = np.array([*lengths / unit, 1j * turns, 1j * last_turns])
            carried, effects = _solve(shared, np.c_[chosen, 1j * chosen], steps / unit, 0.01, trust)
            pushes = np.c_[features, 1j * features] @ effects * unit
            expected = pushes[choices] + carried @ shared * unit
            errors = np.abs(steps - expected)
            self._noise = 2 * float(np.quantile(errors, 0.3))
            doubt = errors / max(self._noise, tolerance * unit)
            doubt = np.where(np.abs(steps) < np.abs(expected), doubt, doubt.clip(max=0.7))
            trust = 1 / (1 + doubt**2) ** 2 + 1e-3
        carried[:2] /= max(1, abs(carried[:2].sum()) / _MOST_MOMENTUM)
        spun[0] = np.clip(spun[0], -_MOST_MOMENTUM, _MOST_MOMENTUM)
        self.dynamics = Dynamics(pushes, own_turns, carried * (1, 1, 1, unit, unit), spun)
        self._summarise()

    def _summarise(self) -> None:
        pushes, turns, carried, spun = self.dynamics
        longest, sharpest = float(np.abs(pushes).max()), float(np.abs(turns).max())
        self.momentum = max(carried[:2].sum(), spun[0], 0.0)
        self.turn = max(sharpest * (1 + spun[1]) / (1 - spun[0]), 1e-3)
        # Turning alone shifts a camera a little, and so does rounding.
        moves = pushes.real.max() > max(0.3 * longest, 0.5 * self._noise)
        self.stride = longest * max(1 + carried[2], 0.5) / (1 - carried[:2].sum()) * moves
        pushes, turns = pushes / (longest or 1), turns / (sharpest or 1)
        self.idle = (np.abs(pushes) < _IDLE) & (np.abs(turns) < _IDLE)
        aims = np.array([0, 1, 1j, -1j, 1 + 1j, 1 - 1j, -1])[:, None]
        misses = np.abs(pushes.real + 1j * turns - aims) + np.abs(pushes.imag)
        self.staples = np.unique(misses.argmin(1))


def _solve(
    shared: Any, own: np.ndarray, targets: np.ndarray, ridge: float, trust: Any = 1.0
) -> list[np.ndarray]:
    """Real weights, by ridge regression: of the `shared` inputs, which have to earn them, and of
    the actions' `own`."""
    inputs = np.c_[np.transpose(shared), own]
    ridges = np.append(np.full(len(shared), ridge), np.full(own.shape[1], 1e-3))
    weighted = inputs.conj().T * trust
    weights = np.linalg.solve((weighted @ inputs).real + np.diag(ridges), (weighted @ targets).real)
    return np.split(weights, [len(shared)])
