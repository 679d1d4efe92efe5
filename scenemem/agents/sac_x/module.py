"""SAC-X as a Lightning module: a scheduler picks who acts, and every intention learns from it."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from gymnasium import spaces
from gymnasium.vector import VectorEnv
from jaxtyping import Float, Int
from torch import Tensor

from scenemem.agents.module import make_senses, seeded
from scenemem.agents.off_policy.module import OffPolicyModule
from scenemem.agents.off_policy.replay import Replay, Step
from scenemem.agents.perception import sizes_of
from scenemem.agents.policy import Actions, TimeStep, with_random
from scenemem.agents.sac_x.auxiliaries import AUXILIARIES
from scenemem.agents.sac_x.config import SacXConfig
from scenemem.agents.sac_x.policy import SacXPolicy
from scenemem.agents.sac_x.returns import intention_returns
from scenemem.agents.sac_x.scheduler import Scheduler
from scenemem.agents.senses import Percept, Sensed
from scenemem.models.model import MemoryModel

_LOGGED_STEPS = 200


class Stretches(NamedTuple):
    steps: Step
    later_values: Float[Tensor, "stretch time intention choice"]
    """The target network's, for all of the steps but the first."""


class SacXModule(OffPolicyModule[Stretches]):
    """It takes the arguments of `DqnModule`. Its policy is the task's intention."""

    policy_class = SacXPolicy
    policy: SacXPolicy
    config: SacXConfig

    def __init__(
        self,
        config: SacXConfig,
        envs: VectorEnv,
        model: MemoryModel | None = None,
        folder: Path | None = None,
    ) -> None:
        config, names = replace(config, worlds=envs.num_envs), config.intentions
        senses, example = make_senses(config, envs, model, continuous=True)
        with seeded(config.seed):
            policy = SacXPolicy(senses, names, **sizes_of(example))
        replay = Replay(config.replay, example, config.discount, (len(names),))
        super().__init__(config, envs, folder, policy, replay)
        self.scheduler = Scheduler(len(names), config.period, config.scheduler == "learned")
        self._choices = spaces.Discrete(policy.choices)

    def on_train_start(self) -> None:
        super().on_train_start()
        names = self.policy.intentions
        self._rng = np.random.default_rng([self.config.seed, self.replay.added, 2])
        self._auxiliaries = [AUXILIARIES[name]() for name in names[1:]]
        self._acted, self._earned = np.zeros((2, len(names)))
        self.scheduler.begin(self.envs.num_envs, self._rng)

    def _choose(self) -> Actions:
        acting = self.scheduler.acting
        favourites = self.policy.favourites(self.play.state)[np.arange(len(acting)), acting]
        self._chosen = with_random(favourites, self.play.epsilon, self._choices, self._rng)
        return self.policy.to_env(self._chosen)

    def _outcome(
        self, before: Sensed, after: Sensed, now: TimeStep
    ) -> tuple[Int[Tensor, " world"], Float[Tensor, "world intention"]]:
        paid = (auxiliary(before, after, now.first) for auxiliary in self._auxiliaries)
        rewards = np.column_stack([now.reward, *paid]).astype(np.float32)
        self._note(self.scheduler.acting[~now.first], rewards[~now.first])
        self.scheduler.follow(now)
        # Values then lie near 1, as a task's do, and no head rules the trunk.
        rewards[:, 1:] *= 1 - self.config.auxiliary_discount
        return torch.from_numpy(self._chosen), torch.from_numpy(rewards)

    def _sample(self) -> Stretches:
        length = self.config.horizon
        steps = self.replay.stretches(-(-self.config.batch // length), length, self._generator)
        if self._mirror is not None:
            self._mirror.reflect(steps.action, steps.state)
        steps = steps.to(self.device)
        return Stretches(steps, self.target(Percept(*(part[:, 1:] for part in steps.state))))

    def _learn(self, batch: Stretches) -> Tensor:
        steps, later_values = batch
        values = self.online(steps.state)
        discounts = self.config.discount, self.config.auxiliary_discount
        wanted = intention_returns(steps, values.detach()[:, 1:], later_values, *discounts)
        taken = values[:, :-1].take_along_dim(steps.action[:, :-1, None, None], -1)[..., 0]
        errors = F.huber_loss(taken, wanted, reduction="none") * ~steps.final[:, :-1, None]
        losses, means = errors.mean((0, 1)), taken.detach().mean((0, 1))
        for name, loss, mean in zip(self.policy.intentions, losses.detach(), means, strict=True):
            self._scalars |= {f"td_loss/{name}": loss, f"q/{name}": mean}
        return losses.sum()

    def _note(
        self, acting: Int[np.ndarray, " world"], rewards: Float[np.ndarray, "world intention"]
    ) -> None:
        """Log each intention's share of recent steps, and its own mean reward in them."""
        kept, acts = 1 - 1 / _LOGGED_STEPS, np.eye(len(self._acted))[acting]
        self._acted = kept * self._acted + acts.sum(0)
        self._earned = kept * self._earned + (acts * rewards).sum(0)
        shares = self._acted / (self._acted.sum() or 1)
        means = self._earned / self._acted.clip(1e-30)
        for name, share, mean in zip(self.policy.intentions, shares, means, strict=True):
            self._scalars |= {f"schedule/{name}": float(share), f"reward/{name}": float(mean)}
