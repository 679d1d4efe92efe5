"""Networks that predict how a state changes, in its own frame, from the walls about it."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from scenemem.agents.maps.encoder import STATE, TILES

_HIDDEN, _CODE = 32, 16
_PLAIN_HIDDEN = 96  # About as many weights, and as much arithmetic, as the hypernetwork has.


class HyperTransition(nn.Module):
    """The walls give the weights of a two-layer network. The hypernetwork is so a convolution
    over the map, of which only the body's tile is computed."""

    def __init__(self, actions: int) -> None:
        super().__init__()
        inputs = STATE + actions
        self._sizes = [_HIDDEN * inputs, STATE * _HIDDEN, STATE]
        last = nn.Linear(_CODE, sum(self._sizes))
        self.weights_of = nn.Sequential(nn.Linear(TILES, _CODE), nn.ReLU(inplace=True), last)
        # It starts as nearly one network for all maps, which predicts little change.
        with torch.no_grad():
            last.weight.mul_(0.05)
            last.bias[: self._sizes[0]].normal_(0, inputs**-0.5)
            last.bias[self._sizes[0] :].mul_(0.1)

    def forward(
        self, walls: Float[Tensor, "state 9"], inputs: Float[Tensor, "state input"]
    ) -> Float[Tensor, "state 6"]:
        first, second, bias = self.weights_of(walls).split(self._sizes, 1)
        # The action is one-hot, so its weights serve as the first layer's biases.
        hidden = (inputs[:, None] @ first.unflatten(1, (-1, _HIDDEN))).relu()
        return (hidden @ second.unflatten(1, (_HIDDEN, -1)))[:, 0] + bias


class PlainTransition(nn.Module):
    """The walls are more inputs to one network."""

    def __init__(self, actions: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(TILES + STATE + actions, _PLAIN_HIDDEN),
            nn.ReLU(inplace=True),
            nn.Linear(_PLAIN_HIDDEN, _PLAIN_HIDDEN),
            nn.ReLU(inplace=True),
            nn.Linear(_PLAIN_HIDDEN, STATE),
        )

    def forward(
        self, walls: Float[Tensor, "state 9"], inputs: Float[Tensor, "state input"]
    ) -> Float[Tensor, "state 6"]:
        return self.layers(torch.cat([walls, inputs], 1))
