"""A policy that explores any environment on level ground, from its images and poses alone."""

from collections import Counter
from collections.abc import Generator, Iterator
from itertools import product
from typing import Any

import numpy as np
from gymnasium import spaces
from jaxtyping import Float, UInt8

from scenemem import geometry
from scenemem.agents.policy import Actions, TimeStep

_MAX_ACTIONS = 81
_TRIAL_STEPS = 4
_CELL_STEPS = 5  # Visits are counted in squares whose side takes this many steps to cross.
_DULL = 0.5  # A view with less than this share of the usual contrast is of a near wall.
_BLOCKED = 0.4  # A step shorter than this share of a full one met a wall.


class Explorer:
    """It first tries every action, to find those that go forward and turn. Then it heads for ground
    that it has seldom visited, and turns away when it is blocked or a wall fills its view."""

    def __init__(self, action_space: spaces.Space[Any]) -> None:
        self._actions = np.array(_candidates(action_space), action_space.dtype)

    def initial_state(self, worlds: int) -> list["_Walker"]:
        return [_Walker(len(self._actions)) for _ in range(worlds)]

    def observe(self, state: list["_Walker"], now: TimeStep) -> list["_Walker"]:
        images, poses = now.observation["image"], now.observation["pose"].astype(float)
        poses = poses if poses.ndim == 2 else geometry.matrix_to_ground(poses)
        if not np.isfinite(poses).all():
            raise ValueError("a pose is not finite")
        for walker, image, pose, first in zip(state, images, poses, now.first, strict=True):
            walker.see(image, pose, first)
        return state

    def act(self, state: list["_Walker"], rng: np.random.Generator) -> Actions:
        return self._actions[[walker.choose(rng) for walker in state]]


class _Walker:
    """The explorer's state in one world. What it learned of the actions outlasts an episode."""

    def __init__(self, actions: int) -> None:
        self._actions = actions
        self._pose = self._motion = np.zeros(3)
        self._contrast = self._usual_contrast = self._stride = 0.0
        self._visits: Counter[tuple[int, ...]] = Counter()
        self._plan = self._act()

    def choose(self, rng: np.random.Generator) -> int:
        self._rng = rng
        return next(self._plan)

    def see(
        self, image: UInt8[np.ndarray, "height width 3"], pose: Float[np.ndarray, "3"], first: bool
    ) -> None:
        if first:
            self._visits.clear()
        before, self._pose = self._pose, pose
        dx, dy, turn = (self._pose - before) * (not first)
        ahead = dx * np.cos(self._pose[2]) + dy * np.sin(self._pose[2])
        self._motion = np.array([ahead, geometry.wrap(turn)])
        rim = len(image) // 16  # Some environments draw a frame about the image.
        side = image.shape[1] // 4
        in_front = image[rim : len(image) - rim, side : image.shape[1] - side]
        self._contrast = float(in_front.mean(1).std(0).mean())
        # It falls slowly, or a long look at a wall would come to seem usual.
        excess = self._contrast - self._usual_contrast
        self._usual_contrast += (0.1 if excess > 0 else 0.01) * excess
        if self._stride:
            self._visits[self._cell(0, 0)] += 1

    @property
    def _faces_wall(self) -> bool:
        return self._contrast < _DULL * self._usual_contrast

    def _try_actions(self) -> Generator[int, None, tuple[int, int, int, float]]:
        """Returns the actions that go forward, left and right, and the angle of a turn."""
        trials = []
        while True:
            trials.append(np.zeros((self._actions, 2)))
            for action in self._rng.permutation(self._actions).tolist():
                yield from [action] * _TRIAL_STEPS
                trials[-1][action] = self._motion
            ahead, turn = np.max(trials, 0)[:, 0], np.mean(trials, 0)[:, 1]
            sharpest = np.abs(turn).max() + 1e-9
            straight = ahead * (np.abs(turn) <= np.abs(turn).min() + 0.3 * sharpest)
            # A wall may have been in the way, and a body may coast.
            if len(trials) > 1 and straight.max() > (0.8 if len(trials) < 10 else 0) * ahead.max():
                break
        self._stride, drift = straight.max(), np.abs(trials).mean(0)[:, 0] / ahead.max()
        left, right = (int((side * turn / sharpest - drift / 2).argmax()) for side in (1, -1))
        return int(straight.argmax()), left, right, sharpest

    def _act(self) -> Iterator[int]:
        forward, left, right, sharpest = yield from self._try_actions()
        stopped = False
        while True:
            heading = self._choose_heading(stopped)
            way = left if geometry.wrap(heading - self._pose[2]) > 0 else right
            half_turn = min(int(np.pi / sharpest) + _TRIAL_STEPS, 200)
            for _ in range(half_turn):
                if abs(geometry.wrap(heading - self._pose[2])) <= sharpest:
                    break
                yield way
            for _ in range(2 * half_turn):
                if not self._faces_wall:
                    break
                yield way
            for step in range(self._rng.integers(_CELL_STEPS, 3 * _CELL_STEPS)):
                slow = step >= 2 and self._motion[0] < _BLOCKED * self._stride
                if stopped := slow or self._faces_wall:
                    self._visits[self._cell(self._pose[2], 0.8)] += 30
                    yield way if step == 0 else forward
                    break
                yield forward

    def _choose_heading(self, stopped: bool) -> float:
        turns = self._rng.uniform(-np.pi, np.pi, 12)
        costs = [
            3 * self._visits[self._cell(heading, 1)] + self._visits[self._cell(heading, 2)]
            for heading in self._pose[2] + turns
        ]
        costs += 4 * np.abs(turns) + 1000 * (stopped & (np.abs(turns) < 0.8))
        return self._pose[2] + turns[np.argmin(costs)]

    def _cell(self, heading: float, cells_ahead: float) -> tuple[int, ...]:
        direction: Float[np.ndarray, "2"] = np.array([np.cos(heading), np.sin(heading)])
        place = self._pose[:2] / (_CELL_STEPS * self._stride) + cells_ahead * direction
        return tuple(np.floor(place).astype(int).tolist())


def _candidates(space: spaces.Space[Any]) -> list[Any]:
    """Every discrete action, or the ends and the middle of each continuous axis."""
    if isinstance(space, spaces.Discrete) and space.n <= _MAX_ACTIONS:
        return list(range(space.start, space.start + space.n))
    if isinstance(space, spaces.Box) and space.is_bounded() and 3**space.low.size <= _MAX_ACTIONS:
        levels = np.linspace(space.low.ravel(), space.high.ravel(), 3, dtype=space.dtype).T
        return [np.reshape(action, space.shape) for action in product(*levels)]
    raise ValueError(f"the explorer cannot try out the actions of {space}; pass your own policy")
