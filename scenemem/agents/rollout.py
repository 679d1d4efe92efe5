"""An agent's play in a batch of mazes, for training and for scoring alike."""

from typing import NamedTuple

import gymnasium
import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from scenemem.agents.network import QNetwork
from scenemem.agents.senses import Senses, State
from scenemem.models.base import SceneModel
from scenemem.sim.body import Action

TASK = "scenemem/Collect-v0"


class Step(NamedTuple):
    """What happened in each world."""

    state: State
    action: Int[Tensor, " world"]
    reward: Float[Tensor, " world"]
    gain: Float[Tensor, " world"]
    """The fall in entropy from the frame that the action led to."""
    terminated: Bool[Tensor, " world"]
    final: Bool[Tensor, " world"]
    """`state` ends an episode: the action was ignored, and the world was reset."""


class Rollout:
    def __init__(self, model: SceneModel, worlds: int, seed: int, **task: int) -> None:
        self.envs = gymnasium.make_vec(TASK, worlds, **task)  # type: ignore[arg-type]
        self.senses = Senses(model, worlds)
        self.ended = np.zeros(worlds, bool)
        self.returns = np.zeros(worlds)
        """Rewards so far in each world's episode; whole where `ended`."""
        self.observation, _ = self.envs.reset(seed=seed)
        self.state, _ = self.senses.observe(self.observation, ~self.ended, np.zeros(worlds, int))
        self._rng = np.random.default_rng([seed, 1])

    def choose(self, network: QNetwork, epsilon: float) -> Int[np.ndarray, " world"]:
        with torch.no_grad():
            best = network(self.state.to(network.device)).argmax(1).cpu().numpy()
        explore = self._rng.random(len(best)) < epsilon
        return np.where(explore, self._rng.integers(len(Action), size=len(best)), best)

    def step(self, actions: Int[np.ndarray, " world"]) -> Step:
        state, final = self.state, self.ended
        self.observation, reward, terminated, truncated, _ = self.envs.step(actions)
        self.state, gain = self.senses.observe(self.observation, final, actions)
        self.ended = terminated | truncated
        self.returns = np.where(final, 0, self.returns + reward)
        return Step(
            state,
            torch.from_numpy(actions),
            torch.from_numpy(reward).float(),
            gain,
            torch.from_numpy(terminated),
            torch.from_numpy(final),
        )
