"""Muon for hidden convolution weights and AdamW for the rest, as one optimiser.

`torch.optim.Muon` takes only matrices and iterates in bfloat16, which most CPUs emulate slowly.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

_MOMENTUM = 0.85  # Runs are a few thousand steps long; Muon's usual 0.95 lags too much.
_NARROWEST = 16  # Layers with fewer outputs are heads, whose rows should not be equalised.


def orthogonalise(matrices: Float[Tensor, "batch m n"]) -> Float[Tensor, "batch m n"]:
    """Bring every singular value near 1 by Muon's quintic Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    # Iterating on the small Gram matrix touches the long side twice instead of ten times.
    gram = x @ x.mT
    identity = torch.eye(x.shape[1], device=x.device)
    product = identity
    for _ in range(5):
        factor = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315) + 3.4445 * identity
        product = factor @ product
        gram = factor @ gram @ factor
    return product @ x


class MuonAdamW(torch.optim.AdamW):
    """Muon's steps are scaled to AdamW's size, so one learning rate serves both."""

    def __init__(self, model: nn.Module, lr: float, weight_decay: float = 0.05) -> None:
        hidden, rest = [], []
        for name, parameter in model.named_parameters():
            wide = parameter.ndim > 1 and min(len(parameter), parameter[0].numel()) >= _NARROWEST
            (hidden if wide and "head" not in name else rest).append(parameter)
        groups = [{"params": hidden, "weight_decay": weight_decay}, {"params": rest}]
        super().__init__(groups, lr=lr, betas=(0.9, 0.98), weight_decay=0, fused=True)

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        group = self.param_groups[0]
        alike = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is None:
                continue
            state = self.state[weight]
            if not state:
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
            state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
            update = weight.grad.lerp_(state["momentum"], _MOMENTUM)
            alike[weight.shape].append((weight, update.movedim(1, -1).flatten(1)))
            weight.grad = None  # AdamW skips it.
        for pairs in alike.values():
            updates = orthogonalise(torch.stack([update for _, update in pairs]))
            size = 0.2 * max(updates.shape[1:]) ** 0.5
            for (weight, _), update in zip(pairs, updates, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                target = weight.movedim(1, -1)
                target.add_(update.reshape(target.shape), alpha=-group["lr"] * size)
        super().step()
        return loss
