"""What the queries of a density field ask of its model."""

from typing import Any, Protocol

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from scenemem.frames import Cameras, Frames
from scenemem.geometry import Poses
from scenemem.memory.ray import RayController, Surroundings
from scenemem.memory.state import State
from scenemem.memory.tiles import Tiles
from scenemem.memory.windows import Windows


class FieldModel(Protocol):
    config: Any
    controller: RayController
    eye_height: Tensor

    @property
    def device(self) -> torch.device: ...
    def digest(self) -> str: ...
    def tensor(self, array: np.ndarray) -> Tensor: ...
    def new_state(self, scenes: int, fade: float, views: int | None) -> State: ...
    def observe(self, state: Any, frames: Frames) -> None: ...
    def render(self, state: Any, cameras: Cameras, generator: Any) -> Tensor: ...
    def evidence(self, values: Tensor) -> Tensor: ...
    def surroundings(self, tiles: Tiles, windows: Windows) -> Surroundings: ...

    def glance(
        self, tiles: Tiles, poses: Poses, worlds: Int[np.ndarray, " view"]
    ) -> Float[Tensor, "view 3 height width"]:
        """Quick renders, from 0 to 255, for a search among poses."""
