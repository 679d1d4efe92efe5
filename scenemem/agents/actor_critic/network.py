"""The actor and the critic, on one trunk and one core."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from scenemem.agents.actor_critic.cores.core import Core, CoreState, Steps
from scenemem.agents.actor_critic.cores.foresight import Foresight
from scenemem.agents.actor_critic.cores.frmqn import Frmqn
from scenemem.agents.actor_critic.cores.lstm import Lstm
from scenemem.agents.actor_critic.cores.neural_map import NeuralMap
from scenemem.agents.actor_critic.distributions import Choices, Gaussian
from scenemem.agents.perception import WIDTH, Perception
from scenemem.agents.senses import Percept

CORES: dict[str, Callable[..., Core]] = {
    "none": Core,
    "lstm": Lstm,
    "frmqn": Frmqn,
    "neural-map": NeuralMap,
    "foresight": Foresight,
}
HEAD_WIDTH = 64


class Inputs(NamedTuple):
    """A row for each world at the first step, then for each at the next, and so on."""

    percept: Percept
    place: Float[Tensor, "row 4"]
    reward: Float[Tensor, " row"]
    first: Bool[Tensor, " row"]

    def to(self, device: torch.device) -> "Inputs":
        return Inputs._make(part.to(device) for part in self)


class Outputs(NamedTuple):
    actor: Float[Tensor, "row action"]
    value: Float[Tensor, " row"]
    state: CoreState


class ActorCritic(Perception):
    def __init__(
        self,
        actions: int,
        continuous: bool,
        core: str,
        core_options: dict[str, Any] | None = None,
        **sizes: Any,
    ) -> None:
        super().__init__(actions, continuous=continuous, **sizes)
        self.core = CORES[core](sizes["goal_size"], **core_options or {})
        # Small at first, so that every action is tried.
        self.actor = _head(WIDTH + self.core.width, actions, gain=0.01)
        self.critic = _head(WIDTH + self.core.width, 1, gain=0.1)
        self.distribution: Choices | Gaussian = Gaussian(actions) if continuous else Choices()

    def forward(self, inputs: Inputs, state: CoreState, steps: int = 1) -> Outputs:
        features = self.features(inputs.percept).float()
        # bf16 would blur a long recurrence, and the ratio of two probabilities.
        with torch.autocast(features.device.type, enabled=False):
            rows = features, inputs.place, inputs.percept.goal, inputs.reward, inputs.first
            shape = steps, len(features) // steps
            *recalled, state = self.core(
                Steps._make(row.unflatten(0, shape) for row in rows), state
            )
            for_actor, for_critic = (torch.cat([features, x.flatten(0, 1)], 1) for x in recalled)
            return Outputs(self.actor(for_actor), self.critic(for_critic)[:, 0], state)


def _head(inputs: int, outputs: int, gain: float) -> nn.Module:
    hidden, last = nn.Linear(inputs, HEAD_WIDTH), nn.Linear(HEAD_WIDTH, outputs)
    for layer, scale in ((hidden, 2**0.5), (last, gain)):
        nn.init.orthogonal_(layer.weight, scale)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(hidden, nn.ReLU(), last)
