"""Encoding, writing and reading as torch modules, for networks of your own.

Each holds the scene model as a submodule, so `.to()` moves it and `.requires_grad_()` thaws it.
Gradients reach the images and the weights. Poses pass through the host in float64, and get none.
"""

from typing import Any

import torch
from jaxtyping import Float, Shaped
from torch import Tensor, nn

from scenemem.models.base import SceneModel
from scenemem.models.pixels import SPAN, Images
from scenemem.remember import Memory

Pictures = Shaped[Tensor, "*batch height width 3"]
"""RGB, as uint8 or as floats from 0 to 1."""


class _Part(nn.Module):
    def __init__(self, model: SceneModel) -> None:
        super().__init__()
        self.model = model

    def _signed(self, images: Pictures, leading: tuple[int, ...]) -> Images:
        shape = (*leading, *self.model.config.image_shape)
        if images.shape != shape or not (images.is_floating_point() or images.dtype == torch.uint8):
            raise ValueError(
                f"expected uint8 or float images of shape {shape}, "
                f"got {images.dtype} {tuple(images.shape)}"
            )
        images = images.to(self.model.device).reshape(-1, *shape[-3:])
        unit = images / 255 if images.dtype == torch.uint8 else images.float()
        if not ((unit >= -0.5) & (unit <= 1.5)).all():
            raise ValueError("float images must be finite, and on a scale from 0 to 1")
        return (SPAN * (unit - 0.5)).permute(0, 3, 1, 2)

    def _check(self, memory: Memory) -> None:
        if memory.model is not self.model or memory.tiles.values.device != self.model.device:
            raise ValueError("make the memory from this module's model, after moving that")


class Encode(_Part):
    """Features of each 4x4 patch of an image."""

    def forward(self, images: Pictures) -> Float[Tensor, "*batch row column channel"]:
        leading = tuple(images.shape[:-3])
        maps = self.model.encoder(self._signed(images, leading)).permute(0, 2, 3, 1)
        return maps.reshape(*leading, *maps.shape[1:])


class Write(_Part):
    """`Memory.write`. The memory then carries the graph, until `memory.detach()`."""

    def forward(self, memory: Memory, images: Pictures, poses: Any) -> Float[Tensor, "*scene"]:
        self._check(memory)
        matrices, worlds, leading = memory.flatten(poses)
        signed = self._signed(images, leading)
        return torch.as_tensor(memory.add(signed.__getitem__, matrices, worlds)).to(signed)


class Read(_Part):
    """`Memory.read`."""

    def forward(self, memory: Memory, poses: Any) -> Float[Tensor, "*batch row column channel"]:
        self._check(memory)
        return memory.code(poses)
