"""A scene from above."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

MAX_CELLS = 4096**2
"""Limit on a floor plan, which is a dense grid."""


class FloorPlan(NamedTuple):
    occupancy: Float[np.ndarray, "y x"]
    """The probability of an obstacle; NaN where nothing was seen."""
    corner: Float[np.ndarray, "2"]
    """x and y of the grid's lower left corner."""
    spacing: float

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """For matplotlib's `imshow`, with `origin="lower"`."""
        (left, bottom), (rows, columns) = self.corner, self.occupancy.shape
        return left, left + columns * self.spacing, bottom, bottom + rows * self.spacing


class Nearby(NamedTuple):
    """The ground about a camera, in squares. Square (i, j) starts at (i, j) spacings."""

    occupancy: Float[np.ndarray, "x y"]
    """The probability of an obstacle; a guess where nothing was `seen`."""
    seen: Bool[np.ndarray, "x y"]
    first: Int[np.ndarray, "2"]
    """The lowest square."""
    field_of_view: float
    """The camera's, from left to right, in radians."""


def check_plan_size(shape: Int[np.ndarray, "2"]) -> None:
    if shape.astype(float).prod() > MAX_CELLS:
        raise ValueError(
            f"the memory spans {shape[0]:,} by {shape[1]:,} cells, and a plan can have "
            f"{MAX_CELLS:,}; ask occupancy() about the parts that you need"
        )
