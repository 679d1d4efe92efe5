"""The Lightning module under every agent that plays from a map."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from torch import Tensor

from scenemem.agents.config import EPSILON
from scenemem.agents.maps.config import LOOKAHEAD, MapConfig
from scenemem.agents.maps.policy import MapNetwork, MapPolicy, body_of
from scenemem.agents.maps.replay import HindsightReplay, Sequences
from scenemem.agents.module import AgentModule, seeded, training_seed
from scenemem.agents.play import Play
from scenemem.agents.scores import RecentScores
from scenemem.runs.fit import clip_finite_gradients, logs_this_step
from scenemem.runs.progress import progress

_RECENT_EPISODES = 200


class MapModule[Config: MapConfig, Network: MapNetwork](AgentModule):
    """A step plays once in every world, and learns once. Its schedules follow the Trainer's
    `max_steps` or `max_time`.

    Replay fills in seconds, so it is not saved: a continued run starts with new episodes.
    """

    policy_class: ClassVar[Callable[..., MapPolicy[Any]]]
    size_names: ClassVar[tuple[str, ...]] = "width", "propagate"
    """The settings that the policy is made from."""
    policy: MapPolicy[Network]

    def __init__(
        self, config: Config, envs: VectorEnv, model: None = None, folder: Path | None = None
    ) -> None:
        super().__init__(envs, folder)
        self.config, body = replace(config, worlds=envs.num_envs), body_of(envs)
        sizes = {name: getattr(config, name) for name in self.size_names}
        with seeded(config.seed):
            self.policy = type(self).policy_class(None, body=body._asdict(), **sizes)
        self.online = self.policy.network
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        self._scores = RecentScores(_RECENT_EPISODES)
        self._losses: dict[str, Tensor] = {}
        self._loss = torch.zeros(())

    @abstractmethod
    def losses(self, batch: Sequences) -> dict[str, Tensor]:
        """The terms of the loss, by name."""

    def configure_optimizers(self) -> torch.optim.Optimizer:
        rate = self.config.learning_rate
        return torch.optim.Adam(self.online.parameters(), rate, betas=(0.9, 0.99), fused=True)

    def on_train_start(self) -> None:
        worlds = self.envs.num_envs
        seed = training_seed(self.config.seed, self.global_step * worlds, worlds)
        self.play = Play(self.envs, self.policy, seed)
        self._rng = np.random.default_rng([seed, 2])
        shape = self.play.state.walls.shape[1:]
        self.replay = HindsightReplay(self.config.replay, worlds, shape, self.online.body)
        self._store()
        for _ in range(LOOKAHEAD):
            self._play()

    def training_step(self, _: int) -> Tensor | None:
        self._play()
        config = self.config
        batch = self.replay.sample(config.batch, config.horizon, config.relabel, self._rng)
        if not batch.taken.any():
            return None
        self._losses = self.losses(batch)
        loss = torch.stack(list(self._losses.values())).sum()
        self._loss = loss.detach()
        if logs_this_step(self):
            # Lightning plots against a value named "step", here the environments'.
            self.log_dict(self._scalars() | {"step": float(self._played())})
            self.log_dict(self._scores.means(), prog_bar=True)
        return loss

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        clip_finite_gradients(self, self._loss, max_norm=100.0)
        for group in optimizer.param_groups:
            group["lr"] = self.config.learning_rate * min(1, 0.05 + 2 * (1 - self._progress))
        if self.global_step % self.config.target_every == 0:
            self.target.load_state_dict(self.online.state_dict())

    def on_train_end(self) -> None:
        # However short the run, its curves then reach its end.
        for logger in self.loggers:
            logger.log_metrics(self._scalars() | self._scores.means(), self._played())

    def _play(self) -> None:
        self._progress = progress(self.trainer)
        explored = self._progress / self.config.exploration
        self.play.epsilon = max(EPSILON, 1 - (1 - EPSILON) * explored)
        self.play.step()
        self._store()
        self._scores.add(self.play)

    def _store(self) -> None:
        self.replay.add(self.play.state, self.play.now.last_action, self.play.now.first)

    def _played(self) -> int:
        return self.global_step * self.envs.num_envs

    def _scalars(self) -> dict[str, float]:
        losses = {f"train/{name}": loss.item() for name, loss in self._losses.items()}
        return losses | {"play/epsilon": self.play.epsilon}
