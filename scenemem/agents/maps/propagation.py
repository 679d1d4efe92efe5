"""Value propagation: the cost to go spreads over a map from its goal, by learned costs of moves.

At first a wall costs the same as open floor. Only the errors in an agent's values teach otherwise.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int, UInt8
from torch import Tensor, nn

from scenemem.kernels import kernel

_MOVES = np.array([[1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]])
_KINDS = np.array(list(itertools.product(range(2), range(3), range(3))))
"""Whether a move is diagonal, the walls among its two ends, and those at its two sides."""
_GAIN = 5.0  # These few weights have far to go, so they learn faster than the rest.
_LOG_COSTS = -2.0, 8.0


class Charts(NamedTuple):
    """Maps with their goals, and what propagation makes of them."""

    walls: UInt8[np.ndarray, "chart y x"]
    goals: Float[np.ndarray, "chart 2"]
    to_go: Float[np.ndarray, "chart y x"]
    moves: Int[np.ndarray, "chart y x"]
    """The first on the cheapest way from each tile; -1 at the goal."""
    costs: Float[Tensor, " kind"]


class Propagation(nn.Module):
    features: Tensor

    def __init__(self, sees_walls: bool) -> None:
        super().__init__()
        diagonal, ends, sides = _KINDS.T
        walls = sees_walls * np.stack([ends > 0, sides == 1, sides == 2])
        features = torch.tensor(np.vstack([np.ones(len(_KINDS)), diagonal, walls]).T)
        self.register_buffer("features", features.float(), persistent=False)
        self.weights = nn.Parameter(torch.zeros(self.features.shape[1]))

    def forward(
        self, walls: UInt8[np.ndarray, "chart y x"], goals: Float[np.ndarray, "chart 2"]
    ) -> Charts:
        costs = (_GAIN * (self.features * self.weights).sum(1)).clamp(*_LOG_COSTS).exp()
        tiles = goals.astype(np.int64).clip(0, np.array(walls.shape[:0:-1]) - 1)
        to_go, moves = _spread(walls, tiles, costs.detach().cpu().numpy())
        return Charts(walls, goals, to_go, moves, costs)


def cost_to_go(
    charts: Charts, which: Int[np.ndarray, " state"], tiles: Int[np.ndarray, "state 2"]
) -> Float[Tensor, " state"]:
    """Its gradient reaches the costs of the moves on the cheapest way."""
    costs = charts.costs
    to_go = torch.from_numpy(charts.to_go[which, tiles[:, 1], tiles[:, 0]]).to(costs.device)
    if not costs.requires_grad:
        return to_go
    counts = torch.from_numpy(_count_moves(charts.walls, charts.moves, which, tiles))
    return to_go + counts.to(costs.device) @ (costs - costs.detach())


@kernel
def kind_of_move(walls: Any, x: int, y: int, i: int, j: int) -> int:
    """The row of `_KINDS` for a move from tile x, y to tile i, j."""
    ends = (walls[y, x] > 0) + (walls[j, i] > 0)
    sides = (walls[y, i] > 0) + (walls[j, x] > 0)
    return 3 * ends + ((x != i) & (y != j)) * (9 + sides)


@kernel
def _spread(maps: Any, goals: Any, costs: Any) -> Any:
    """Value iteration to its fixed point, visiting only tiles whose value has just improved."""
    charts, rows, columns = maps.shape
    to_go, moves = np.full(maps.shape, np.inf, np.float32), np.full(maps.shape, -1, np.int8)
    room = rows * columns + 1
    queue, waiting = np.empty((room, 2), np.int64), np.zeros((rows, columns), np.bool_)
    for chart in range(charts):
        walls, values = maps[chart], to_go[chart]
        queue[0], first, last = goals[chart], 0, 1
        values[queue[0, 1], queue[0, 0]] = 0
        while first != last:
            x, y = queue[first, 0], queue[first, 1]
            waiting[y, x], first = False, (first + 1) % room
            for move in range(len(_MOVES)):
                i, j = x - _MOVES[move, 0], y - _MOVES[move, 1]
                if not (0 <= i < columns and 0 <= j < rows):
                    continue
                value = values[y, x] + costs[kind_of_move(walls, x, y, i, j)]
                if value < values[j, i]:
                    values[j, i], moves[chart, j, i] = value, move
                    if not waiting[j, i]:
                        queue[last, 0], queue[last, 1] = i, j
                        waiting[j, i], last = True, (last + 1) % room
    return to_go, moves


@kernel
def _count_moves(maps: Any, moves: Any, which: Any, tiles: Any) -> Any:
    counts = np.zeros((len(which), len(_KINDS)), np.float32)
    for state in range(len(which)):
        chart, x, y = which[state], tiles[state, 0], tiles[state, 1]
        # Only a wrong prediction puts a body in a wall, and that says nothing of costs.
        if maps[chart, y, x]:
            continue
        while moves[chart, y, x] >= 0:
            dx, dy = _MOVES[moves[chart, y, x]]
            kind = kind_of_move(maps[chart], x, y, x + dx, y + dy)
            counts[state, kind] += 1
            x += dx
            y += dy
    return counts
