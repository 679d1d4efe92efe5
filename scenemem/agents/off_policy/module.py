"""A Lightning module whose step plays once and learns once from replay, with a target network."""

import copy
from abc import abstractmethod
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch
from gymnasium.vector import VectorEnv
from jaxtyping import Float, Int
from torch import Tensor

from scenemem.agents.config import EPSILON
from scenemem.agents.module import AgentModule, LearnedPolicy, training_seed
from scenemem.agents.off_policy.config import OffPolicyConfig
from scenemem.agents.off_policy.mirror import Mirror
from scenemem.agents.off_policy.replay import Replay, Step
from scenemem.agents.off_policy.replay_files import ReplayFiles
from scenemem.agents.play import Play
from scenemem.agents.policy import Actions, TimeStep
from scenemem.agents.scores import RecentScores
from scenemem.agents.senses import Sensed
from scenemem.runs.fit import clip_finite_gradients, logs_this_step
from scenemem.runs.progress import progress

REPLAY = "replay"
"""The folder that holds an unfinished run's replay."""


class OffPolicyModule[Batch](AgentModule):
    """The policy's state is `Sensed`. Schedules follow the Trainer's `max_steps` or `max_time`."""

    busy_threads = 2

    def __init__(
        self,
        config: OffPolicyConfig,
        envs: VectorEnv,
        folder: Path | None,
        policy: LearnedPolicy,
        replay: Replay,
    ) -> None:
        super().__init__(envs, folder)
        self.config, self.policy, self.replay = config, policy, replay
        self.online = policy.network
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        assert policy.senses is not None
        self._senses = policy.senses
        mirrors = "mirror" in envs.metadata and not self._senses.continuous
        self._mirror = Mirror(**envs.metadata["mirror"]) if mirrors else None
        self._files = None if folder is None else ReplayFiles(replay, Path(folder) / REPLAY)
        self._loss = torch.zeros(())
        self._scores = RecentScores(envs.num_envs)
        self._playing: Future[TimeStep] | None = None
        self._preparing: Future[Batch | None] | None = None
        self._batch: Batch | None = None
        self._scalars: dict[str, Tensor | float] = {}

    @abstractmethod
    def _sample(self) -> Batch | None:
        """The next batch and its targets, without gradients. Any thread may call it."""

    @abstractmethod
    def _learn(self, batch: Batch) -> Tensor:
        """The loss."""

    @abstractmethod
    def _outcome(
        self, before: Sensed, after: Sensed, now: TimeStep
    ) -> tuple[Int[Tensor, " world"], Float[Tensor, "world ..."]]:
        """The choice and the reward that replay keeps of a step."""

    def _choose(self) -> Actions:
        return self.play.choose()

    def configure_optimizers(self) -> torch.optim.Optimizer:
        learned = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return torch.optim.Adam(learned, self.config.learning_rate, fused=True)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        played = checkpoint.get("played", checkpoint["global_step"])
        self.replay.oldest = self.replay.added = played
        if self._files is not None:
            self._files.load(played)

    def on_train_start(self) -> None:
        """Worlds are not saved: a continued run has its replay, and starts new episodes."""
        worlds, model = self.envs.num_envs, self._senses.model
        played = self.replay.added * worlds
        if model is not None:
            model.to(self.device)
        self.play = Play(self.envs, self.policy, training_seed(self.config.seed, played, worlds))
        self.replay.cut()
        self._helper = ThreadPoolExecutor(1)
        self._generator = torch.Generator().manual_seed(hash(self.config.seed << 40 | played))

    def on_train_batch_start(self, *args: Any) -> None:
        """While this thread learns, a helper steps the worlds and then prepares the next batch.

        The networks and replay change only once their readers are done, so runs repeat exactly.
        """
        self._progress = progress(self.trainer)
        explored = self._progress / self.config.exploration
        self.play.epsilon = max(EPSILON, 1 - (1 - EPSILON) * explored)
        self._before = self.play.state
        self._playing = self._helper.submit(self.play.step, self._choose())
        self._preparing = self._helper.submit(self._prepare)

    def training_step(self, _: int) -> Tensor | None:
        if self._batch is None:
            return None
        loss = self._learn(self._batch)
        self._loss = loss.detach()
        if logs_this_step(self):
            # Lightning plots against a value named "step", here the environments'.
            self.log_dict(self._scalars | {"step": float(self.replay.added * self.envs.num_envs)})
            self.log_dict(self._scores.means(), prog_bar=True)
        return loss

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        clip_finite_gradients(self, self._loss, max_norm=10.0)
        self._take_batch()
        for group in optimizer.param_groups:
            group["lr"] = self.config.learning_rate * min(1, 0.05 + 2 * (1 - self._progress))
        if self.global_step % self.config.target_every == 0:
            self.target.load_state_dict(self.online.state_dict())

    def on_train_batch_end(self, *args: Any) -> None:
        self._store()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # Callbacks save before this module's own end of the batch.
        self._store()
        checkpoint["played"] = self.replay.added
        if self._files is not None and progress(self.trainer) < 1:
            self._files.save()

    def on_train_end(self) -> None:
        self._helper.shutdown()
        # However short the run, its curves then reach its end.
        last = {
            name: float(value) for name, value in (self._scalars | self._scores.means()).items()
        }
        for logger in self.loggers:
            logger.log_metrics(last, self.replay.added * self.envs.num_envs)
        if self._files is not None and progress(self.trainer) == 1:
            self._files.remove()

    def _take_batch(self) -> None:
        """If the helper is still busy with the worlds, this thread takes over its next job."""
        if job := self._preparing:
            self._preparing = None
            self._batch = self._prepare() if job.cancel() else job.result()

    @torch.no_grad()
    def _prepare(self) -> Batch | None:
        if len(self.replay) <= self.config.horizon:
            return None
        with self.trainer.precision_plugin.forward_context():
            # In torch 2.9 threads share this cache, and these casts carry no gradient.
            torch.set_autocast_cache_enabled(False)
            return self._sample()

    def _store(self) -> None:
        """Put the step just played in replay, unless that is done."""
        if self._playing is None:
            return
        self._take_batch()
        now, self._playing = self._playing.result(), None
        action, reward = self._outcome(self._before, self.play.state, now)
        terminated, final = map(torch.as_tensor, (now.terminated, now.first))
        self.replay.add(Step(self._before.percept, action, reward, terminated, final))
        self._scalars["play/epsilon"] = self.play.epsilon
        self._scores.add(self.play)
