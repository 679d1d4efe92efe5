"""A tower in which a feature can cross the whole image in one step.

Convolutions move features a few pixels a layer, by the same amount whatever the pose, and so take
very long to learn where a view's walls lie in another.
"""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from scenemem.memory.camera import pixel_centres
from scenemem.memory.routing import Perceptron
from scenemem.models.config import ModelConfig

_WIDTH, _HEADS, _BANDS = 64, 4, 4
_SLOPE = 0.75  # Of the outermost ray. It only has to be plausible: the network corrects it.


class ColumnTower(nn.Module):
    """Each column of the output attends to the view's columns, keyed by their content and ray."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        (rows, columns), channels = config.map_size, config.channels
        self.stem = nn.Linear(rows * channels, _WIDTH)
        self.ray = Perceptron(9, _WIDTH, 2 * _WIDTH)
        self.keys_and_values = Perceptron(_WIDTH, 2 * _WIDTH, 2 * _WIDTH, 2 * _WIDTH)
        self.bands = nn.Linear(_WIDTH, _BANDS * channels)
        self.skip = Perceptron(7, _WIDTH // 2, channels)
        self.across: Tensor
        self.register_buffer("across", pixel_centres(1, columns)[0].T, persistent=False)
        phases = 0.85 * self.across * torch.arange(1, _WIDTH // _HEADS // 2 + 1)
        waves = torch.cat([phases.sin(), phases.cos()], 1)
        self.queries = nn.Parameter(waves.repeat(_HEADS, 1, 1))

    def forward(
        self, features: Float[Tensor, "view channel row column"], poses: Float[Tensor, "view 7"]
    ) -> Float[Tensor, "view row column channel"]:
        maps = features.permute(0, 2, 3, 1)
        scale, shift = self.ray(self._rays(poses)).chunk(2, -1)
        columns = self.stem(maps.transpose(1, 2).flatten(2)) * (1 + scale) + shift
        keys, values = self.keys_and_values(columns).chunk(2, -1)
        # One more key, of zeros, lets a column take nothing from this view.
        keys, values = (
            F.pad(each, (0, 0, 0, 1)).unflatten(2, (_HEADS, -1)).transpose(1, 2)
            for each in (keys, values + columns)
        )
        queries = self.queries.expand(len(keys), -1, -1, -1)
        taken = F.scaled_dot_product_attention(queries, keys, values, scale=1.0)
        bands = self.bands(taken.transpose(1, 2).flatten(2)).unflatten(2, (_BANDS, -1))
        kept = (maps * self.skip(poses)[:, None, None]).unflatten(1, (_BANDS, -1))
        return (kept + bands.transpose(1, 2)[:, :, None]).flatten(1, 2)

    def _rays(self, poses: Float[Tensor, "view 7"]) -> Float[Tensor, "view column 9"]:
        """The direction, origin and moment of the ray through the middle of each column."""
        origin, (sin, cos, rise, level) = poses[:, None, :3], poses[:, None, 3:].unbind(-1)
        forward = torch.stack([cos * level, sin * level, rise], -1)
        right = torch.stack([sin, -cos, torch.zeros_like(cos)], -1)
        direction = forward + _SLOPE * self.across * right
        origin = origin.expand_as(direction)
        return torch.cat([direction, origin, torch.linalg.cross(origin, direction)], -1)
