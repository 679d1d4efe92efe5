"""Play by an actor-critic, which draws its actions."""

from typing import Any, NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from scenemem.agents.actor_critic.cores.core import CoreState
from scenemem.agents.actor_critic.network import ActorCritic, Inputs, Outputs
from scenemem.agents.policy import Actions, TimeStep
from scenemem.agents.senses import Sensed, Senses
from scenemem.remember import Memory


class Thought(NamedTuple):
    """`outputs` are what the network makes of `inputs`, with its core in the state `before`."""

    sensed: Sensed
    origin: Float[np.ndarray, "world 2"]
    inputs: Inputs
    before: CoreState
    outputs: Outputs

    @property
    def memory(self) -> Memory | None:
        return self.sensed.memory


class ActorCriticPolicy:
    def __init__(self, senses: Senses, **sizes: Any) -> None:
        self.senses, self.sizes = senses, sizes
        self.network = ActorCritic(senses.actions, senses.continuous, **sizes)

    def initial_state(self, worlds: int) -> Thought:
        sensed, nothing = self.senses.initial_state(worlds), torch.zeros(worlds, 0)
        core = tuple(
            each.to(self.network.device) for each in self.network.core.initial_state(worlds)
        )
        inputs, outputs = Inputs(sensed.percept, *[nothing] * 3), Outputs(nothing, nothing, core)
        return Thought(sensed, np.zeros((worlds, 2)), inputs, core, outputs)

    def observe(self, state: Thought, now: TimeStep) -> Thought:
        sensed = self.senses.observe(state.sensed, now)
        position, yaw = sensed.odometry.poses[:, :2], sensed.odometry.poses[:, 2]
        origin = np.where(now.first[:, None], position, state.origin)
        place = np.column_stack(
            [(position - origin) / self.senses.stride, np.cos(yaw), np.sin(yaw)]
        )
        numbers = (torch.from_numpy(each.astype(np.float32)) for each in (place, now.reward))
        inputs = Inputs(sensed.percept, *numbers, torch.tensor(now.first))  # type: ignore[call-arg]
        before = state.outputs.state
        return self.think(
            Thought(sensed, origin, inputs.to(self.network.device), before, state.outputs)
        )

    @torch.no_grad()
    def think(self, state: Thought) -> Thought:
        """The same moment, by the network's present weights."""
        return state._replace(outputs=self.network(state.inputs, state.before))

    def act(self, state: Thought, rng: np.random.Generator) -> Actions:
        noise = self.network.distribution.noise(rng, state.outputs.actor.shape)
        return self.senses.to_env(self.choose(state, noise).cpu().numpy())

    @torch.no_grad()
    def choose(self, state: Thought, noise: Float[np.ndarray, "world action"]) -> Tensor:
        outputs = state.outputs.actor
        return self.network.distribution.sample(outputs, torch.from_numpy(noise).to(outputs))
