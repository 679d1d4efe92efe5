"""A stretch of play in every world, and the minibatches that it is learned from."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int, Shaped
from torch import Tensor

from scenemem.agents.actor_critic.cores.core import CoreState
from scenemem.agents.actor_critic.network import Inputs
from scenemem.agents.senses import Percept


class Targets(NamedTuple):
    """In rows, as `Inputs` are."""

    chosen: Shaped[Tensor, "row ..."]
    log_probability: Float[Tensor, " row"]
    advantage: Float[Tensor, " row"]
    value: Float[Tensor, " row"]
    counts: Bool[Tensor, " row"]
    """False at an episode's last state, whose action was ignored."""


class Minibatch(NamedTuple):
    inputs: Inputs
    state: CoreState
    targets: Targets


class Rollout:
    """Each world's play is cut into sequences, which begin in the core's `states`."""

    def __init__(
        self, inputs: Sequence[Inputs], states: Sequence[CoreState], targets: Targets
    ) -> None:
        self._worlds, self._length = len(inputs[0].first), len(inputs) // len(states)
        self._inputs = _joined([(*each.percept, *each[1:]) for each in inputs])
        self._states, self._targets = _joined(states), targets

    def minibatch(self, sequences: Int[Tensor, " world"]) -> Minibatch:
        """One sequence of each world. So processes that split the worlds split this evenly."""
        worlds = torch.arange(self._worlds, device=sequences.device)
        steps = sequences * self._length + torch.arange(self._length, device=worlds.device)[:, None]
        rows = (steps * self._worlds + worlds).flatten()
        *percept, place, reward, first = _taken(self._inputs, rows)
        return Minibatch(
            Inputs(Percept(*percept), place, reward, first),
            _taken(self._states, sequences * self._worlds + worlds),
            Targets(*_taken(self._targets, rows)),
        )


def _joined(steps: Sequence[Sequence[Tensor]]) -> tuple[Tensor, ...]:
    return tuple(torch.cat(parts) for parts in zip(*steps, strict=True))


def _taken(parts: Sequence[Tensor], rows: Int[Tensor, " row"]) -> tuple[Tensor, ...]:
    return tuple(part.index_select(0, rows) for part in parts)
