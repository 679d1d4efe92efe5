"""Frames to write, paired with other frames to predict."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from scenemem import geometry
from scenemem.frames.posed import Frames


class Trial(NamedTuple):
    """Views to write, and other views of the same scenes to predict."""

    context: Frames
    target: Frames

    def moved(self, motion: geometry.Poses) -> "Trial":
        return Trial(self.context.moved(motion), self.target.moved(motion))


class Batch(NamedTuple):
    """One training step: views to write to some memories, and other views to ask of them."""

    context: Frames
    written_to: Int[np.ndarray, " view"]
    queries: Frames
    asked_of: Int[np.ndarray, " query"]
    repeats: float = 1.0
    """How many times each view is written."""

    def half(self, which: int) -> "Batch":
        """The first half of the memories, or the second, numbered anew."""
        size = (self.written_to.max() + 1) // 2
        written, asked = self.written_to // size == which, self.asked_of // size == which
        return Batch(
            self.context[written],
            self.written_to[written] % size,
            self.queries[asked],
            self.asked_of[asked] % size,
            self.repeats,
        )
