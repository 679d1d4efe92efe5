"""Double DQN with curiosity, as a Lightning module. A step plays once and learns once."""

import copy
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from jaxtyping import Float, Int
from lightning.pytorch import LightningModule
from torch import Tensor

from scenemem.agents.config import EPSILON, AgentConfig
from scenemem.agents.episodic import EpisodicCuriosity
from scenemem.agents.network import QNetwork
from scenemem.agents.replay import Replay, Transitions
from scenemem.agents.replay_files import ReplayFiles
from scenemem.agents.rollout import FIRST_TRAINING_SEED, Rollout, Setup, Step
from scenemem.agents.senses import NO_ACTION, State
from scenemem.runs.budget import Budget
from scenemem.runs.fit import clip_finite_gradients, logs_this_step
from scenemem.sim.body import Action

REPLAY = "replay"
"""The folder that holds an unfinished run's replay."""

_MIRRORED_ACTION = torch.tensor(
    [
        Action.FORWARD,
        Action.RIGHT,
        Action.LEFT,
        Action.FORWARD_RIGHT,
        Action.FORWARD_LEFT,
        NO_ACTION,
    ]
)


def double_dqn_target(
    reward: Float[Tensor, " batch"],
    discount: Float[Tensor, " batch"],
    online: Float[Tensor, "batch action"],
    target: Float[Tensor, "batch action"],
) -> Float[Tensor, " batch"]:
    """The online network picks the later action, and the target network values it."""
    return reward + discount * target.gather(1, online.argmax(1, keepdim=True))[:, 0]


def mirror_half(batch: Transitions) -> None:
    """Reflect the first half of the transitions left to right, in place: tasks are symmetric."""
    half = slice(len(batch.action) // 2)
    for state in (batch.state, batch.later):
        state.image[half], state.code[half] = state.image[half].flip(2), state.code[half].flip(2)
        state.last_action[half] = _MIRRORED_ACTION[state.last_action[half]]
        state.motion[half, -2:] *= -1
        state.goal[half, -1:] *= -1
    batch.action[half] = _MIRRORED_ACTION[batch.action[half]]


class Lesson(NamedTuple):
    """The values that the actions taken in some states should have."""

    state: State
    action: Int[Tensor, " batch"]
    wanted: Float[Tensor, " batch"]
    pairs: Transitions | None
    """Single steps, for episodic curiosity to learn from."""


class DqnLearner(LightningModule):
    """The scene model is in `setup`, and so in neither the optimiser nor the checkpoints."""

    def __init__(self, setup: Setup, config: AgentConfig, budget: Budget) -> None:
        super().__init__()
        self.setting, self.config, self.budget = setup, config, budget
        example = Rollout(setup, worlds=1, seed=0).state
        planes, episodic = example.image.shape[3], config.bonus == "episodic"
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed)
            self.online = QNetwork(example.code.shape[1:], example.goal.shape[1], planes)
            self.episodic = EpisodicCuriosity(config.worlds, planes) if episodic else None
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        self._loss = torch.zeros(())
        self._episodes: deque[dict[str, float]] = deque(maxlen=config.worlds)
        self._playing: Future[Step] | None = None
        self._lesson: Lesson | None = None
        self._scalars: dict[str, Tensor | float] = {}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        learned = [parameter for parameter in self.parameters() if parameter.requires_grad]
        return torch.optim.Adam(learned, self.config.learning_rate, fused=True)

    def train_dataloader(self) -> Iterator[int]:
        return count()

    def on_train_start(self) -> None:
        """Worlds are not saved: a continued run has its replay, and starts new episodes."""
        config, position = self.config, self.config.seed << 40 | self.budget.steps
        if self.setting.model is not None:
            self.setting.model.to(self.device)
        seed = FIRST_TRAINING_SEED + position * config.worlds
        self.rollout = Rollout(self.setting, config.worlds, seed)
        self.replay = Replay(config.replay, self.rollout.state, config.discount)
        self._files = ReplayFiles(self.replay, Path(self.trainer.default_root_dir) / REPLAY)
        self._files.load(self.budget.steps // config.worlds)
        self._helper = ThreadPoolExecutor(1)
        self._generator = torch.Generator().manual_seed(hash(position))

    def on_train_batch_start(self, *args: Any) -> None:
        """While this thread learns, a helper steps the worlds and then prepares the next lesson.

        The networks and replay change only once their readers are done, so runs repeat exactly.
        """
        epsilon = max(EPSILON, 1 - (1 - EPSILON) * self.budget.progress / self.config.exploration)
        actions = self.rollout.choose(self.online, epsilon)
        self._playing = self._helper.submit(self.rollout.step, actions)
        self._preparing = self._helper.submit(self._prepare)
        self._scalars["play/epsilon"] = epsilon

    def training_step(self, _: int) -> Tensor | None:
        return self._lesson and self._learn(self._lesson)

    def on_train_batch_end(self, *args: Any) -> None:
        self._store()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # Callbacks save before this module's own end of the batch.
        self._store()
        if self.budget.progress < 1:
            self._files.save()

    def on_train_end(self) -> None:
        self._helper.shutdown()
        if self.budget.progress == 1:
            self._files.remove()

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        clip_finite_gradients(self, self._loss, max_norm=10.0)
        # If the helper is still busy with the worlds, this thread takes over its next job.
        self._lesson = self._prepare() if self._preparing.cancel() else self._preparing.result()
        for group in optimizer.param_groups:
            group["lr"] = self.config.learning_rate * min(1, 0.05 + 2 * (1 - self.budget.progress))
        if self.global_step % self.config.target_every == 0:
            self.target.load_state_dict(self.online.state_dict())

    @torch.no_grad()
    def _prepare(self) -> Lesson | None:
        if len(self.replay) <= self.config.horizon:
            return None
        batch = self.replay.sample(self.config.batch, self.config.horizon, self._generator)
        if not len(batch.action):
            return None
        mirror_half(batch)
        state, action, reward, discount, later = batch.to(self.device)
        with self.trainer.precision_plugin.forward_context():
            # In torch 2.9 threads share this cache, and these casts carry no gradient.
            torch.set_autocast_cache_enabled(False)
            wanted = double_dqn_target(reward, discount, self.online(later), self.target(later))
        pairs = None
        if self.episodic is not None:
            pairs = self.replay.sample(1 + self.config.batch // 2, 1, self._generator)
        return Lesson(state, action, wanted, pairs)

    def _learn(self, lesson: Lesson) -> Tensor:
        values = self.online(lesson.state).gather(1, lesson.action[:, None])[:, 0]
        loss = F.huber_loss(values, lesson.wanted)
        self._scalars |= {"train/td_loss": loss.detach(), "train/q": values.detach().mean()}
        if self.episodic is not None and lesson.pairs is not None:
            loss = loss + self._embedding_loss(self.episodic, lesson.pairs)
        self._loss = loss.detach()
        if logs_this_step(self):
            self._log()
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
        step, self._playing = self._playing.result(), None
        curiosity = (self.config.curiosity * self._bonus(step)).clamp(0, self.config.curiosity_cap)
        self.replay.add(step._replace(reward=step.reward + curiosity))
        self._scalars["play/curiosity"] = curiosity.mean()
        for world in self.rollout.ended.nonzero()[0]:
            scores = self.rollout.worlds.scores() | {"return": self.rollout.returns}
            self._episodes.append({name: values[world] for name, values in scores.items()})

    def _bonus(self, step: Step) -> Float[Tensor, " world"]:
        if self.episodic is not None:
            return self.episodic.reward(self.rollout.state.image, step.final)
        return step.gain * (self.config.bonus == "entropy")

    def _log(self) -> None:
        # Lightning plots against a value named "step", here the environment's.
        self.log_dict(self._scalars | {"step": float(self.budget.steps)})
        self.log("steps_a_second", self.budget.steps / self.budget.seconds, prog_bar=True)
        for name in self._episodes[0] if self._episodes else ():
            self.log(f"play/{name}", fmean(each[name] for each in self._episodes), prog_bar=True)
