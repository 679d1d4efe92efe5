"""The interface of every core, and the core that remembers nothing."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor, nn

from scenemem.agents.perception import WIDTH

PLACE = 4
INPUTS = WIDTH + PLACE
_FAR = 25  # Full steps, beyond which a network is told distances logarithmically.

type CoreState = tuple[Tensor, ...]
"""Each part has a row for each world."""


class Steps(NamedTuple):
    features: Float[Tensor, "time world width"]
    place: Float[Tensor, "time world 4"]
    """x and y in full steps from where the episode began, and the cosine and sine of the yaw."""
    goal: Float[Tensor, "time world feature"]
    reward: Float[Tensor, "time world"]
    """The task's, for the action that led here."""
    first: Bool[Tensor, "time world"]

    def inputs(self) -> Float[Tensor, "time world inputs"]:
        position, heading = self.place.chunk(2, -1)
        return torch.cat([self.features, (position / _FAR).asinh(), heading], -1)


class Recalled(NamedTuple):
    for_actor: Float[Tensor, "time world width"]
    for_critic: Float[Tensor, "time world width"]
    state: CoreState


class Core(nn.Module):
    """`forward` takes one step to act and many to learn, with the same result. It forgets where
    `first` is true, and leaves the state that it was given as it was."""

    width = 0

    def __init__(self, goal_size: int = 0) -> None:
        super().__init__()

    def initial_state(self, worlds: int) -> CoreState:
        return ()

    def forward(self, steps: Steps, state: CoreState) -> Recalled:
        nothing = steps.features[..., :0]
        return Recalled(nothing, nothing, state)
