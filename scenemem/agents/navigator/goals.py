"""The four kinds of goal. Each names the places that would do, as far as the memory knows."""

from copy import copy
from typing import Any, ClassVar, NamedTuple

import numpy as np
from jaxtyping import Float, UInt8

from scenemem import geometry
from scenemem.kept.view import resized
from scenemem.memory.arrays import as_points, host
from scenemem.remember import Memory

_SAME_PLACE = 1.8  # Squares.

type Image = UInt8[np.ndarray, "height width 3"]


class Target(NamedTuple):
    place: complex
    """On the ground, in the units of the poses."""
    cost: float = 0.0
    """The walk, in squares, that would be worth taking to reach a sure target instead."""
    yaw: float = np.nan


class Knowledge(NamedTuple):
    """What a goal may go by."""

    memory: Memory
    upright: geometry.Poses
    spacing: float
    place: complex
    looked: int
    """Grows with the ground that has been looked over."""


class Explore:
    """It has no targets, so the navigator goes to the frontiers. The other goals build on it."""

    reach: ClassVar[float] = 1.0
    """Squares from a target at which the body has arrived."""
    solid: ClassVar[bool] = False
    """Whether a target may itself be an obstacle, so that to bump into it is to arrive."""

    def __init__(self, given: Any = None) -> None:
        self.given = given
        self.targets: list[Target] = []
        self._tried: list[complex] = []
        self._gathers = False

    @staticmethod
    def checked(given: np.ndarray) -> np.ndarray | None:
        """None if it stands for no goal."""
        if given.dtype != np.uint8 or given.shape[2:] != (3,) or min(given.shape[:2]) < 4:
            raise ValueError(
                f"a goal's image must be uint8 RGB (H, W, 3), not {given.dtype} {given.shape}"
            )
        return given if given.any() else None

    @property
    def frontier_cost(self) -> float:
        """Of a frontier, beside the targets' costs."""
        return 200.0

    def update(self, known: Knowledge) -> None:
        """Called before each plan."""

    def rule_out(self, target: Target, spacing: float) -> None:
        """It was reached, or cannot be. A caller who goes on wants another."""
        self._tried.append(target.place)
        self._gathers = True
        self.targets = self._untried(self.targets, spacing)

    def start_over(self) -> None:
        self._tried = []

    def _untried(self, targets: list[Target], spacing: float) -> list[Target]:
        apart = _SAME_PLACE * spacing
        return [t for t in targets if all(abs(t.place - each) > apart for each in self._tried)]


class Point(Explore):
    def __init__(self, given: Float[np.ndarray, "2"]) -> None:
        super().__init__(given)
        self.targets = [Target(complex(*given))]

    @staticmethod
    def checked(given: np.ndarray) -> np.ndarray | None:
        if given.shape != (2,):
            raise ValueError(f"a point is x and y on the ground, not an array of {given.shape}")
        return None if given.dtype.kind == "f" and np.isnan(given).all() else as_points(given)

    @property
    def frontier_cost(self) -> float:
        return np.inf

    def rule_out(self, target: Target, spacing: float) -> None:
        """There is no other."""


class Picture(Explore):
    """Where a picture was taken: the poses that `locate` gives, if they show about the same."""

    _GUESSES, _COARSE = 8, (16, 16)
    _ALIKE = 0.6  # The most that a render may differ by, as a share of the picture's contrast.
    _DOUBT = 300.0  # The cost of each such share.
    _GROWTH = 1.25  # It searches again when the ground looked over has grown by this factor.

    def __init__(self, given: Image) -> None:
        super().__init__(given)
        self._looked = 0.0

    def update(self, known: Knowledge) -> None:
        if self.targets or known.looked <= self._looked * self._GROWTH:
            return
        self._looked, memory = known.looked, known.memory
        try:
            poses = memory.locate(self.given, count=self._GUESSES, full=True)
        except ValueError:  # It knows no open ground yet.
            return
        picture = resized(self.given, self._COARSE).astype(float)
        renders = np.array([resized(each, self._COARSE) for each in memory.render(poses)])
        contrast = np.abs(picture - picture.mean((0, 1))).mean() + 2
        errors = np.abs(renders - picture).mean((1, 2, 3)) / contrast
        ground = geometry.matrix_to_ground(known.upright @ poses)
        targets = [
            Target(complex(x, y), self._DOUBT * (error - errors.min()), yaw)
            for (x, y, yaw), error in zip(ground, errors, strict=True)
            if error < self._ALIKE
        ]
        self.targets = self._untried(targets, known.spacing)

    def start_over(self) -> None:
        super().start_over()
        self._looked = 0.0


class Thing(Explore):
    """The places where `find` sees something like an example."""

    reach, solid = 0.7, True
    _SCORES = 0.15, 0.3, 0.45, 0.6, 0.9
    _COSTS = 90, 30, 0, -100, -140  # Beside a frontier's, at each of those scores.
    _GATHERING = -30
    """Once one was reached, the caller wants them all, so near frontiers are not left behind."""

    def update(self, known: Knowledge) -> None:
        places, scores = known.memory.find(self.given, count=16)
        ground = places @ known.upright[:2, :3].T
        costs = np.interp(scores, self._SCORES, self._COSTS, left=np.inf)
        costs = self.frontier_cost + (costs.clip(self._GATHERING) if self._gathers else costs)
        pairs = zip(ground.tolist(), costs.tolist(), strict=True)
        targets = [Target(complex(*place), cost) for place, cost in pairs if cost < np.inf]
        self.targets = self._untried(targets, known.spacing)


KINDS: dict[str, type[Explore]] = {"point": Point, "picture": Picture, "thing": Thing}


def goal_from(asked: dict[str, Any], current: Explore | None) -> Explore:
    """The goal that at most one kind and its value describe: `current`, if that is the same."""
    kind, given = Explore, None
    for name, value in asked.items():
        given = KINDS[name].checked(host(value))
        kind = Explore if given is None else KINDS[name]
    if type(current) is kind and np.array_equal(given, current.given):  # type: ignore[arg-type]
        return current
    return kind(copy(given))
