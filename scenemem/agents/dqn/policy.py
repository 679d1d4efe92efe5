"""Greedy play by a Q-network."""

from typing import Any

import numpy as np
import torch

from scenemem.agents.dqn.network import QNetwork
from scenemem.agents.policy import Actions, TimeStep
from scenemem.agents.senses import Sensed, Senses


class DqnPolicy:
    def __init__(self, senses: Senses, **sizes: Any) -> None:
        self.senses, self.sizes = senses, sizes
        self.network = QNetwork(senses.actions, **sizes)

    def initial_state(self, worlds: int) -> Sensed:
        return self.senses.initial_state(worlds)

    def observe(self, state: Sensed, now: TimeStep) -> Sensed:
        return self.senses.observe(state, now)

    @torch.no_grad()
    def act(self, state: Sensed, rng: np.random.Generator) -> Actions:
        values = self.network(state.percept.to(self.network.device))
        return values.argmax(1).cpu().numpy() + self.senses.first_action
