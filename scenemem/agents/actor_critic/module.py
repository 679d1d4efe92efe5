"""PPO and A2C as a Lightning module. A batch plays a rollout, and then learns from it."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from jaxtyping import Bool, Float
from torch import Tensor

from scenemem.agents.actor_critic import returns
from scenemem.agents.actor_critic.config import ActorCriticConfig
from scenemem.agents.actor_critic.policy import ActorCriticPolicy
from scenemem.agents.actor_critic.rollout import Minibatch, Rollout, Targets
from scenemem.agents.curiosity import GainScale
from scenemem.agents.module import AgentModule, make_senses, seeded, training_seed
from scenemem.agents.perception import sizes_of
from scenemem.agents.play import Play
from scenemem.agents.scores import RecentScores
from scenemem.models.model import MemoryModel
from scenemem.runs.fit import clip_finite_gradients
from scenemem.runs.progress import progress

VALUE_WEIGHT, MAX_NORM = 0.5, 0.5
_STEPS_A_LOG = 2048


def clipped_objective(ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    return torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage)


def rate_share(done: float) -> float:
    """Of the learning rate, once a share of the run is `done`."""
    return min(1, 0.05 + 2 * (1 - done))


class Outcome(NamedTuple):
    """Of one step in each world."""

    actor: Float[Tensor, "world action"]
    value: Float[Tensor, " world"]
    chosen: Tensor
    reward: Float[Tensor, " world"]
    curiosity: Float[Tensor, " world"]
    terminated: Bool[Tensor, " world"]
    ignored: Bool[Tensor, " world"]


class ActorCriticModule(AgentModule):
    """The Trainer's `max_steps` counts updates; the learning rate follows that or `max_time`.

    Under DDP each process brings an equal share of the worlds. Seeds, noise and statistics are
    those of one process that has them all.

    Args:
        envs: Played with next-step autoreset; their number stands in for `config.worlds`.
        model: The frozen scene model, if `config` needs one.
    """

    policy_class = ActorCriticPolicy
    policy: ActorCriticPolicy
    played: Tensor
    squares: Tensor

    def __init__(
        self,
        config: ActorCriticConfig,
        envs: VectorEnv,
        model: MemoryModel | None = None,
        folder: Path | None = None,
    ) -> None:
        super().__init__(envs, folder)
        self.config, self.automatic_optimization = config, False
        self.log_every = max(1, _STEPS_A_LOG // config.steps_per_batch)
        senses, example = make_senses(config, envs, model, continuous=True)
        with seeded(config.seed):
            self.policy = ActorCriticPolicy(senses, **self.core_settings(), **sizes_of(example))
        self.network = self.policy.network
        self.register_buffer("played", torch.tensor(0))
        self.register_buffer("squares", torch.tensor(0.0, dtype=torch.float64))
        self._gain_scale, self._scores = GainScale(), RecentScores(envs.num_envs)
        self._scalars: dict[str, Tensor] = {}

    def core_settings(self) -> dict[str, Any]:
        return {"core": self.config.core}

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters(), self.config.learning_rate, eps=1e-5, fused=True)

    def on_train_start(self) -> None:
        """Worlds are not saved: a continued run starts new episodes."""
        ours, model = self.envs.num_envs, self.policy.senses.model
        if model is not None:
            model.to(self.device)
        self._worlds = ours * self.trainer.world_size
        self._ours = slice(ours * self.global_rank, ours * (self.global_rank + 1))
        seed = training_seed(self.config.seed, int(self.played), self._worlds)
        self.play = Play(self.envs, self.policy, seed + self._ours.start)
        self.rng = np.random.default_rng([seed, 2])
        self._sums = torch.zeros(ours, device=self.device)

    def on_train_batch_start(self, *args: Any) -> None:
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.config.learning_rate * rate_share(progress(self.trainer))
        self.rollout = self._play()

    def training_step(self, _: int) -> None:
        optimizer: Any = self.optimizers()
        in_order = np.arange(self.config.minibatches)[:, None].repeat(self._worlds, 1)
        for _ in range(self.config.epochs):
            shuffled = torch.from_numpy(self.rng.permuted(in_order, axis=0)[:, self._ours])
            for sequences in shuffled.to(self.device):
                torch.clear_autocast_cache()  # It holds the weights of the last update.
                self._loss = self.loss(self.rollout.minibatch(sequences))
                optimizer.zero_grad()
                self.manual_backward(self._loss)
                optimizer.step()
        # Lightning plots against a value named "step", here the environments'.
        self.log_dict(self._scalars | {"step": float(self.played)})
        self.log_dict(self._scores.means(), prog_bar=True)

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        clip_finite_gradients(self, self._loss.detach(), MAX_NORM)

    def loss(self, batch: Minibatch) -> Tensor:
        actor, value, _ = self.network(batch.inputs, batch.state, self.config.sequence)
        wanted, distribution = batch.targets, self.network.distribution
        change = distribution.log_probability(actor, wanted.chosen) - wanted.log_probability
        terms = [
            clipped_objective(change.exp(), wanted.advantage, self.config.clip),
            (value - wanted.value).square(),
            distribution.entropy(actor),
            (change.expm1() - change).detach(),
        ]
        # Over all rows, not only those that count, so that every process divides alike.
        objective, error, entropy, divergence = (torch.stack(terms) * wanted.counts).mean(1)
        self.note(value_loss=error, entropy=entropy, kl=divergence)
        return VALUE_WEIGHT * error - objective - self.config.entropy * entropy

    def note(self, **scalars: Tensor) -> None:
        self._scalars |= {f"train/{name}": value.detach() for name, value in scalars.items()}

    def step(self, noise: Float[np.ndarray, "world action"]) -> Outcome:
        """Act once in every world."""
        state = self.play.state
        chosen = self.policy.choose(state, noise)
        now = self.play.step(self.policy.senses.to_env(chosen.cpu().numpy()))
        self._scores.add(self.play)
        after, curiosity = self.play.state, torch.zeros(len(chosen))
        if self.config.bonus == "entropy":
            bonus = self._gain_scale(torch.from_numpy(after.sensed.gain), torch.tensor(now.first))
            curiosity = (self.config.curiosity * bonus).clamp(0, self.config.curiosity_cap)
        outcome = after.inputs.reward, curiosity, torch.tensor(now.terminated), after.inputs.first
        return Outcome(state.outputs.actor, state.outputs.value, chosen, *outcome)

    @torch.no_grad()
    def _play(self) -> Rollout:
        shape = self.config.minibatches, self.config.sequence, self._worlds
        noise = self.network.distribution.noise(self.rng, (*shape, self.policy.senses.actions))
        self.play.state = self.policy.think(self.play.state)
        inputs, states, outcomes = [], [], []
        for sequence in noise[:, :, self._ours]:
            states.append(self.play.state.before)
            for each in sequence:
                inputs.append(self.play.state.inputs)
                outcomes.append(self.step(each))
        self.played += len(inputs) * self._worlds
        stacked = (torch.stack(parts).to(self.device) for parts in zip(*outcomes, strict=True))
        return Rollout(inputs, states, self._targets(Outcome(*stacked)))

    def _targets(self, played: Outcome) -> Targets:
        """The critic works in units of a typical return, so the size of rewards does not matter."""
        config, rewards, counts = self.config, played.reward + played.curiosity, ~played.ignored
        sums = returns.sums_so_far(rewards, played.ignored, self._sums, config.discount)
        self._sums = sums[-1]
        self.squares += self._total(sums.double().square().sum())
        unit = (self.squares / self.played).sqrt().clamp(min=1e-12).float()

        values = torch.cat([played.value, self.play.state.outputs.value[None]])
        advantage = returns.advantages(
            rewards / unit, values, played.terminated, played.ignored, config.discount, config.trace
        )
        moments = torch.stack([counts, advantage, advantage.square()]).sum((1, 2))
        count, total, squares = self._total(moments)
        mean, mean_square = total / count.clamp(min=1), squares / count.clamp(min=1)
        standard = (advantage - mean) / ((mean_square - mean.square()).clamp(min=0).sqrt() + 1e-6)

        self._scalars["play/curiosity"] = played.curiosity.mean()
        self.note(value=unit * played.value.mean())
        log_probability = self.network.distribution.log_probability(played.actor, played.chosen)
        parts = played.chosen, log_probability, standard, played.value + advantage, counts
        return Targets._make(part.flatten(0, 1) for part in parts)

    def _total(self, ours: Tensor) -> Tensor:
        return self.trainer.strategy.reduce(ours, reduce_op="sum")
