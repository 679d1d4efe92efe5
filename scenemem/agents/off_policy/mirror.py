"""Twice the experience, in an environment that says that left and right are alike."""

from collections.abc import Sequence

import torch
from jaxtyping import Int
from torch import Tensor

from scenemem.agents.off_policy.replay import Transitions
from scenemem.agents.senses import Percept


class Mirror:
    """`actions` has each action's mirror image, and `goal` the factor on each goal feature."""

    def __init__(self, actions: Sequence[int], goal: Sequence[float] = ()) -> None:
        self._actions, self._goal = torch.tensor([*actions, len(actions)]), torch.tensor(goal)

    def __call__(self, batch: Transitions) -> None:
        """Reflect the first half of the transitions, in place."""
        self.reflect(batch.action, batch.state, batch.later)

    def reflect(self, action: Int[Tensor, "batch ..."], *states: Percept) -> None:
        """The same for any actions and states, such as stretches of play."""
        half = slice(len(action) // 2)
        for image, code, last_action, motion, goal in states:
            image[half], code[half] = image[half].flip(-2), code[half].flip(-2)
            last_action[half] = self._actions[last_action[half]]
            motion[half, ..., -2:] *= -1
            goal[half] *= self._goal
        action[half] = self._actions[action[half]]
