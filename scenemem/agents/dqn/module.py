"""Double DQN with curiosity, as a Lightning module. A step plays once and learns once."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
import torch.nn.functional as F
from gymnasium.vector import VectorEnv
from jaxtyping import Float, Int
from torch import Tensor

from scenemem.agents.curiosity import GainScale
from scenemem.agents.dqn.config import DqnConfig
from scenemem.agents.dqn.episodic import EpisodicCuriosity
from scenemem.agents.dqn.policy import DqnPolicy
from scenemem.agents.module import make_senses, seeded
from scenemem.agents.off_policy.module import OffPolicyModule
from scenemem.agents.off_policy.replay import Replay, Transitions
from scenemem.agents.perception import sizes_of
from scenemem.agents.policy import TimeStep
from scenemem.agents.senses import Percept, Sensed
from scenemem.models.model import MemoryModel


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


class DqnModule(OffPolicyModule[Targets]):
    """Its schedules follow the Trainer's `max_steps` or `max_time`.

    Args:
        envs: Played with next-step autoreset; their number stands in for `config.worlds`.
        model: The frozen scene model, if `config` needs one.
        folder: Where the replay is saved with each checkpoint. Without it, a continued fit starts
            with an empty replay.
    """

    policy_class = DqnPolicy
    policy: DqnPolicy

    def __init__(
        self,
        config: DqnConfig,
        envs: VectorEnv,
        model: MemoryModel | None = None,
        folder: Path | None = None,
    ) -> None:
        config = replace(config, worlds=envs.num_envs)
        senses, example = make_senses(config, envs, model)
        with seeded(config.seed):
            policy, episodic = DqnPolicy(senses, **sizes_of(example)), None
            if config.bonus == "episodic":
                episodic = EpisodicCuriosity(envs.num_envs, senses.actions, example.image.shape[3])
        replay = Replay(config.replay, example, config.discount)
        super().__init__(config, envs, folder, policy, replay)
        self.episodic, self._gain_scale = episodic, GainScale()

    def _sample(self) -> Targets | None:
        batch = self.replay.sample(self.config.batch, self.config.horizon, self._generator)
        if not len(batch.action):
            return None
        if self._mirror is not None:
            self._mirror(batch)
        state, action, reward, discount, later = batch.to(self.device)
        wanted = double_dqn_target(reward, discount, self.online(later), self.target(later))
        pairs = None
        if self.episodic is not None:
            pairs = self.replay.sample(1 + self.config.batch // 2, 1, self._generator)
        return Targets(state, action, wanted, pairs)

    def _learn(self, batch: Targets) -> Tensor:
        values = self.online(batch.state).gather(1, batch.action[:, None])[:, 0]
        loss = F.huber_loss(values, batch.wanted)
        self._scalars |= {"train/td_loss": loss.detach(), "train/q": values.detach().mean()}
        if self.episodic is not None and batch.pairs is not None:
            loss = loss + self._embedding_loss(self.episodic, batch.pairs)
        return loss

    def _embedding_loss(self, episodic: EpisodicCuriosity, pairs: Transitions) -> Tensor:
        before, action, _, _, after = pairs.to(self.device)
        logits = episodic(before.image, after.image)
        self._scalars["train/action_accuracy"] = (logits.argmax(1) == action).float().mean()
        return F.cross_entropy(logits, action, reduction="sum") / max(len(action), 1)

    def _outcome(
        self, before: Sensed, after: Sensed, now: TimeStep
    ) -> tuple[Int[Tensor, " world"], Float[Tensor, " world"]]:
        bonus = self._bonus(after, torch.as_tensor(now.first))
        curiosity = (self.config.curiosity * bonus).clamp(0, self.config.curiosity_cap)
        self._scalars["play/curiosity"] = curiosity.mean()
        action = torch.from_numpy(self.policy.senses.from_env(now.last_action))
        return action, torch.as_tensor(now.reward).float() + curiosity

    def _bonus(self, state: Sensed, first: Tensor) -> Float[Tensor, " world"]:
        if self.episodic is not None:
            return self.episodic.reward(state.percept.image, first)
        gain = torch.from_numpy(state.gain) * (self.config.bonus == "entropy")
        return self._gain_scale(gain, first)
