"""The navigator's parts that need no memory: its actions, its body and its search."""

import cmath

import numpy as np
import pytest
from gymnasium import spaces
from scipy import sparse

from scenemem.agents.navigator.actions import choices_of
from scenemem.agents.navigator.motion import Body, Motion
from scenemem.agents.navigator.search import cheapest_path

SPACES = {
    "discrete": (spaces.Discrete(4, start=2), lambda a: [(1, 0), (0, 1), (0, -1), (0, 0)][a - 2]),
    "buttons": (spaces.MultiBinary(3), lambda a: (int(a[2]), int(a[0]) - int(a[1]))),
    "box": (spaces.Box(np.float32([-2, 0]), np.float32([2, 5])), lambda a: (a[1] / 5, -a[0] / 2)),
}


@pytest.mark.parametrize("name", SPACES)
@pytest.mark.parametrize(("unit", "momentum"), [(1e-3, 0.0), (1.0, 0.7), (400.0, 0.4)])
def test_actions_are_learned_in_any_unit_and_in_spite_of_walls(name, unit, momentum):
    space, controls = SPACES[name]
    choices, rng = choices_of(space), np.random.default_rng(0)
    motion, body, noticed = Motion(choices), Body(0j, 0.0), []
    assert all(action in space for action in choices.actions)
    for step in range(250):
        trial = motion.trial(in_the_open=True)
        choice = int(rng.integers(len(choices.actions))) if trial is None else trial
        speed, turn = controls(choices.actions[choice])
        yaw = body.yaw + 0.3 * turn
        free = momentum * body.step + cmath.rect((1 - momentum) * unit * speed, yaw)
        blocked = step < 3 or step % 9 == 0
        before, body = body, body.moved_to(body.place + free * (not blocked), yaw, choice)
        obstacle = motion.learn(before, body)
        motion.refit()
        if step > 150 and abs(free) > 0.3 * unit:
            noticed.append((obstacle is not None) == blocked)
            assert obstacle is None or abs(obstacle - free / abs(free)) < 0.2
    assert motion.stride == pytest.approx(unit, rel=0.1)
    assert motion.turn == pytest.approx(0.3, rel=0.05)
    assert len(noticed) > 10
    assert all(noticed)


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(-np.inf, np.inf, (2,)),
        spaces.Box(-1, 1, (6,)),
        spaces.Discrete(10**9),
        spaces.Text(3),
    ],
)
def test_actions_that_cannot_be_tried_out_are_refused(space):
    with pytest.raises(ValueError, match="the navigator"):
        choices_of(space)


@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_the_best_end_and_keeps_out_of_walls(seed):
    rng, side = np.random.default_rng(seed), 20
    walls = np.kron(rng.random((10, 10)) < 0.25, np.ones((2, 2))) > 0
    walls[:2] = False
    ends = np.full((side, side), np.inf, np.float32)
    ends[~walls & (rng.random(walls.shape) < 0.04)] = 0
    ends[0, -1] = 40
    ends[:8, :8] += 30
    price = np.where(walls, 1e4, 1).astype(np.float32)
    path, cost = cheapest_path(price, ends, 0j, 0.0, 0.0)

    squares = np.argwhere(~walls)
    gaps = np.linalg.norm(squares[:, None] - squares, axis=2)
    x, y = squares.T
    slips = walls[x[:, None], y] & walls[x, y[:, None]]
    lengths = sparse.csgraph.dijkstra(gaps * (gaps < 1.5) * ~slips, indices=0)
    assert cost == pytest.approx((lengths + ends[x, y]).min(), rel=1e-5)
    assert np.abs(np.diff(path)).sum() <= cost + 1e-3
    assert walls[path.real.round().astype(int), path.imag.round().astype(int)].mean() < 0.1
