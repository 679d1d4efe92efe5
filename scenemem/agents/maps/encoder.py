"""The map as an agent meets it: the 3x3 tiles about it, in a frame of its own.

That frame is the one of the square's eight turns and reflections in which the body heads 0° to 45°
from the x axis. So whatever is learned holds on any tile, in any direction, on a map of any size.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from scenemem.agents.maps.propagation import Charts, Propagation, cost_to_go, kind_of_move
from scenemem.kernels import kernel

STATE = 6
"""x, y and yaw, and the velocity of each, in the map's frame."""
TILES = 9

_LONGEST_DETOUR = 3.0  # In moves over open floor. Longer ones all look alike.


class Body(NamedTuple):
    """What an environment says of its body and its goals."""

    stride: float
    turn: float
    reach: float
    mirrored: Sequence[int]
    """Each action's mirror image."""

    def arrived(
        self, states: Float[np.ndarray, "*state 6"], goals: Float[np.ndarray, "*state 2"]
    ) -> Bool[np.ndarray, "*state"]:
        gaps = states[..., :2] - goals
        return np.hypot(gaps[..., 0], gaps[..., 1]) <= self.reach


class View(NamedTuple):
    own: Float[Tensor, "state 6"]
    """The state in its own frame, from its tile's centre, in full steps and turns."""
    walls: Float[Tensor, "state 9"]
    detours: Float[Tensor, "state 9"]
    """What a move to each tile would add to the cost to go."""
    to_go: Float[Tensor, " state"]
    axes: Float[Tensor, "state 6 6"]
    """Rows are the own frame's axes in the map's."""
    actions: Int[Tensor, "state action"]
    """Each action's number in the own frame, and the other way round."""


class MapEncoder(nn.Module):
    axes: Tensor
    units: Tensor
    actions: Tensor

    def __init__(self, body: Body, propagate: bool) -> None:
        super().__init__()
        self.propagation = Propagation(sees_walls=propagate)
        constants = {
            "axes": torch.stack([_axes(turns, flip) for flip in (1, -1) for turns in range(4)]),
            "units": torch.tensor([body.stride, body.stride, body.turn] * 2),
            "actions": torch.tensor([range(len(body.mirrored))] * 4 + [body.mirrored] * 4),
        }
        for name, constant in constants.items():
            self.register_buffer(name, constant, persistent=False)

    def forward(
        self, charts: Charts, which: Int[np.ndarray, " state"], states: Float[Tensor, "state 6"]
    ) -> View:
        """State i is on chart `which[i]`. Gradients reach the states, and the costs of moves."""
        places, costs = (part.detach().cpu().numpy() for part in (states, charts.costs))
        tiles, *parts = _look(charts.walls, charts.to_go, costs, which, places)
        frames, origins, walls, detours = (torch.from_numpy(p).to(states.device) for p in parts)
        axes = self.axes[frames]
        own = (axes * (states - origins)[:, None]).sum(2) / self.units
        to_go = cost_to_go(charts, which, tiles)
        return View(own, walls, detours, to_go, axes, self.actions[frames])

    def on_map(self, view: View, change: Float[Tensor, "state 6"]) -> Float[Tensor, "state 6"]:
        """A change of the own state, in the map's frame and units."""
        return (view.axes * (change * self.units)[..., None]).sum(1)


class Judge(nn.Module):
    """A state's value, as a correction to the cost to go, and a number for each action."""

    def __init__(self, actions: int, width: int) -> None:
        super().__init__()
        last = nn.Linear(width, 1 + actions)
        nn.init.zeros_(last.weight)
        nn.init.zeros_(last.bias)
        self.layers = nn.Sequential(
            nn.Linear(STATE + 2 * TILES + 1, width),
            nn.ReLU(inplace=True),
            nn.Linear(width, width),
            nn.ReLU(inplace=True),
            last,
        )

    def forward(self, view: View) -> tuple[Float[Tensor, " state"], Float[Tensor, "state action"]]:
        nearness = 4 / (2 + view.to_go.detach()[:, None])
        output = self.layers(torch.cat([view.own, view.walls, view.detours, nearness], 1))
        return output[:, 0] - view.to_go, output[:, 1:].gather(1, view.actions)


def _axes(turns: int, flip: int) -> Float[Tensor, "6 6"]:
    cos, sin = (round(part(turns * math.pi / 2)) for part in (math.cos, math.sin))
    pose = torch.tensor([[cos, sin, 0], [-flip * sin, flip * cos, 0], [0, 0, flip]]).float()
    return torch.block_diag(pose, pose)


@kernel
def _look(maps: Any, to_go: Any, costs: Any, which: Any, states: Any) -> Any:
    """Beyond its edge, a map goes on as it ends."""
    count, top, right = len(which), maps.shape[1] - 1, maps.shape[2] - 1
    tiles, frames = np.empty((count, 2), np.int64), np.empty(count, np.int64)
    origins = np.zeros((count, STATE), np.float32)
    walls, detours = np.empty((count, TILES), np.float32), np.empty((count, TILES), np.float32)
    for state in range(count):
        x = min(max(int(states[state, 0]), 0), right)
        y = min(max(int(states[state, 1]), 0), top)
        turns = math.floor(states[state, 2] / (math.pi / 2) + 0.5)
        flip = -1 if states[state, 2] < turns * math.pi / 2 else 1
        cos, sin = (1, 0, -1, 0)[turns % 4], (0, 1, 0, -1)[turns % 4]
        tiles[state, 0], tiles[state, 1], frames[state] = x, y, turns % 4 + 4 * (flip < 0)
        origins[state, 0], origins[state, 1] = x + 0.5, y + 0.5
        origins[state, 2], chart = turns * math.pi / 2, which[state]
        for tile in range(TILES):
            ahead, left = tile // 3 - 1, flip * (tile % 3 - 1)
            i = min(max(x + ahead * cos - left * sin, 0), right)
            j = min(max(y + ahead * sin + left * cos, 0), top)
            walls[state, tile] = 1 if maps[chart, j, i] else -0.5
            move = costs[kind_of_move(maps[chart], x, y, i, j)]
            detour = (move + to_go[chart, j, i] - to_go[chart, y, x]) / costs[0]
            detours[state, tile] = min(detour, _LONGEST_DETOUR) - _LONGEST_DETOUR / 2
    return tiles, frames, origins, walls, detours
