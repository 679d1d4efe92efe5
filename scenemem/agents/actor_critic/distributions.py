"""What the actor's outputs mean. Noise is handed in, so that processes can share one stream."""

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

type Outputs = Float[Tensor, "*batch action"]

_SPREAD_GAIN = 4  # One number moves only by the learning rate, where a mean has many weights.


class Choices(nn.Module):
    """The outputs are logits."""

    def noise(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return rng.gumbel(size=shape)

    def sample(self, outputs: Outputs, noise: Outputs) -> Int[Tensor, "*batch"]:
        return (outputs + noise).argmax(-1)

    def log_probability(self, outputs: Outputs, chosen: Tensor) -> Float[Tensor, "*batch"]:
        return outputs.log_softmax(-1).gather(-1, chosen[..., None])[..., 0]

    def entropy(self, outputs: Outputs) -> Float[Tensor, "*batch"]:
        logs = outputs.log_softmax(-1)
        return -(logs.exp() * logs).sum(-1)


class Gaussian(nn.Module):
    """The outputs give means from -1 to 1, which are the bounds of an action."""

    def __init__(self, actions: int) -> None:
        super().__init__()
        self.spread = nn.Parameter(torch.zeros(actions))

    def noise(self, rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
        return rng.standard_normal(shape)

    def sample(self, outputs: Outputs, noise: Outputs) -> Outputs:
        normal = self._normal(outputs)
        return normal.mean + normal.stddev * noise

    def log_probability(self, outputs: Outputs, chosen: Tensor) -> Float[Tensor, "*batch"]:
        return self._normal(outputs).log_prob(chosen).sum(-1)

    def entropy(self, outputs: Outputs) -> Float[Tensor, "*batch"]:
        return self._normal(outputs).entropy().sum(-1)

    def _normal(self, outputs: Outputs) -> torch.distributions.Normal:
        # Actions are clipped, so nothing would stop a free mean or deviation from growing.
        deviation = (_SPREAD_GAIN * self.spread).sigmoid()
        return torch.distributions.Normal(outputs.tanh(), deviation, validate_args=False)
