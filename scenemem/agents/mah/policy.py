"""Greedy play by a dueling Q-network."""

from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from scenemem.agents.maps.policy import MapNetwork, MapPolicy, Situation
from scenemem.agents.policy import Actions


class MahNetwork(MapNetwork):
    def forward(
        self, situation: Situation, which: Int[np.ndarray, " state"]
    ) -> Float[Tensor, "state action"]:
        """State i has the map and the goal `which[i]`."""
        charts = self.encoder.propagation(situation.walls, situation.goals)
        value, advantages = self.judge(self.encoder(charts, which, self.tensor(situation.states)))
        return value[:, None] + advantages - advantages.mean(1, keepdim=True)


class MahPolicy(MapPolicy[MahNetwork]):
    def __init__(self, senses: None, **sizes: Any) -> None:
        self.sizes, self.network = sizes, MahNetwork(**sizes)

    @torch.no_grad()
    def act(self, state: Situation, rng: np.random.Generator) -> Actions:
        return self.network(state, np.arange(len(state.states))).argmax(1).cpu().numpy()
