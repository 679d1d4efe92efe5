"""MuZero's loss on sequences with goals from hindsight, and a loss on the predicted states.

A search made in play was for another goal, so each replayed state is searched again.
"""

import numpy as np
import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from scenemem.agents.maps.encoder import View
from scenemem.agents.maps.module import MapModule
from scenemem.agents.maps.policy import Situation
from scenemem.agents.maps.replay import Sequences
from scenemem.agents.mmn.config import MmnConfig
from scenemem.agents.mmn.policy import MmnNetwork, MmnPolicy

_SMALL_ERROR = 0.05  # Of a full step. Larger errors count by their size, not their square.


class MmnModule(MapModule[MmnConfig, MmnNetwork]):
    policy_class = MmnPolicy
    size_names = (*MapModule.size_names, "hypernetwork", "simulations")

    def losses(self, batch: Sequences) -> dict[str, Tensor]:
        network, going = self.online, batch.going
        situation = Situation(batch.walls, batch.goals, batch.states[going])
        found = self.target.plan(situation, batch.which)
        returns = batch.returns(found.values)[going]

        states, views = self._unroll(batch)
        values, logits = network.judge(View(*(part[going] for part in views)))
        errors = (states - network.tensor(batch.states))[:, 1:] / network.encoder.units
        errors = errors[batch.known[:, 1:]]
        model = F.smooth_l1_loss(errors, torch.zeros_like(errors), beta=_SMALL_ERROR)
        return {
            "value_loss": F.huber_loss(values, network.tensor(returns)),
            "policy_loss": F.cross_entropy(logits, network.tensor(found.policies)),
            "model_loss": self.config.model_loss * errors.shape[1] * model,
        }

    def _unroll(self, batch: Sequences) -> tuple[Float[Tensor, "batch step 6"], View]:
        """The first state of each sequence and those predicted from it, with their views."""
        network, which = self.online, np.arange(len(batch.states))
        charts = network.encoder.propagation(batch.walls, batch.goals)
        states = [network.tensor(batch.states[:, 0])]
        views = [network.encoder(charts, which, states[0])]
        for actions in batch.actions.T:
            states.append(states[-1] + network.change(views[-1], actions))
            views.append(network.encoder(charts, which, states[-1]))
        parts = zip(*views, strict=True)
        return torch.stack(states, 1), View(*(torch.stack(part, 1) for part in parts))
