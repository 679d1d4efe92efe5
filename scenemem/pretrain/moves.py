"""How scenes are turned and shifted, in training and in scoring alike."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from scenemem import geometry
from scenemem.memory.protocols import Spatial
from scenemem.models.base import SceneModel
from scenemem.models.model import MemoryModel

_SHIFT = 100.0


class Moves(NamedTuple):
    """Random motions that keep a model from learning where its training scenes' walls lie."""

    turned: bool = False
    shift: float = 0.0
    """The most along each ground axis."""
    about: Float[np.ndarray, "3"] = np.zeros(3)

    @classmethod
    def suiting(cls, model: MemoryModel, shift: float = _SHIFT) -> "Moves":
        """A memory of fixed size cannot follow a shift, so its scenes only turn on the spot."""
        if not isinstance(model, SceneModel):
            return cls()
        if isinstance(model, Spatial):
            return cls(True, shift)
        return cls(model.config.teaching.turned, about=model.centre.double().numpy(force=True))

    def draw(self, rng: np.random.Generator) -> Float[np.ndarray, "4 4"]:
        if not self.turned:
            return np.eye(4)
        motion = geometry.random_ground_motion(rng, self.shift)
        motion[:3, 3] += self.about - motion[:3, :3] @ self.about
        return motion
