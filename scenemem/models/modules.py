"""Encoding, writing, reading and rendering as torch modules, for networks of your own.

Each holds the scene model as a submodule, so `.to()` moves it and `.requires_grad_()` thaws it.
Gradients reach the images and the weights, and those of `Render` reach its poses too.
"""

from typing import Any

import torch
from jaxtyping import Float, Shaped
from torch import Tensor, nn

from scenemem.models.base import SceneModel
from scenemem.models.model import MemoryModel
from scenemem.models.pixels import SPAN, to_signed
from scenemem.remember import Memory

type Pictures = Shaped[Tensor, "*batch height width 3"]
"""RGB, as uint8 or as floats from 0 to 1."""


class _Part(nn.Module):
    def __init__(self, model: MemoryModel) -> None:
        super().__init__()
        self.model = model

    def _check(self, memory: Memory) -> None:
        moved = memory.state.tiles.values.device != self.model.device
        if memory.model is not self.model or (moved and isinstance(self.model, SceneModel)):
            raise ValueError("make the memory from this module's model, after moving that")


def _checked(images: Pictures) -> Pictures:
    usable = images.is_floating_point() or images.dtype == torch.uint8
    if not usable or images.ndim < 3 or images.shape[-1] != 3:
        raise ValueError(
            "expected uint8 or float images of shape (..., H, W, 3), "
            f"got {images.dtype} {tuple(images.shape)}"
        )
    if images.is_floating_point() and not ((images >= -0.5) & (images <= 1.5)).all():
        raise ValueError("float images must be finite, and on a scale from 0 to 1")
    return images


class Encode(_Part):
    """Features of each 4x4 patch of an image."""

    def forward(self, images: Pictures) -> Float[Tensor, "*batch row column channel"]:
        if not isinstance(self.model, SceneModel):
            raise ValueError(f"{self.model.config.kind} has no encoder of single images; use Read")
        *leading, height, width, _ = _checked(images).shape
        self.model.check_size((height, width))
        signed = to_signed(images.reshape(-1, height, width, 3), self.model.device)
        maps = self.model.encoder(signed).permute(0, 2, 3, 1)
        return maps.reshape(*leading, *maps.shape[1:])


class Write(_Part):
    """`Memory.write`. The memory then carries the graph, until `memory.detach()`."""

    def forward(
        self, memory: Memory, images: Pictures, poses: Any, **sensed: Any
    ) -> Float[Tensor, "*scene"]:
        self._check(memory)
        with memory.using(gradients=True) as inputs:
            gain = memory.add(inputs.frames(_checked(images), poses, **sensed))
            return torch.as_tensor(gain).to(self.model.device, torch.float32)


class Read(_Part):
    """`Memory.read`."""

    def forward(self, memory: Memory, poses: Any) -> Float[Tensor, "*batch row column channel"]:
        self._check(memory)
        with memory.using(gradients=True) as inputs:
            return memory.code(*inputs.cameras(poses))


class Render(_Part):
    """`Memory.render`, as floats on a scale from 0 to 1 that are not clamped to it."""

    def forward(
        self,
        memory: Memory,
        poses: Any,
        generator: torch.Generator | None = None,
        intrinsics: Any = None,
        size: tuple[int, int] | None = None,
    ) -> Float[Tensor, "*batch height width 3"]:
        self._check(memory)
        with memory.using(gradients=True) as inputs:
            cameras, shape = inputs.live_cameras(poses, intrinsics, size)
            if not len(cameras):
                raise ValueError("there are no poses to render")
            signed = self.model.predict(memory.state, cameras, generator).images.permute(0, 2, 3, 1)
            return (signed / SPAN + 0.5).reshape(*shape, *signed.shape[1:])
