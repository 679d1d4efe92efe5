"""One episode in one world: note each step, plan when something has changed, and steer."""

import cmath
import math
from collections import deque
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from scenemem.agents.navigator import frontiers, planner
from scenemem.agents.navigator.control import Course, steer, turning_cost
from scenemem.agents.navigator.goals import Explore, Knowledge, Target
from scenemem.agents.navigator.grid import Grid
from scenemem.agents.navigator.mapper import Mapper
from scenemem.agents.navigator.motion import Body, Motion
from scenemem.agents.navigator.search import SPACING, Path
from scenemem.geometry import Poses, invert, wrap

_NEWS = 6.0  # Squares in view that were never looked over, from which the memory is read again.
_SOONEST, _LATEST = 3, 12  # Steps between two readings.
_STRAY = 1.5  # Squares from the path at which it is planned anew.
_PROBES = 3  # Bumps on a way that leads through a wall, before its end is out of reach.
_TOUCHING = 3.5  # Squares from a thing or a frontier, within which a bump is into that.
_GOALS_KEPT = 32
_NO_PATH = np.zeros(0, complex)


class Status(StrEnum):
    EXPLORING = "exploring"
    GOING = "going"
    ARRIVED = "arrived"
    OUT_OF_REACH = "out of reach"


class Fix(NamedTuple):
    pose: Poses
    odometry: Poses
    """The pose as it was given. Tracking jolts, so steps are taken from this."""


class Pilot:
    def __init__(self, mapper: Mapper, motion: Motion, fix: Fix, within: float) -> None:
        self.mapper, self.motion, self._within = mapper, motion, within
        self.goal, self.status = Explore(), Status.EXPLORING
        self._earlier = deque[Explore](maxlen=_GOALS_KEPT)
        self.target: Target | None = None
        self.path: Path = _NO_PATH
        self.body, self._fix = Body(*mapper.on_ground(fix.pose)), fix
        self.steps, self.bumped = 0, False
        self._read_at, self._probes, self._walled, self._swept = 0, 0, False, False
        self._face, self._leeway = math.nan, 0.0
        """A yaw to turn to before going on, and by how much it may be missed."""
        self._glanced: set[tuple[int, ...]] = set()
        self._rest, self._idle = self.body.place, 0

    @property
    def grid(self) -> Grid:
        return self.mapper.grid

    @property
    def _point(self) -> complex:
        return self.grid.point(self.body.place)

    def aim(self, kind: type[Explore], given: Any) -> None:
        """A goal that comes back is taken up where it was left."""
        goals = self.goal, *self._earlier
        same = (each for each in goals if type(each) is kind and np.array_equal(each.given, given))
        if (goal := next(same, None) or kind(given)) is self.goal:
            return
        self.goal.leave(self.body.place, self.grid.spacing)
        if self.goal not in self._earlier:
            self._earlier.append(self.goal)
        self.goal, self.target, self.path = goal, None, _NO_PATH
        self._probes, self._swept, self._face = 0, False, math.nan

    def see(self, fix: Fix, choice: int, written: bool) -> None:
        """The action `choice` has moved the camera, and its view may be `written`."""
        reckoned = self._fix.pose @ invert(self._fix.odometry) @ fix.odometry
        before, self.body = self.body, self.body.moved_to(*self.mapper.on_ground(reckoned), choice)
        obstacle = self.motion.learn(before, self.body)
        self.steps, self._fix = self.steps + 1, fix
        self._stand()
        self.grid.tread(self.grid.point(before.place), self._point)
        self.bumped = obstacle is not None
        if obstacle is not None:
            self._bump(obstacle)
        if written:
            self.mapper.add(fix.pose)
            age = self.steps - self._read_at
            if age >= _LATEST or (age >= _SOONEST and self._has_news()):
                self._read()

    def act(self) -> int:
        if abs(wrap(self._face - self.body.yaw)) <= max(self.motion.turn / 1.9, self._leeway):
            self._face = math.nan
            self._read()
        self._follow()
        arrived = self._arrive()
        if len(self.path) <= 2:
            self._plan()
            arrived = arrived or self._arrive()
        self.status = Status.ARRIVED if arrived else self._status()
        waits = arrived and self.target in self.goal.targets
        self._notice_stalls(waits)
        if (trial := self.motion.trial(self._in_the_open())) is not None:
            return trial
        if waits or not math.isnan(self._face) or not len(self.path):
            course = Course(np.array([self._point]), True, self._face)
        else:
            course = Course(self.path, self.target is not None and not self.goal.solid)
        return steer(self.motion, self.body, self.grid, course, may_rest=waits)

    def _status(self) -> Status:
        if self.target:
            return Status.OUT_OF_REACH if self._probes >= _PROBES else Status.GOING
        if not self._swept:
            return Status.EXPLORING
        return Status.ARRIVED if type(self.goal) is Explore else Status.OUT_OF_REACH

    def _bump(self, direction: complex) -> None:
        self.grid.bump(self._point, direction)
        if self.target is None and 0 < len(self.path) * SPACING <= _TOUCHING:
            frontiers.give_up(self.grid, self.path[-1])
        self._probes, self.path = self._probes + self._walled, _NO_PATH

    def _has_news(self) -> bool:
        if self.target is None and len(self.path) * SPACING < 6:  # A frontier is at hand.
            return True
        angle = self.mapper.field_of_view
        return frontiers.news(self.grid, self._point, self.body.yaw, angle) > _NEWS

    def _read(self) -> None:
        if self.mapper.unread:
            self.mapper.read(self.motion.stride, self.motion.glide)
            self._stand()  # Up may have changed.
            self.path, self._read_at = _NO_PATH, self.steps

    def _stand(self) -> None:
        place, yaw = self.mapper.on_ground(self._fix.pose)
        self.body = self.body._replace(place=place, yaw=yaw)

    def _follow(self) -> None:
        """Drop the part of the path that lies behind; or all of it, if the body has strayed."""
        if len(self.path):
            stray = _STRAY + abs(self.body.step) / self.grid.spacing / 2
            gaps = np.abs(self.path[: int(4 * stray / SPACING)] - self._point)
            self.path = self.path[gaps.argmin() :] if gaps.min() < stray else _NO_PATH

    def _arrive(self) -> bool:
        target, goal, spacing = self.target, self.goal, self.grid.spacing
        if target is None:
            return False
        gap = abs(target.place - self.body.place)
        near = self._within or min(goal.reach * spacing, 2 * self.motion.stride)
        arrived = gap <= max(near, 0.6 * abs(self.body.step))
        arrived |= goal.solid and self.bumped and gap <= _TOUCHING * spacing
        if arrived and abs(wrap(target.yaw - self.body.yaw)) > max(self.motion.turn, 0.2):
            self._face, self._leeway = target.yaw, 0.1
            return False
        if arrived or self._probes >= _PROBES:
            goal.rule_out(target, spacing)
            if target not in goal.targets:
                self.target, self._probes, self.path = None, 0, _NO_PATH
        return arrived

    def _plan(self) -> None:
        grid, goal, mapper, yaw = self.grid, self.goal, self.mapper, self.body.yaw
        goal.update(Knowledge(mapper.memory, mapper.upright, grid))
        asked = grid, goal, self._point, yaw, turning_cost(self.motion, grid.spacing)
        plan = planner.plan(*asked)
        for _ in range(2):
            if plan is None:
                self._swept = True
                goal.start_over()
                frontiers.start_over(grid)
                plan = planner.plan(*asked)
        self.path, self.target, self._walled, glance = plan or (_NO_PATH, None, False, math.nan)
        self._probes *= self._walled
        if plan and not self.target and self._probes >= _PROBES:
            frontiers.give_up(grid, self.path[-1])
            self._probes = 0
        if not abs(wrap(glance - self._face)) < mapper.field_of_view:
            self._face = math.nan
        if math.isnan(self._face) and abs(wrap(glance - yaw)) > mapper.field_of_view / 3:
            look = round(self._point.real / 3), round(self._point.imag / 3), round(glance / 0.7)
            self._face = math.nan if look in self._glanced else glance
            self._leeway = mapper.field_of_view / 4
            self._glanced.add(look)

    def _in_the_open(self) -> bool:
        """Whether a step ahead would be along the path, and clear of walls."""
        ahead = self.path[:7]
        if len(ahead) < 7 or self.bumped or self.grid.prices_along(ahead).max() > 2:
            return False
        return bool(abs(wrap(cmath.phase(ahead[-1] - self._point) - self.body.yaw)) < 0.3)

    def _notice_stalls(self, waits: bool) -> None:
        """A body that gets nowhere has a wrong idea of the ground ahead, or of itself."""
        spacing, motion = self.grid.spacing, self.motion
        if waits or not motion.stride or abs(self.body.place - self._rest) > spacing:
            self._rest, self._idle = self.body.place, 0
            return
        self._idle += 1
        patience = int(10 + 3 * math.pi / max(motion.turn, 0.02) + 3 * spacing / motion.stride)
        if self._idle % patience == 0:
            onward = self.path[:4][-1] - self._point if len(self.path) else 0
            self._bump(onward / abs(onward) if onward else cmath.rect(1, self.body.yaw))
            self._face = math.nan
            if self._idle % (2 * patience) == 0:
                motion.retry()
