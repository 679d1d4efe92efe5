"""Double DQN on sequences with goals from hindsight."""

import torch
import torch.nn.functional as F
from torch import Tensor

from scenemem.agents.mah.config import MahConfig
from scenemem.agents.mah.policy import MahNetwork, MahPolicy
from scenemem.agents.maps.module import MapModule
from scenemem.agents.maps.policy import Situation
from scenemem.agents.maps.replay import Sequences


class MahModule(MapModule[MahConfig, MahNetwork]):
    policy_class = MahPolicy

    def losses(self, batch: Sequences) -> dict[str, Tensor]:
        situation, taken = (
            Situation(batch.walls, batch.goals, batch.states[batch.going]),
            batch.taken,
        )
        values = self.online(situation, batch.which)
        with torch.no_grad():
            later = self.target(situation, batch.which).gather(1, values.argmax(1, keepdim=True))
        wanted = batch.returns(later[:, 0].cpu().numpy())[:, 1:][taken] - 1
        rows = batch.going.cumsum().reshape(batch.going.shape)[:, :-1][taken] - 1
        chosen = values[rows, batch.actions[taken]]
        return {"td_loss": F.huber_loss(chosen, self.online.tensor(wanted))}
