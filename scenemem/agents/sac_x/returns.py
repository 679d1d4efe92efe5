"""Returns for every intention from one stretch of play, whichever of them acted in it."""

import torch
from jaxtyping import Float
from torch import Tensor

from scenemem.agents.off_policy.replay import Step

_TRACE = 0.9
_TOLERANCE = 0.05  # The share of its best value that an intention may lose, and still agree.


def intention_returns(
    steps: Step,
    online: Float[Tensor, "stretch time intention action"],
    target: Float[Tensor, "stretch time intention action"],
    task_discount: float,
    auxiliary_discount: float,
) -> Float[Tensor, "stretch time intention"]:
    """Watkins's Q(λ) with double Q, for all of `steps` but the last. The values are of all but the
    first. Later rewards count only while an intention would have acted about the same.

    Only the task, intention 0, ends at a termination. Otherwise the others would shun its goal.
    """
    best, choice = online.max(-1, keepdim=True)
    values = target.gather(-1, choice)[..., 0]
    taken = online.take_along_dim(steps.action[:, 1:, None, None], -1)
    agrees = (taken >= best - _TOLERANCE * best.abs())[..., 0]
    traces = _TRACE * (agrees & ~steps.final[:, 1:, None])
    discounts = torch.full_like(values, auxiliary_discount)
    discounts[..., 0] = task_discount * ~steps.terminated[:, :-1]

    returns, later = torch.empty_like(values), values[:, -1]
    for time in reversed(range(values.shape[1])):
        onward = values[:, time].lerp(later, traces[:, time])
        returns[:, time] = later = steps.reward[:, time] + discounts[:, time] * onward
    return returns
