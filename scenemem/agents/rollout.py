"""Play in a batch of mazes, for training and for scoring alike."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import torch
from gymnasium.wrappers.vector import TransformObservation
from jaxtyping import Bool, Float, Int
from torch import Tensor

from scenemem.agents.network import QNetwork
from scenemem.agents.senses import Odometer, State, sense
from scenemem.integrations.wrappers import GAIN, VectorSceneMemoryWrapper
from scenemem.models.base import SceneModel
from scenemem.sim.body import Action
from scenemem.sim.tasks import IDS, Task
from scenemem.sim.worlds import Observation, Worlds

FIRST_TRAINING_SEED = 2**80
"""Scoring takes seeds below this, so it never meets a training maze."""


@dataclass(frozen=True)
class Setup:
    """The task, and the memory that is written while it is played."""

    task: Task = "collect"
    model: SceneModel | None = None
    reads: bool = True
    fade: float = 0.0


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
    """`pose_noise` is the deviation of independent errors in each step's x, y and yaw.
    `options` go to the task."""

    def __init__(
        self, setup: Setup, worlds: int, seed: int, pose_noise: float = 0.0, **options: Any
    ) -> None:
        self._rng, self._noise = np.random.default_rng([seed, 1]), pose_noise
        self.envs = gymnasium.make_vec(IDS[setup.task], worlds, **options)
        self.worlds: Worlds = self.envs.worlds  # type: ignore[attr-defined]
        if pose_noise:
            self.envs = TransformObservation(self.envs, self._misplace)
        if setup.model is not None:
            key = "memory" if setup.reads else None
            self.envs = VectorSceneMemoryWrapper(self.envs, setup.model, key=key, fade=setup.fade)
            self.memory = self.envs.memory
        self.ended = np.zeros(worlds, bool)
        self.returns = np.zeros(worlds)
        """Rewards so far in each world's episode; whole where `ended`."""
        self.observation, _ = self.envs.reset(seed=seed)
        self._odometer = Odometer(worlds)
        self.state = sense(self.observation, self._odometer, np.zeros(worlds, int), ~self.ended)

    def choose(self, network: QNetwork, epsilon: float) -> Int[np.ndarray, " world"]:
        with torch.no_grad():
            best = network(self.state.to(network.device)).argmax(1).cpu().numpy()
        return self.explore(best, epsilon)

    def explore(self, best: Int[np.ndarray, " world"], epsilon: float) -> Int[np.ndarray, " world"]:
        at_random = self._rng.random(len(best)) < epsilon
        return np.where(at_random, self._rng.integers(len(Action), size=len(best)), best)

    def step(self, actions: Int[np.ndarray, " world"]) -> Step:
        state, final = self.state, self.ended
        self.observation, reward, terminated, truncated, info = self.envs.step(actions)
        self.state = sense(self.observation, self._odometer, actions, final)
        self.ended = terminated | truncated
        self.returns = np.where(final, 0, self.returns + reward)
        return Step(
            state,
            torch.from_numpy(actions),
            torch.from_numpy(reward).float(),
            torch.from_numpy(info.get(GAIN, np.zeros(len(final)))).float(),
            torch.from_numpy(terminated),
            torch.from_numpy(final),
        )

    def _misplace(self, observation: Observation) -> Observation:
        errors = self._noise * self._rng.standard_normal(observation["pose"].shape, np.float32)
        return observation | {"pose": observation["pose"] + errors}
