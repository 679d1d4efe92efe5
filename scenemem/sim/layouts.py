"""Floor plans. `layout[y, x]` describes the unit tile that covers x..x+1 and y..y+1."""

import numpy as np
from jaxtyping import Float, Int

FREE = 0
"""Any other value is a wall, and the number of its material."""

MAX_SIZE = 1001
ROOM = 3

type Layout = Int[np.ndarray, "y x"]


def empty_room(size: int) -> Layout:
    """A square of `size` tiles, the outer walls included."""
    return np.pad(np.full((size - 2, size - 2), FREE, np.int32), 1, constant_values=1)


def check_maze_size(size: int) -> None:
    if size % 2 == 0 or not 5 <= size <= MAX_SIZE:
        raise ValueError(f"a maze's size must be odd and from 5 to {MAX_SIZE}, not {size}")


def rooms_in(size: int) -> int:
    """5 rooms at 11x11 and 15 at 17x17, in step with the area."""
    return max(1, round((size - 2) ** 2 / 15))


def maze(rng: np.random.Generator, size: int) -> tuple[Layout, Int[np.ndarray, "room 2"]]:
    """Recursive division with rooms cut in; also each room's lowest x and y.

    Corridors have material 1, and the walls around room i material i + 2.
    """
    check_maze_size(size)
    layout = empty_room(size)
    chambers = [layout[1:-1, 1:-1]]
    while chambers:
        chamber = chambers.pop()
        if min(chamber.shape) == 1:
            continue
        if chamber.shape[0] + rng.uniform(-1, 1) < chamber.shape[1]:
            chamber = chamber.T
        wall = 1 + 2 * rng.integers(chamber.shape[0] // 2)
        chamber[wall] = 1
        chamber[wall, 2 * rng.integers(chamber.shape[1] // 2 + 1)] = FREE
        chambers += [chamber[:wall], chamber[wall + 1 :]]

    rooms = 1 + 2 * rng.integers((size - ROOM) // 2, size=(rooms_in(size), 2))
    for number, (x, y) in enumerate(rooms):
        layout[y : y + ROOM, x : x + ROOM] = FREE
        surround = layout[y - 1 : y + ROOM + 1, x - 1 : x + ROOM + 1]
        surround[surround != FREE] = number + 2
    return layout, rooms


def is_clear(layout: Layout, points: Float[np.ndarray, "point 2"], margin: float) -> np.ndarray:
    """Whether a square of half-width `margin` (under 0.5) about each point touches no wall."""
    corners = points[:, None] + margin * np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    x, y = np.floor(corners).astype(int).clip(0, len(layout) - 1).T
    return np.all(layout[y, x] == FREE, axis=0)


def spread_points(
    rng: np.random.Generator, layout: Layout, count: int, apart: float, margin: float
) -> Float[np.ndarray, "point 2"]:
    """Random points, `margin` from every wall and `apart` from each other."""
    points = np.empty((0, 2))
    candidates = rng.uniform(1, len(layout) - 1, (100 + 30 * count, 2))
    for point in candidates[is_clear(layout, candidates, margin)]:
        if len(points) < count and np.all(np.hypot(*(points - point).T) >= apart):
            points = np.vstack([points, point])
        if len(points) == count:
            return points
    raise ValueError(f"{count} things {apart:g} apart do not fit in a maze of size {len(layout)}")
