"""ForeSIM: an actor-critic that also learns to foresee the sub-goals of its own successes."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from jaxtyping import Float
from torch import Tensor

from scenemem.agents.actor_critic.config import ForesimConfig
from scenemem.agents.actor_critic.cores.foresight import Foresight, Search
from scenemem.agents.actor_critic.module import ActorCriticModule, Outcome
from scenemem.agents.actor_critic.rollout import Minibatch
from scenemem.models.model import MemoryModel

_SUCCESSES = 256  # Few, because a state's meaning drifts as the network learns.


class ForesimModule(ActorCriticModule):
    """Each update also fits the generator to the latest successes, which checkpoints hold."""

    config: ForesimConfig

    def __init__(
        self,
        config: ForesimConfig,
        envs: VectorEnv,
        model: MemoryModel | None = None,
        folder: Path | None = None,
    ) -> None:
        super().__init__(config, envs, model, folder)
        search = Search(*self.network.core.initial_state(0))
        self.successes = torch.cat([search.start, search.hidden], 1)
        """Each row is where a search started, and then its sub-goal."""

    def core_settings(self) -> dict[str, Any]:
        return {"core": "foresight", "core_options": {"success": self.config.success}}

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["successes"] = self.successes

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.successes = checkpoint["successes"]

    def step(self, noise: Float[np.ndarray, "world action"]) -> Outcome:
        outcome = super().step(noise)
        if (succeeded := outcome.reward >= self.config.success).any():
            search = Search(*self.play.state.before)
            new = torch.cat([search.start, search.subgoal()], 1)[succeeded]
            self.successes = torch.cat([self.successes.to(new), new])[-_SUCCESSES:]
        return outcome

    def loss(self, batch: Minibatch) -> Tensor:
        starts, subgoals = self.successes.to(self.device).tensor_split([-Foresight.width], 1)
        generator = self.network.core.get_submodule("generator")
        # With no success yet it is 0, but still gives DDP the gradients that it waits for.
        error = (generator(starts) - subgoals).square().sum() / max(subgoals.numel(), 1)
        self.note(foresight_loss=error)
        return super().loss(batch) + error
