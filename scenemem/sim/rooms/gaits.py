"""How a player, a robot and a hand carry a camera along a route."""

import cmath
import math

import numpy as np
from scipy.ndimage import gaussian_filter1d

from scenemem import geometry
from scenemem.sim.rooms.chance import drift, log_uniform
from scenemem.sim.rooms.plan import Passage, Plan, Room
from scenemem.sim.rooms.routes import Route, wander


def play(rng: np.random.Generator, plan: Plan, views: int) -> geometry.Poses:
    """Level, at a fixed height above the floor, with long strides and quick turns."""
    stride, turn = rng.uniform(0.2, 1), math.radians(rng.uniform(10, 25))
    route = wander(rng, plan, views * stride, stay=0.45)
    walked, yaws = _steer(rng, route, views, stride, turn, slack=rng.uniform(0.1, 1))
    return _poses(route.points(walked), rng.uniform(1.1, 1.7), yaws)


def drive(rng: np.random.Generator, plan: Plan, views: int) -> geometry.Poses:
    """On wheels, with the camera fixed at some height and angle, and shaking a little."""
    stride, turn = log_uniform(rng, 0.06, 0.5), math.radians(rng.uniform(5, 20))
    route = wander(rng, plan, views * stride, stay=0.6)
    walked, yaws = _steer(rng, route, views, stride, turn, slack=rng.uniform(0.1, 0.5))
    if rng.random() < 0.2:
        yaws += rng.uniform(-math.pi, math.pi)
    pitch = rng.uniform(-0.45, 0.15) * (rng.random() < 0.6)
    shake = rng.normal(0, rng.uniform(0, 0.008), (2, views))
    poses = _poses(route.points(walked), log_uniform(rng, 0.25, 1.6), yaws)
    return geometry.tilt(poses, pitch + shake[0], shake[1])


def carry(rng: np.random.Generator, plan: Plan, views: int) -> geometry.Poses:
    """Slow and smooth, in all six degrees of freedom, looking at one thing after another."""
    pace = rng.uniform(0.03, 0.14)
    strides = np.clip(pace * 1.7 ** drift(rng, views, 8), 0.02, 0.2)
    walked = np.cumsum(strides)
    route = wander(rng, plan, walked[-1] + 0.3, stay=0.88)
    # Rounding corners and swaying must together stay within the route's clearance.
    points = np.mean(
        [route.points(walked + shift) for shift in np.linspace(-0.25, 0.25, 9)], axis=0
    )
    points[:, :2] += 0.04 * np.stack([drift(rng, views, 0.3 / pace) for _ in range(2)], axis=1)
    points[:, 2] += rng.uniform(1.1, 1.55) + rng.uniform(0.05, 0.3) * drift(rng, views, 0.7 / pace)
    spaces = [route.spaces[leg] for leg in route.legs(walked)]
    ahead = route.points(walked + 1.5) + np.array([0, 0, 1])
    yaws, pitches = _gaze(rng, points, ahead, spaces, pace)
    tremor = rng.uniform(0, 0.02) * np.stack([drift(rng, views, 1) for _ in range(3)])
    roaming = rng.uniform(0.05, 0.35)
    yaws, pitches = (
        yaws + roaming * drift(rng, views, 6),
        pitches + roaming / 2 * drift(rng, views, 6),
    )
    rolls = log_uniform(rng, 0.02, 0.35) * drift(rng, views, 12)
    poses = _poses(points, 0.0, yaws + tremor[0])
    return geometry.tilt(poses, pitches + tremor[1], rolls + tremor[2])


def _poses(points: np.ndarray, height: float, yaws: np.ndarray) -> geometry.Poses:
    return geometry.ground_to_matrix(np.column_stack([points[:, :2], yaws]), points[:, 2] + height)


def _steer(
    rng: np.random.Generator, route: Route, views: int, stride: float, turn: float, slack: float
) -> tuple[np.ndarray, np.ndarray]:
    """The distance walked and the yaw at each view. It moves once within `slack` of its way."""
    marks, walked, yaws = route.marks, np.empty(views), np.empty(views)
    distance, spin, spinning = 0.0, 0.0, 0
    yaw = cmath.phase(route.corners[1] - route.corners[0])
    for view in range(views):
        walked[view], yaws[view] = distance, yaw
        if not spinning and rng.random() < 0.02:
            spin, spinning = (
                turn * rng.uniform(0.5, 1) * rng.choice((-1, 1)),
                int(rng.integers(2, 12)),
            )
        if spinning:
            yaw, spinning = yaw + spin, spinning - 1
            continue
        here, there = np.interp([distance, distance + stride], marks, route.corners)
        error = geometry.wrap(cmath.phase(there - here) - yaw)
        yaw += min(max(error, -turn), turn)
        if abs(error) < turn + slack:
            distance += stride * (1 if abs(error) < turn else 0.6)
    return walked, yaws


def _gaze(
    rng: np.random.Generator,
    points: np.ndarray,
    ahead: np.ndarray,
    spaces: list[Room | Passage],
    pace: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Yaws and pitches that follow a sight for a while, then swing to the next."""
    angles = np.empty((len(points), 2))
    quickest = math.radians(2 + 60 * pace) * rng.uniform(0.6, 1.3)
    sight, patience = None, 0
    for view, (point, space) in enumerate(zip(points, spaces, strict=True)):
        if patience <= 0 or space is not spaces[view - 1]:
            sight, patience = _choose_sight(rng, point, space), int(rng.uniform(0.5, 2) / pace)
        x, y, z = (ahead[view] if sight is None else sight) - point
        patience -= 1 if math.hypot(x, y) > 0.4 else 10
        wanted = np.array([math.atan2(y, x), math.atan2(z, max(math.hypot(x, y), 0.4))])
        last = angles[view - 1] if view else wanted
        angles[view] = last + np.clip(0.4 * geometry.wrap(wanted - last), -quickest, quickest)
    yaws, pitches = gaussian_filter1d(angles, 1.5, axis=0, mode="nearest").T
    return yaws, pitches


def _choose_sight(
    rng: np.random.Generator, point: np.ndarray, space: Room | Passage
) -> np.ndarray | None:
    if isinstance(space, Passage) or not space.sights or rng.random() < 0.1:
        return None
    sights = np.array(space.sights)
    distances = np.linalg.norm(sights - point, axis=1)
    appeal = np.exp(-2 * np.log(distances / 1.6) ** 2) + 1e-9
    return sights[rng.choice(len(sights), p=appeal / appeal.sum())] + rng.normal(0, 0.2, 3)
