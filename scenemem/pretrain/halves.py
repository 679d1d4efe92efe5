"""Learn from the two halves of a batch in two threads.

On a CPU these networks' operations are too small for torch to share them out as well.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any

import torch
from torch import Tensor

type Gradients = Sequence[Tensor | None]


def in_two_threads(
    losses_of: Callable[[int], dict[str, Tensor]], weights: Sequence[Tensor], helper: Executor
) -> dict[str, Tensor]:
    """The sums of `losses_of(0)` and `losses_of(1)`.

    Both backward passes are run here. That of the summed "loss" only hands their result on, so a
    trainer can scale it and accumulate it as usual.
    """

    def learn(which: int) -> tuple[dict[str, Tensor], Gradients]:
        scalars = losses_of(which)
        with torch.autocast("cpu", enabled=False):
            return scalars, torch.autograd.grad(scalars["loss"], weights, allow_unused=True)

    coming = helper.submit(learn, 1)
    (first, ours), (second, theirs) = learn(0), coming.result()
    # A sum of two is the same in either order, so runs still repeat exactly.
    sums = {name: (first.get(name, 0) + second.get(name, 0)).detach() for name in first | second}  # type: ignore[union-attr]
    gradients = [
        b if a is None else a if b is None else a + b for a, b in zip(ours, theirs, strict=True)
    ]
    return sums | {"loss": _WithGradients.apply(sums["loss"], gradients, *weights)}


class _WithGradients(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, loss: Tensor, gradients: Gradients, *weights: Tensor) -> Tensor:
        context.gradients = gradients
        return loss.clone()

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        gradients, context.gradients = context.gradients, None
        if scale != 1:
            gradients = [None if each is None else each * scale for each in gradients]
        return None, None, *gradients
