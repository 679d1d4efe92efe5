"""A memory's floor plan as a picture, with a camera and a route on it."""

import numpy as np
from jaxtyping import Float
from matplotlib.colors import to_rgb
from PIL import Image, ImageDraw

from scenemem import geometry
from scenemem.memory.plan import FloorPlan
from scenemem.viz.figures import ORANGE, UNSEEN
from scenemem.viz.panel import draw_pointer

type Points = Float[np.ndarray, "point 2"]

_CLEAR = 0.2
_MARGIN = 2  # In cells.


class Atlas:
    """A square about all that the plan has seen."""

    def __init__(self, plan: FloorPlan) -> None:
        self.plan, seen = plan, np.argwhere(np.isfinite(plan.occupancy))[:, ::-1]
        if not len(seen):
            raise ValueError("this memory has seen nothing here, so it has no map")
        cells = int(np.ptp(seen, axis=0).max()) + 1 + 2 * _MARGIN
        first = (seen.min(0) + seen.max(0) + 1 - cells) // 2
        self._corner, self.side = plan.corner + first * plan.spacing, cells * plan.spacing
        clear = plan.occupancy <= max(_CLEAR, np.nanmin(plan.occupancy))
        self.free = plan.corner + (np.argwhere(clear)[:, ::-1] + 0.5) * plan.spacing
        shades = np.nan_to_num(255 - 225 * plan.occupancy).astype(np.uint8)
        picture = Image.new("RGB", (cells, cells), tuple(round(255 * c) for c in to_rgb(UNSEEN)))
        known = Image.fromarray(np.isfinite(plan.occupancy))
        picture.paste(Image.fromarray(shades), tuple((-first).tolist()), known)
        self._picture = picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM)

    def point(self, share: tuple[float, float]) -> Float[np.ndarray, "2"]:
        """The ground under a place in the picture, from (0, 0) at its top left to (1, 1)."""
        return self._corner + self.side * np.array([share[0], 1 - share[1]])

    def nearest_free(self, point: Float[np.ndarray, "2"]) -> Float[np.ndarray, "2"]:
        return self.free[np.linalg.norm(self.free - point, axis=1).argmin()]

    def draw(self, size: int, pose: geometry.Poses, route: Points | None) -> Image.Image:
        shrinks = size < self._picture.width
        resample = Image.Resampling.BOX if shrinks else Image.Resampling.NEAREST
        picture = self._picture.resize((size, size), resample)
        if route is not None:
            corners, draw = self._pixels(route, size), ImageDraw.Draw(picture)
            draw.line(corners.ravel().tolist(), ORANGE, 3, "curve")
            draw.circle(corners[-1].tolist(), 5, ORANGE, "white")
        ground = geometry.matrix_to_ground(pose)
        draw_pointer(picture, self._pixels(ground[None, :2], size)[0].clip(0, size), ground[2], 9)
        return picture

    def _pixels(self, points: Points, size: int) -> Points:
        return (points - self._corner) / self.side * (size, -size) + (0, size)
