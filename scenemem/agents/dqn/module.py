"""Double DQN with curiosity, as a Lightning module. A step plays once and learns once."""

import copy
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from gymnasium.vector import VectorEnv
from jaxtyping import Float, Int
from torch import Tensor

from scenemem.agents.config import EPSILON
from scenemem.agents.curiosity import GainScale
from scenemem.agents.dqn.config import DqnConfig
from scenemem.agents.dqn.episodic import EpisodicCuriosity
from scenemem.agents.dqn.mirror import Mirror
from scenemem.agents.dqn.policy import DqnPolicy
from scenemem.agents.dqn.replay import Replay, Step, Transitions
from scenemem.agents.dqn.replay_files import ReplayFiles
from scenemem.agents.module import AgentModule, make_senses, seeded, training_seed
from scenemem.agents.perception import sizes_of
from scenemem.agents.play import Play
from scenemem.agents.policy import TimeStep
from scenemem.agents.scores import RecentScores
from scenemem.agents.senses import Percept
from scenemem.models.model import MemoryModel
from scenemem.runs.fit import clip_finite_gradients, logs_this_step
from scenemem.runs.progress import progress

REPLAY = "replay"
"""The folder that holds an unfinished run's replay."""


def double_dqn_target(
    reward: Float[Tensor, " batch"],
    discount: Float[Tensor, " batch"],
    online: Float[Tensor, "batch action"],
    target: Float[Tensor, "batch action"],
) -> Float[Tensor, " batch"]:
    """The online network picks the later action, and the target network values it."""
    return reward + discount * target.gather(1, online.argmax(1, keepdim=True))[:, 0]


class Targets(NamedTuple):
    """The values that the actions taken in some states should have."""

    state: Percept
    action: Int[Tensor, " batch"]
    wanted: Float[Tensor, " batch"]
    pairs: Transitions | None
    """Single steps, for episodic curiosity to learn from."""


class DqnModule(AgentModule):
    """Its schedules follow the Trainer's `max_steps` or `max_time`.

    Args:
        envs: Played with next-step autoreset; their number stands in for `config.worlds`.
        model: The frozen scene model, if `config` needs one.
        folder: Where the replay is saved with each checkpoint. Without it, a continued fit starts
            with an empty replay.
    """

    policy_class = DqnPolicy
    busy_threads = 2
    policy: DqnPolicy

    def __init__(
        self,
        config: DqnConfig,
        envs: VectorEnv,
        model: MemoryModel | None = None,
        folder: Path | None = None,
    ) -> None:
        super().__init__(envs, folder)
        config = replace(config, worlds=envs.num_envs)
        senses, example = make_senses(config, envs, model)
        with seeded(config.seed):
            self.policy = DqnPolicy(senses, **sizes_of(example))
            self.online, self.episodic = self.policy.network, None
            if config.bonus == "episodic":
                planes = example.image.shape[3]
                self.episodic = EpisodicCuriosity(envs.num_envs, senses.actions, planes)
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        self.config, self.replay = config, Replay(config.replay, example, config.discount)
        self._mirror = Mirror(**envs.metadata["mirror"]) if "mirror" in envs.metadata else None
        self._files = None if folder is None else ReplayFiles(self.replay, Path(folder) / REPLAY)
        self._gain_scale = GainScale()
        self._loss = torch.zeros(())
        self._scores = RecentScores(envs.num_envs)
        self._playing: Future[TimeStep] | None = None
        self._preparing: Future[Targets | None] | None = None
        self._targets: Targets | None = None
        self._scalars: dict[str, Tensor | float] = {}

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
        worlds, model = self.envs.num_envs, self.policy.senses.model
        played = self.replay.added * worlds
        if model is not None:
            model.to(self.device)
        self.play = Play(self.envs, self.policy, training_seed(self.config.seed, played, worlds))
        self.replay.cut()
        self._helper = ThreadPoolExecutor(1)
        self._generator = torch.Generator().manual_seed(hash(self.config.seed << 40 | played))

    def on_train_batch_start(self, *args: Any) -> None:
        """While this thread learns, a helper steps the worlds and then prepares the next targets.

        The networks and replay change only once their readers are done, so runs repeat exactly.
        """
        self._progress = progress(self.trainer)
        explored = self._progress / self.config.exploration
        self.play.epsilon = max(EPSILON, 1 - (1 - EPSILON) * explored)
        self._before = self.play.state.percept
        self._playing = self._helper.submit(self.play.step, self.play.choose())
        self._preparing = self._helper.submit(self._prepare)

    def training_step(self, _: int) -> Tensor | None:
        return self._targets and self._learn(self._targets)

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        clip_finite_gradients(self, self._loss, max_norm=10.0)
        self._take_targets()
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

    def _take_targets(self) -> None:
        """If the helper is still busy with the worlds, this thread takes over its next job."""
        if job := self._preparing:
            self._preparing = None
            self._targets = self._prepare() if job.cancel() else job.result()

    @torch.no_grad()
    def _prepare(self) -> Targets | None:
        if len(self.replay) <= self.config.horizon:
            return None
        batch = self.replay.sample(self.config.batch, self.config.horizon, self._generator)
        if not len(batch.action):
            return None
        if self._mirror is not None:
            self._mirror(batch)
        state, action, reward, discount, later = batch.to(self.device)
        with self.trainer.precision_plugin.forward_context():
            # In torch 2.9 threads share this cache, and these casts carry no gradient.
            torch.set_autocast_cache_enabled(False)
            wanted = double_dqn_target(reward, discount, self.online(later), self.target(later))
        pairs = None
        if self.episodic is not None:
            pairs = self.replay.sample(1 + self.config.batch // 2, 1, self._generator)
        return Targets(state, action, wanted, pairs)

    def _learn(self, targets: Targets) -> Tensor:
        values = self.online(targets.state).gather(1, targets.action[:, None])[:, 0]
        loss = F.huber_loss(values, targets.wanted)
        self._scalars |= {"train/td_loss": loss.detach(), "train/q": values.detach().mean()}
        if self.episodic is not None and targets.pairs is not None:
            loss = loss + self._embedding_loss(self.episodic, targets.pairs)
        self._loss = loss.detach()
        if logs_this_step(self):
            # Lightning plots against a value named "step", here the environments'.
            self.log_dict(self._scalars | {"step": float(self.replay.added * self.envs.num_envs)})
            self.log_dict(self._scores.means(), prog_bar=True)
        return loss

    def _embedding_loss(self, episodic: EpisodicCuriosity, pairs: Transitions) -> Tensor:
        before, action, _, _, after = pairs.to(self.device)
        logits = episodic(before.image, after.image)
        self._scalars["train/action_accuracy"] = (logits.argmax(1) == action).float().mean()
        return F.cross_entropy(logits, action, reduction="sum") / max(len(action), 1)

    def _store(self) -> None:
        """Put the step just played in replay, unless that is done."""
        if self._playing is None:
            return
        self._take_targets()
        now, self._playing = self._playing.result(), None
        action = torch.from_numpy(now.last_action - self.policy.senses.first_action)
        reward, terminated, final = map(torch.as_tensor, (now.reward, now.terminated, now.first))
        curiosity = (self.config.curiosity * self._bonus(final)).clamp(0, self.config.curiosity_cap)
        self.replay.add(Step(self._before, action, reward.float() + curiosity, terminated, final))
        self._scalars |= {"play/curiosity": curiosity.mean(), "play/epsilon": self.play.epsilon}
        self._scores.add(self.play)

    def _bonus(self, first: Tensor) -> Float[Tensor, " world"]:
        if self.episodic is not None:
            return self.episodic.reward(self.play.state.percept.image, first)
        gain = torch.from_numpy(self.play.state.gain) * (self.config.bonus == "entropy")
        return self._gain_scale(gain, first)
