"""Muon for hidden convolution weights and AdamW for the rest, as one optimiser.

`torch.optim.Muon` takes only matrices and iterates in bfloat16, which most CPUs emulate slowly.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

_MOMENTUM = 0.85  # Runs are a few thousand steps long; Muon's usual 0.95 lags too much.


def orthogonalise(matrices: Sequence[Float[Tensor, "_m _n"]]) -> list[Float[Tensor, "_m _n"]]:
    """Bring every singular value near 1 by Muon's quintic Newton-Schulz iteration.

    It runs on the small Gram matrices, all of one size at once, and so touches each matrix twice.
    """
    results = list(matrices)
    by_size = defaultdict(list)
    for index, matrix in enumerate(matrices):
        tall = matrix.shape[0] > matrix.shape[1]
        by_size[min(matrix.shape)].append((index, tall, matrix.T if tall else matrix))
    for size, members in by_size.items():
        gram = torch.stack([wide @ wide.T for _, _, wide in members])
        identity = torch.eye(size, device=gram.device)
        scale = (gram.diagonal(dim1=1, dim2=2).sum(1) + 1e-24).rsqrt()[:, None, None]
        gram, product = gram * scale * scale, identity * scale
        for _ in range(5):
            factor = torch.baddbmm(3.4445 * identity - 4.775 * gram, gram, gram, alpha=2.0315)
            product, gram = factor.bmm(product), factor.bmm(gram).bmm(factor)
        for (index, tall, wide), whitening in zip(members, product, strict=True):
            results[index] = wide.T @ whitening.T if tall else whitening @ wide
    return results


def hidden_by_name(model: nn.Module) -> list[str]:
    """The weights that Muon had in scenemem 0.1, whose checkpoints hold its state in this order."""
    return [
        name
        for name, weight in model.named_parameters()
        if weight.ndim > 1 and min(len(weight), weight[0].numel()) >= 16 and "head" not in name
    ]


class MuonAdamW(torch.optim.AdamW):
    """Muon's steps are scaled to AdamW's size, so one learning rate serves both."""

    def __init__(
        self, model: nn.Module, hidden: Iterable[Tensor], lr: float, weight_decay: float = 0.05
    ) -> None:
        hidden = list(hidden)
        taken = set(map(id, hidden))
        rest = [weight for weight in model.parameters() if id(weight) not in taken]
        groups: list[dict[str, Any]] = [
            {"params": hidden, "weight_decay": weight_decay},
            {"params": rest},
        ]
        super().__init__(groups, lr=lr, betas=(0.9, 0.98), weight_decay=0, fused=True)
        # Muon's part cannot unscale float16 gradients by itself, as fused AdamW offers to.
        self._step_supports_amp_scaling = False

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        group = self.param_groups[0]
        weights = [weight for weight in group["params"] if weight.grad is not None]
        updates = []
        for weight in weights:
            state = self.state[weight]
            if not state:
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
            state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM)
            # In channels-last order, flattening copies nothing.
            updates.append(
                weight.grad.lerp_(state["momentum"], _MOMENTUM).movedim(1, -1).flatten(1)
            )
            weight.grad = None  # AdamW skips it.
        for weight, update in zip(weights, orthogonalise(updates), strict=True):
            target = weight.mul_(1 - group["lr"] * group["weight_decay"]).movedim(1, -1)
            target.add_(
                update.view(target.shape), alpha=-group["lr"] * 0.2 * max(update.shape) ** 0.5
            )
        super().step()
        return loss
