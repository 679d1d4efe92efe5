"""The Neural Map (Parisotto and Salakhutdinov 2017): a grid that is written where the agent is."""

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from scenemem.agents.actor_critic.cores.core import CoreState, Recalled, Steps
from scenemem.agents.actor_critic.cores.lstm import Lstm

SIDE, CELL = 16, 5
"""Cells along the grid, which wraps around; and full steps along a cell."""
_CHANNELS, _GLOBAL = 16, 32


class NeuralMap(Lstm):
    """An LSTM's output drives it, so it loses nothing to the plain one. The global read sees the
    grid turned and centred on the agent, as the scene memory's read does."""

    width = Lstm.width + _GLOBAL + 2 * _CHANNELS

    def __init__(self, goal_size: int = 0) -> None:
        super().__init__()
        self.survey = nn.Sequential(
            nn.Conv2d(_CHANNELS, 8, 3, 2, padding=1),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(8 * (SIDE // 2) ** 2, _GLOBAL),
        )
        self.query = nn.Linear(Lstm.width + _GLOBAL, _CHANNELS)
        self.write = nn.GRUCell(Lstm.width + _GLOBAL + _CHANNELS, _CHANNELS)

    def initial_state(self, worlds: int) -> CoreState:
        return torch.zeros(worlds, SIDE * SIDE, _CHANNELS), *super().initial_state(worlds)

    def forward(self, steps: Steps, state: CoreState) -> Recalled:
        grid, outputs = state[0], []
        contexts, _, lstm_state = super().forward(steps, state[1:])
        worlds = torch.arange(len(grid), device=grid.device)
        around = cells_around(steps.place) + SIDE * SIDE * worlds[:, None, None]
        for context, cells, first in zip(contexts, around, steps.first, strict=True):
            flat = (grid * ~first[:, None, None] if first.any() else grid).flatten(0, 1)
            grid, own = flat.view_as(grid), cells[:, SIDE // 2, SIDE // 2]
            view = flat.index_select(0, cells.flatten()).view(*cells.shape, -1)
            known = torch.cat([context, self.survey(view.permute(0, 3, 1, 2))], 1)
            read = ((self.query(known)[:, None] @ grid.mT).softmax(-1) @ grid)[:, 0]
            known = torch.cat([known, read], 1)
            written = self.write(known, flat.index_select(0, own))
            grid = flat.index_copy(0, own, written).view_as(grid)
            outputs.append(torch.cat([known, written], 1))
        recalled = torch.stack(outputs)
        return Recalled(recalled, recalled, (grid, *lstm_state))


def cells_around(place: Float[Tensor, "*batch 4"]) -> Int[Tensor, "*batch ahead left"]:
    """The grid's cells as the agent has them about it. Its own is at the middle."""
    x, y, cos, sin = place[..., None, None, :].unbind(-1)
    left = torch.arange(SIDE, device=place.device) - SIDE // 2
    ahead = left[:, None]
    column = (x / CELL + ahead * cos - left * sin).round().long()
    row = (y / CELL + ahead * sin + left * cos).round().long()
    return row % SIDE * SIDE + column % SIDE
