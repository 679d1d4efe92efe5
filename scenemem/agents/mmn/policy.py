"""Play by searching in a learned model."""

from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from scenemem.agents.maps.encoder import View
from scenemem.agents.maps.policy import MapNetwork, MapPolicy, Situation
from scenemem.agents.maps.propagation import Charts
from scenemem.agents.mmn.search import Found, Nodes, search
from scenemem.agents.mmn.transition import HyperTransition, PlainTransition
from scenemem.agents.policy import Actions


class MmnNetwork(MapNetwork):
    """Its latent state starts as the body's own, so that a prediction has a place on the map."""

    def __init__(self, hypernetwork: bool, simulations: int, **sizes: Any) -> None:
        super().__init__(**sizes)
        kind = HyperTransition if hypernetwork else PlainTransition
        self.transition, self.simulations = kind(len(self.body.mirrored)), simulations

    def change(self, view: View, actions: Int[np.ndarray, " state"]) -> Float[Tensor, "state 6"]:
        """What each action adds to its state."""
        chosen = view.actions == torch.as_tensor(actions, device=view.own.device)[:, None]
        inputs = torch.cat([view.own, chosen.float()], 1)
        return self.encoder.on_map(view, self.transition(view.walls, inputs))

    @torch.no_grad()
    def plan(self, situation: Situation, which: Int[np.ndarray, " state"]) -> Found:
        """Search from each state i, with the map and the goal `which[i]`."""
        charts = self.encoder.propagation(situation.walls, situation.goals)

        def step(trees: np.ndarray, states: np.ndarray, actions: np.ndarray) -> Nodes:
            before = self.tensor(states)
            after = before + self.change(self.encoder(charts, which[trees], before), actions)
            return self._nodes(charts, which[trees], after)

        roots = self._nodes(charts, which, self.tensor(situation.states))
        return search(roots, step, self.simulations)

    def _nodes(
        self, charts: Charts, which: Int[np.ndarray, " state"], states: Float[Tensor, "state 6"]
    ) -> Nodes:
        parts = states, *self.judge(self.encoder(charts, which, states))
        places, values, logits = (part.float().cpu().numpy() for part in parts)
        ended = self.body.arrived(places, charts.goals[which])
        return Nodes(places, np.full_like(values, -1), ended, values, logits)


class MmnPolicy(MapPolicy[MmnNetwork]):
    def __init__(self, senses: None, **sizes: Any) -> None:
        self.sizes, self.network = sizes, MmnNetwork(**sizes)

    def act(self, state: Situation, rng: np.random.Generator) -> Actions:
        return self.network.plan(state, np.arange(len(state.states))).actions
