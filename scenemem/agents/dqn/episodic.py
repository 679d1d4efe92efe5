"""Never Give Up's episodic curiosity (Badia et al. 2020), the rival of entropy curiosity."""

import torch
from jaxtyping import Bool, Float, UInt8
from torch import Tensor, nn

from scenemem.agents.layers import Sight

type Glimpses = UInt8[Tensor, "batch 32 32 plane"]

_EMBEDDING, _NEIGHBOURS = 32, 10
_CLUSTER, _KERNEL, _PSEUDO_COUNT = 0.008, 1e-4, 0.001


def episodic_reward(squares: Float[Tensor, "world neighbour"]) -> Float[Tensor, " world"]:
    """From squared distances over their running mean; an absent neighbour's is infinite."""
    similarity = _KERNEL / ((squares - _CLUSTER).clamp(min=0) + _KERNEL)
    reward = 1 / (similarity.sum(1).sqrt() + _PSEUDO_COUNT)
    return reward * squares.isfinite().any(1)


class EpisodicCuriosity(nn.Module):
    """Frames are embedded by a network that learns to tell the action between two of them."""

    mean_square: Tensor

    def __init__(self, worlds: int, actions: int, planes: int = 3) -> None:
        super().__init__()
        self.embed = nn.Sequential(Sight(planes), nn.Linear(Sight.width, _EMBEDDING))
        self.action = nn.Sequential(
            nn.Linear(2 * _EMBEDDING, 128), nn.ReLU(), nn.Linear(128, actions)
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.register_buffer("mean_square", torch.zeros(()))
        self._seen = torch.zeros(worlds, 0, _EMBEDDING)
        self._counts = torch.zeros(worlds, dtype=torch.int64)

    def forward(self, before: Glimpses, after: Glimpses) -> Float[Tensor, "batch action"]:
        """Logits of the action that was taken."""
        return self.action(torch.cat(self.embed(torch.cat([before, after])).chunk(2), 1))

    @torch.no_grad()
    def reward(self, images: Glimpses, first: Bool[Tensor, " world"]) -> Float[Tensor, " world"]:
        """How new each world's frame is to its episode, which it then joins."""
        embedded = self.embed(images.to(self.mean_square.device)).float().cpu()
        self._counts[first] = 0
        room = self._seen.shape[1]
        if self._counts.max() == room:
            self._seen = nn.functional.pad(self._seen, (0, 0, 0, 100))
        squares = torch.cdist(embedded[:, None], self._seen)[:, 0].square_()
        squares[torch.arange(squares.shape[1]) >= self._counts[:, None]] = torch.inf
        nearest = squares.topk(_NEIGHBOURS, largest=False).values
        self._seen[torch.arange(len(embedded)), self._counts] = embedded
        self._counts += 1
        # The embedding's scale drifts as it learns, so old distances are forgotten.
        if nearest.isfinite().any():
            mean = nearest[nearest.isfinite()].mean().item()
            self.mean_square += (0.01 if self.mean_square else 1) * (mean - self.mean_square)
        return episodic_reward(nearest / (self.mean_square.item() + 1e-12))
