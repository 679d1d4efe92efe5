"""What a memory asks of its model, and what some models can do besides."""

from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
import torch
from jaxtyping import Bool, Float, Int, UInt8
from torch import Tensor

from scenemem.frames import Cameras, Frames
from scenemem.geometry import GroundPoses, Poses
from scenemem.memory.plan import FloorPlan, Nearby
from scenemem.memory.state import State

type Code = Float[Tensor, "view row column channel"]
type Rendered = UInt8[Tensor, "view height width 3"]


class Sight(NamedTuple):
    image: Any
    depth: Any
    """Along the optical axis, in the units of the poses; infinite in the sky."""
    confidence: Any
    """From 0, where the pixel is a guess, to 1, where views agree on it."""


class Remembering(Protocol):
    """Poses are in the model's frame, which `upright` takes a user's to."""

    config: Any
    upright: Poses
    source: str | None

    @property
    def device(self) -> torch.device: ...
    def identity(self) -> str: ...
    def is_identified_by(self, text: str) -> bool: ...
    def new_state(self, scenes: int, fade: float, views: int | None) -> State: ...
    def stand(self, state: Any, ground: GroundPoses, scenes: Int[np.ndarray, " view"]) -> Poses: ...
    def check_cameras(self, cameras: Cameras) -> None: ...
    def check_frames(self, frames: Frames) -> None: ...
    def observe(self, state: Any, frames: Frames) -> None: ...
    def render(self, state: Any, cameras: Cameras, generator: Any) -> Rendered: ...
    def code(self, state: Any, cameras: Cameras) -> Code: ...


class SceneMap(Protocol):
    """One scene's geometry. Points in space and poses are in the model's frame."""

    @property
    def upright(self) -> Poses:
        """From the model's frame to the one with z up, in which ground points lie."""

    @property
    def spacing(self) -> float: ...

    def occupancy(
        self, points: Float[np.ndarray, "point xy_or_xyz"]
    ) -> tuple[Float[np.ndarray, " point"], Bool[np.ndarray, " point"]]:
        """The probability of an obstacle, and whether the point was seen."""

    def floor_plan(self, height: float | None) -> FloorPlan: ...

    def square(self, finest: float) -> float:
        """The side of the squares to plan on; at least `finest`, if it has a choice."""

    def nearby(self, pose: Poses, upright: Poses, spacing: float) -> Nearby:
        """The ground about a camera, in squares of that side and in the frame that `upright` turns
        to. Its cost does not grow with the scene."""

    def locate(self, frames: Frames, count: int) -> Poses:
        """The last frame's pose, best first. The frames' own poses may be in any frame."""

    def surface(self) -> tuple[Float[np.ndarray, "point 3"], UInt8[np.ndarray, "point 3"]]: ...


@runtime_checkable
class Spatial(Protocol):
    """A model whose cells have places, so that it works wherever the scene lies."""

    def keys(self, state: Any, scene: int) -> Float[np.ndarray, "tile cell 3"]: ...


@runtime_checkable
class Mapping(Protocol):
    """A model that knows where surfaces are."""

    def look(self, state: Any, cameras: Cameras) -> Sight: ...
    def scene_map(self, state: Any, scene: int) -> SceneMap: ...

    def usual_camera(
        self, state: Any, scene: int
    ) -> tuple[Float[np.ndarray, "4"], tuple[int, int]]:
        """The lens of its renders, in shares of their sides, and the size that it works at."""
