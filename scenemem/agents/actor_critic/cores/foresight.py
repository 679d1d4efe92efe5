"""ForeSIM's core (Moghaddam et al.): hindsight for the critic, and foresight for the actor."""

from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from scenemem.agents.actor_critic.cores.core import CoreState, Recalled, Steps
from scenemem.agents.actor_critic.cores.history import History, extend
from scenemem.agents.actor_critic.cores.lstm import Lstm

STATES = 128
"""The most states of a search that the critic attends to."""
_HEADS = 4


class Search(NamedTuple):
    """The core's state. A search starts with an episode, and again after each goal."""

    states: Float[Tensor, "world state width"]
    length: Int[Tensor, " world"]
    start: Float[Tensor, "world width_and_goal"]
    attention: Float[Tensor, "world state"]
    """From the latest state, averaged over the heads."""
    hidden: Float[Tensor, "world width"]
    cell: Float[Tensor, "world width"]

    def steps_since_subgoal(self) -> Int[Tensor, " world"]:
        return STATES - 1 - self.attention.argmax(1)

    def subgoal(self) -> Float[Tensor, "world width"]:
        """The most attended state, which is a sub-goal if the next step succeeds."""
        return self.states.take_along_dim(self.attention.argmax(1)[:, None, None], 1)[:, 0]


class Foresight(Lstm):
    def __init__(self, goal_size: int = 0, success: float = 0.5) -> None:
        super().__init__()
        self.success, self._start_size = success, self.width + goal_size
        self.query, self.key, self.value = (
            nn.Linear(self.width, self.width, bias=False) for _ in range(3)
        )
        self.generator = nn.Sequential(
            nn.Linear(self._start_size, 64), nn.ReLU(), nn.Linear(64, self.width), nn.Tanh()
        )
        self.foresee = nn.Linear(self.width, self.width, bias=False)

    def initial_state(self, worlds: int) -> CoreState:
        return Search(
            torch.zeros(worlds, STATES, self.width),
            torch.zeros(worlds, dtype=torch.int64),
            torch.zeros(worlds, self._start_size),
            torch.zeros(worlds, STATES),
            *super().initial_state(worlds),
        )

    def forward(self, steps: Steps, state: CoreState) -> Recalled:
        search = Search(*state)
        states, _, lstm_state = super().forward(steps, (search.hidden, search.cell))
        restart = steps.first | (steps.reward >= self.success)
        history = extend(search.states, search.length, states, restart)
        attention, hindsight = self._attend(states, history)
        # Only the successes teach the generator; the policy learns what to make of it.
        with torch.no_grad():
            starts = torch.cat([search.start[None], torch.cat([states, steps.goal], -1)])
            began = torch.arange(len(states), device=states.device)[:, None] + 2 - history.counts
            starts = starts.take_along_dim(began.clamp(min=0)[..., None], 0)
            foresight = self.generator(starts)
        latest = attention[:, -1, :, -STATES:].mean(1)
        state = history.entries[:, -STATES:], history.counts[-1], starts[-1], latest, *lstm_state
        return Recalled(states + self.foresee(foresight), states + hindsight, state)

    def _attend(
        self, states: Float[Tensor, "time world width"], history: History
    ) -> tuple[Float[Tensor, "world time head entry"], Float[Tensor, "time world width"]]:
        """The keys' map is applied to the queries and the values' to the average, which gives the
        same as applying them to every entry."""
        key, value = (each.weight.unflatten(0, (_HEADS, -1)) for each in (self.key, self.value))
        queries = self.query(states) * history.counts[..., None].rsqrt()
        probes = torch.einsum("tbhd,hdw->bthw", queries.unflatten(-1, (_HEADS, -1)), key)
        scores = torch.einsum("bthw,bew->bthe", probes, history.entries)
        hidden = history.hidden.transpose(0, 1)[:, :, None]
        attention = scores.masked_fill(hidden, -torch.inf).softmax(-1)
        average = torch.einsum("bthe,bew->bthw", attention, history.entries)
        return attention, torch.einsum("bthw,hdw->tbhd", average, value).flatten(-2)
