"""A plain LSTM."""

from itertools import pairwise

import torch
from torch import nn

from scenemem.agents.actor_critic.cores.core import INPUTS, Core, CoreState, Recalled, Steps


class Lstm(Core):
    width = 128

    def __init__(self, goal_size: int = 0) -> None:
        super().__init__()
        self.lstm = nn.LSTM(INPUTS, Lstm.width)
        keep_at_first(self.lstm.get_parameter("bias_hh_l0"))

    def initial_state(self, worlds: int) -> CoreState:
        return tuple(torch.zeros(2, worlds, Lstm.width))

    def forward(self, steps: Steps, state: CoreState) -> Recalled:
        """One fused call for each stretch in which no episode starts."""
        inputs, outputs = steps.inputs(), []
        starts = sorted({0, len(inputs), *steps.first.any(1).nonzero()[:, 0].tolist()})
        for start, end in pairwise(starts):
            kept = ~steps.first[start, None, :, None]
            output, (hidden, cell) = self.lstm(
                inputs[start:end], (state[0] * kept, state[1] * kept)
            )
            outputs.append(output)
            state = hidden[0], cell[0]
        recalled = torch.cat(outputs)
        return Recalled(recalled, recalled, state)


def keep_at_first(bias: nn.Parameter) -> None:
    """Open an LSTM's forget gate, so that early gradients reach back."""
    nn.init.ones_(bias.detach().chunk(4)[1])
