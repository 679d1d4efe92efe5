"""A features extractor that reads an observation as our agents do."""

import warnings
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from gymnasium import spaces
from jaxtyping import Float
from stable_baselines3.common.preprocessing import get_flattened_obs_dim, is_image_space
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from scenemem.agents.layers import MemoryAttention, Sight
from scenemem.agents.senses import GLIMPSE


class SceneFeatures(BaseFeaturesExtractor):
    """Uses every key of the observation. Use it with "MultiInputPolicy".

    Images and a memory's code are known by their spaces, whatever their keys. The rest is
    flattened, and scaled to -1..1 where it is bounded.

    Args:
        others: Keys to flatten as they are.
        ignore: Keys to leave out.
    """

    def __init__(
        self,
        space: spaces.Dict,
        width: int = 192,
        others: tuple[str, ...] = (),
        ignore: tuple[str, ...] = (),
    ) -> None:
        super().__init__(space, width)
        if not isinstance(space, spaces.Dict):
            raise ValueError(f"SceneFeatures needs a Dict observation, not {space}")
        if unknown := [key for key in (*others, *ignore) if key not in space.spaces]:
            raise ValueError(f"the observation has no {unknown} (its keys: {', '.join(space)})")
        parts: dict[str, Any] = {key: space[key] for key in space if key not in (*others, *ignore)}
        self.others = others
        self._images = [key for key, part in parts.items() if is_image_space(part)]
        self._code = next((key for key, part in parts.items() if _is_code(part)), None)
        self._rest = [key for key in parts if key not in (*self._images, self._code)]
        planes = sum(parts[key].shape[0] for key in self._images)
        self.sight = Sight(planes) if planes else None
        self.attention = MemoryAttention(*parts[self._code].shape) if self._code else None

        ranges = np.concatenate([np.zeros((2, 0)), *(_range(parts[key]) for key in self._rest)], 1)
        self._range: Tensor
        self.register_buffer("_range", torch.tensor(ranges).float(), persistent=False)
        inputs = sum(part.width for part in (self.sight, self.attention) if part is not None)
        inputs += sum(get_flattened_obs_dim(space[key]) for key in others) + ranges.shape[1]
        if not inputs:
            raise ValueError("every key of the observation is ignored")
        self.join = nn.Sequential(nn.Linear(inputs, width), nn.LayerNorm(width), nn.ReLU())

    def forward(self, observation: dict[str, Tensor]) -> Float[Tensor, "batch width"]:
        parts = [observation[key].flatten(1) for key in self.others]
        if self.sight is not None:
            small = [F.adaptive_avg_pool2d(observation[key], GLIMPSE) for key in self._images]
            parts.append(self.sight(255 * torch.cat(small, 1).permute(0, 2, 3, 1)))
        if self.attention is not None and self._code:
            parts.append(self.attention(observation[self._code].tanh()))
        if self._rest:
            rest = [observation[key].reshape(len(observation[key]), -1) for key in self._rest]
            middle, half = self._range
            # Depth is infinite in the sky.
            parts.append(((torch.cat(rest, 1) - middle) / half).nan_to_num(0, 0, 0))
        return self.join(torch.cat(parts, 1))

    def _load_from_state_dict(self, state: dict[str, Tensor], prefix: str, *args: Any) -> None:
        """A policy that was saved by scenemem 0.1 has no weights for the remaining keys."""
        weight: Any = self.join[0].weight
        stored = state.get(f"{prefix}join.0.weight")
        if (
            self._rest
            and stored is not None
            and stored.shape[1] == weight.shape[1] - self._range.shape[1]
        ):
            warnings.warn(f"this policy was trained without {', '.join(self._rest)}", stacklevel=1)
            self._rest, weight.data = [], weight.new_empty(stored.shape)
        super()._load_from_state_dict(state, prefix, *args)


def _is_code(space: spaces.Space[Any]) -> bool:
    if not isinstance(space, spaces.Box) or len(space.shape) != 3 or min(space.shape) < 2:
        return False
    return not (space.bounded_below | space.bounded_above).any()


def _range(space: spaces.Space[Any]) -> Float[np.ndarray, "2 feature"]:
    """The middle and the half width of each bounded number; 0 and 1 for the others."""
    unit = np.array([[0.0], [1.0]]).repeat(get_flattened_obs_dim(space), 1)
    if isinstance(space, spaces.Box):
        low, high = (each.ravel().astype(float) for each in (space.low, space.high))
        # Some environments write "unbounded" as the largest float.
        bounded = (low < high) & (np.maximum(-low, high) < 1e9)
        low, high = low[bounded], high[bounded]
        unit[:, bounded] = (high + low) / 2, (high - low) / 2
    return unit
