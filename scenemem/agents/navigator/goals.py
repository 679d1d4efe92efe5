"""The four kinds of goal. Each names the places that would do, as far as the memory knows."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from jaxtyping import Float, UInt8

from scenemem import geometry
from scenemem.agents.navigator.grid import Grid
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
    grid: Grid


class Explore:
    """It has no targets, so the navigator goes to the frontiers. The other goals build on it."""

    reach: ClassVar[float] = 1.0
    """Squares from a target at which the body has arrived."""
    solid: ClassVar[bool] = False
    """Whether a target may itself be an obstacle, so that to bump into it is to arrive."""

    def __init__(self, given: Any = None) -> None:
        self.given = np.copy(given)
        self.targets: list[Target] = []
        self._tried: list[complex] = []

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
        self.targets = self._untried(self.targets, spacing)

    def start_over(self) -> None:
        self._tried = []

    def leave(self, place: complex, spacing: float) -> None:
        """The caller asks for something else, with the body at `place`."""
        self.start_over()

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
        looked = float(np.count_nonzero(known.grid.looked))
        if self.targets or looked <= self._looked * self._GROWTH:
            return
        self._looked, memory = looked, known.memory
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
        self.targets = self._untried(targets, known.grid.spacing)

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

    _IN_WALL = 0.7  # The share of its score that a place loses, if it lies deep in a wall.
    _CONTENT = 4.0  # Squares from a place, within which a caller who moves on was content with it.

    def __init__(self, given: Image) -> None:
        super().__init__(given)
        self._gathers = False
        self._proven: list[Target] = []

    def update(self, known: Knowledge) -> None:
        if self._proven:
            self.targets = self._proven
            return
        places, scores = known.memory.find(self.given, count=16)
        ground, grid = places @ known.upright[:2, :3].T @ (1, 1j), known.grid
        # A patch of wall may have a thing's colour.
        around = grid.point(ground)[:, None] + np.array([0, 1, -1, 1j, -1j, 2, -2, 2j, -2j])
        scores = scores * (1 - self._IN_WALL * grid.solid[grid.indices(around)].mean(1))
        costs = np.interp(scores, self._SCORES, self._COSTS, left=np.inf)
        costs = self.frontier_cost + (costs.clip(self._GATHERING) if self._gathers else costs)
        pairs = zip(ground.tolist(), costs.tolist(), strict=True)
        targets = [Target(place, cost) for place, cost in pairs if cost < np.inf]
        self.targets = self._untried(targets, known.grid.spacing)

    def rule_out(self, target: Target, spacing: float) -> None:
        super().rule_out(target, spacing)
        self._gathers, self._proven = True, []

    def leave(self, place: complex, spacing: float) -> None:
        """If it is asked for again, it goes straight back."""
        places = [target.place for target in self.targets] + self._tried[-1:]
        nearest = min(places, key=lambda each: abs(each - place), default=np.inf)
        if abs(nearest - place) < self._CONTENT * spacing:
            self._proven = [Target(nearest)]
        self._gathers = False


KINDS: dict[str, type[Explore]] = {"point": Point, "picture": Picture, "thing": Thing}


def read_goal(asked: dict[str, Any]) -> tuple[type[Explore], np.ndarray | None]:
    """The kind of goal and its checked value, from at most one name and what was given for it."""
    for name, value in asked.items():
        if (given := KINDS[name].checked(host(value))) is not None:
            return KINDS[name], given
    return Explore, None
