"""Greedy play by one of several intentions, which share a trunk."""

import copy
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from scenemem.agents.perception import WIDTH, Perception
from scenemem.agents.policy import Actions, TimeStep
from scenemem.agents.senses import Percept, Sensed, Senses

_MOST_AXES = 5


class IntentionNetwork(Perception):
    """A dueling head for each intention."""

    def __init__(self, intentions: int, choices: int, actions: int, **sizes: Any) -> None:
        super().__init__(actions, **sizes)
        self.heads, self._shape = nn.Linear(WIDTH, intentions * (1 + choices)), (intentions, -1)
        # Until an intention meets its reward, its values should add no noise to the trunk.
        self.heads.weight.data *= 0.1
        self.heads.bias.data.zero_()

    def forward(self, state: Percept) -> Float[Tensor, "*batch intention choice"]:
        batch = state.motion.shape[:-1]
        hidden = self.features(Percept(*(part.flatten(0, len(batch) - 1) for part in state)))
        # Advantages are small beside values, and bf16 would round them away.
        with torch.autocast(hidden.device.type, enabled=False):
            outputs = self.heads(hidden.float()).view(*batch, *self._shape)
        value, advantages = outputs.tensor_split([1], -1)
        return value + advantages - advantages.mean(-1, keepdim=True)


class SacXPolicy:
    """It pursues the task. A continuous action is chosen among each axis's ends and middle."""

    def __init__(self, senses: Senses, intentions: Sequence[str], **sizes: Any) -> None:
        self.senses, self.intentions, self._pursued = senses, list(intentions), 0
        self.sizes = sizes | {"intentions": self.intentions}
        self._choices = _choices(senses)
        self.network = IntentionNetwork(
            len(intentions), self.choices, senses.actions, continuous=senses.continuous, **sizes
        )

    @property
    def choices(self) -> int:
        return len(self._choices)

    def pursuing(self, intention: str) -> "SacXPolicy":
        """A policy with the same network, which follows that intention."""
        if intention not in self.intentions:
            raise ValueError(f"the intentions are {', '.join(self.intentions)}, not {intention!r}")
        policy = copy.copy(self)
        policy._pursued = self.intentions.index(intention)
        return policy

    def initial_state(self, worlds: int) -> Sensed:
        return self.senses.initial_state(worlds)

    def observe(self, state: Sensed, now: TimeStep) -> Sensed:
        return self.senses.observe(state, now)

    def act(self, state: Sensed, rng: np.random.Generator) -> Actions:
        return self.to_env(self.favourites(state)[:, self._pursued])

    @torch.no_grad()
    def favourites(self, state: Sensed) -> Int[np.ndarray, "world intention"]:
        return self.network(state.percept.to(self.network.device)).argmax(-1).cpu().numpy()

    def to_env(self, chosen: Int[np.ndarray, " world"]) -> Actions:
        return self.senses.to_env(self._choices[chosen])


def _choices(senses: Senses) -> np.ndarray:
    if not senses.continuous:
        return np.arange(senses.actions)
    if senses.actions > _MOST_AXES:
        raise ValueError(
            f"sac-x takes at most {_MOST_AXES} continuous axes, not {senses.actions}; ppo takes any"
        )
    return np.array(list(product((-1.0, 0.0, 1.0), repeat=senses.actions)))
