"""FRMQN's memory (Oh et al. 2016): an LSTM queries the latest frames, and is fed what it read."""

import torch
from torch import nn

from scenemem.agents.actor_critic.cores.core import INPUTS, Core, CoreState, Recalled, Steps
from scenemem.agents.actor_critic.cores.history import extend
from scenemem.agents.actor_critic.cores.lstm import Lstm, keep_at_first

FRAMES = 64
_FRAME = 64


class Frmqn(Core):
    """Keys and values are linear in a frame. So it keeps the frames, and applies those maps to the
    query and to the read: the same numbers, with gradients from old frames too."""

    width = Lstm.width + _FRAME

    def __init__(self, goal_size: int = 0) -> None:
        super().__init__()
        self.encode = nn.Sequential(nn.Linear(INPUTS, _FRAME), nn.Tanh())
        self.context = nn.LSTMCell(INPUTS + _FRAME, Lstm.width)
        keep_at_first(self.context.get_parameter("bias_hh"))
        self.key = nn.Linear(Lstm.width, _FRAME, bias=False)
        self.value = nn.Linear(_FRAME, _FRAME, bias=False)

    def initial_state(self, worlds: int) -> CoreState:
        frames, count = torch.zeros(worlds, FRAMES, _FRAME), torch.zeros(worlds, dtype=torch.int64)
        return frames, count, torch.zeros(worlds, _FRAME), *torch.zeros(2, worlds, Lstm.width)

    def forward(self, steps: Steps, state: CoreState) -> Recalled:
        (frames, count, read, hidden, cell), inputs, outputs = state, steps.inputs(), []
        frames, counts, unseen = extend(frames, count, self.encode(inputs), steps.first)
        for now, kept, shut in zip(inputs, ~steps.first[..., None], unseen, strict=True):
            fed = torch.cat([now, read * kept], 1)
            hidden, cell = self.context(fed, (hidden * kept, cell * kept))
            scores = (self.key(hidden)[:, None] @ frames.mT).masked_fill(shut[:, None], -torch.inf)
            read = self.value((scores.softmax(-1) @ frames)[:, 0])
            outputs.append(torch.cat([hidden, read], 1))
        recalled = torch.stack(outputs)
        return Recalled(recalled, recalled, (frames[:, -FRAMES:], counts[-1], read, hidden, cell))
