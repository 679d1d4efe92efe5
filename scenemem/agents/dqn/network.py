"""The dueling Q-network."""

from collections.abc import Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn

from scenemem.agents.perception import WIDTH, Perception
from scenemem.agents.senses import Percept


class QNetwork(Perception):
    def __init__(
        self, actions: int, code_shape: Sequence[int], goal_size: int, planes: int = 3
    ) -> None:
        super().__init__(actions, code_shape, goal_size, planes)
        self.head = nn.Linear(WIDTH, 1 + actions)

    def forward(self, state: Percept) -> Float[Tensor, "batch action"]:
        hidden = self.features(state)
        # Advantages are small beside values, and bf16 would round them away.
        with torch.autocast(hidden.device.type, enabled=False):
            value, advantages = self.head(hidden.float()).tensor_split([1], 1)
        return value + advantages - advantages.mean(1, keepdim=True)
