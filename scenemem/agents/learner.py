"""Double DQN with entropy curiosity, as a Lightning module. A step plays once and learns once."""

import copy
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from statistics import fmean
from typing import Any

import torch
import torch.nn.functional as F
from jaxtyping import Float
from lightning.pytorch import LightningModule
from torch import Tensor

from scenemem.agents.config import EPSILON, AgentConfig
from scenemem.agents.network import QNetwork
from scenemem.agents.replay import Replay, Transitions
from scenemem.agents.rollout import Rollout
from scenemem.agents.senses import NO_ACTION
from scenemem.models.base import SceneModel
from scenemem.runs.budget import Budget
from scenemem.runs.fit import clip_finite_gradients, logs_this_step
from scenemem.sim.body import Action

FIRST_TRAINING_SEED = 2**80
"""Scoring takes seeds below this, so it never meets a training maze."""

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
    """Reflect every other transition left to right, in place: the task is symmetric."""
    for state in (batch.state, batch.later):
        state.image[::2], state.code[::2] = state.image[::2].flip(2), state.code[::2].flip(2)
        state.last_action[::2] = _MIRRORED_ACTION[state.last_action[::2]]
    batch.action[::2] = _MIRRORED_ACTION[batch.action[::2]]


class DqnLearner(LightningModule):
    def __init__(self, model: SceneModel, config: AgentConfig, budget: Budget) -> None:
        super().__init__()
        self.config, self.budget = config, budget
        # In a tuple it is no submodule: it stays out of the optimiser and the checkpoints.
        self._frozen = (model,)
        code = model.new_memory().read(torch.zeros(3))
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(config.seed)
            self.online = QNetwork(tuple(code.shape))  # type: ignore[arg-type]
        self.target = copy.deepcopy(self.online).requires_grad_(False)
        self._loss = torch.zeros(())
        self._returns: deque[float] = deque(maxlen=config.worlds)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.online.parameters(), self.config.learning_rate, fused=True)

    def train_dataloader(self) -> Iterator[int]:
        return count()

    def on_train_start(self) -> None:
        """Replay and worlds are not in checkpoints; a continued run starts new episodes."""
        config, position = self.config, self.config.seed << 40 | self.budget.steps
        seed = FIRST_TRAINING_SEED + position * config.worlds
        self.rollout = Rollout(self._frozen[0].to(self.device), config.worlds, seed)
        self.replay = Replay(config.replay, self.rollout.state, config.horizon, config.discount)
        self._player = ThreadPoolExecutor(1)
        self._generator = torch.Generator().manual_seed(hash(position))

    def on_train_batch_start(self, *args: Any) -> None:
        """The worlds and their memories step in a second thread while this one learns.

        That thread touches neither the networks nor replay, so runs still repeat exactly.
        """
        self._epsilon = max(
            EPSILON, 1 - (1 - EPSILON) * self.budget.progress / self.config.exploration
        )
        actions = self.rollout.choose(self.online, self._epsilon)
        self._playing = self._player.submit(self.rollout.step, actions)

    def on_train_batch_end(self, *args: Any) -> None:
        step = self._playing.result()
        curiosity = (self.config.curiosity * step.gain).clamp(0, self.config.curiosity_cap)
        self.replay.add(step._replace(reward=step.reward + curiosity))
        self._returns.extend(self.rollout.returns[self.rollout.ended])
        self._curiosity = curiosity.mean()

    def on_train_end(self) -> None:
        self._player.shutdown()

    def training_step(self, _: int) -> Tensor | None:
        if not self.replay.ready:
            return None
        batch = self.replay.sample(self.config.batch, self._generator)
        if not len(batch.action):
            return None
        mirror_half(batch)
        state, later = batch.state.to(self.device), batch.later.to(self.device)
        action, reward, discount = (
            part.to(self.device) for part in (batch.action, batch.reward, batch.discount)
        )
        with torch.no_grad():
            wanted = double_dqn_target(reward, discount, self.online(later), self.target(later))
        values = self.online(state).gather(1, action[:, None])[:, 0]
        loss = F.huber_loss(values, wanted)
        self._loss = loss.detach()
        if logs_this_step(self):
            self._log(loss, values)
        return loss

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        clip_finite_gradients(self, self._loss, max_norm=10.0)
        for group in optimizer.param_groups:
            group["lr"] = self.config.learning_rate * min(1, 0.05 + 2 * (1 - self.budget.progress))
        if self.global_step % self.config.target_every == 0:
            self.target.load_state_dict(self.online.state_dict())

    def _log(self, loss: Tensor, values: Tensor) -> None:
        # Lightning plots against a value named "step", here the environment's.
        scalars: dict[str, Tensor | float] = {
            "step": float(self.budget.steps),
            "train/td_loss": loss,
            "train/q": values.mean(),
        }
        self.log_dict(scalars | {"play/epsilon": self._epsilon, "play/curiosity": self._curiosity})
        self.log("steps_a_second", self.budget.steps / self.budget.seconds, prog_bar=True)
        if self._returns:
            self.log("play/return", fmean(self._returns), prog_bar=True)
