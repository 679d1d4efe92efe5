"""The live panel: render | observation | map | memory."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw, ImageFont

from scenemem import files, geometry
from scenemem.models.gqn import NearestGqn
from scenemem.models.model import MemoryModel
from scenemem.sim.layouts import FREE
from scenemem.viz.cells import dots
from scenemem.viz.figures import BLUE, ORANGE
from scenemem.viz.tours import Moment, Tour

SIDE = 204
_GAP, _TITLE, _SKY_BLUE = 6, 22, "#56B4E9"


class Watcher:
    """Follows a tour with a memory. Each frame is rendered from memory before it is written."""

    def __init__(self, model: MemoryModel, tour: Tour, number: int = 0) -> None:
        self.model, self.tour = model, tour
        self.memory = model.new_memory(fade=0 if isinstance(model, NearestGqn) else tour.fade)
        self.poses: list[geometry.Poses] = []
        """So far, with z up."""
        self._see(tour.start(number), render=True)

    def advance(self, action: int | None = None, render: bool = True) -> bool:
        if moment := self.tour.advance(action):
            self._see(moment, render)
        return moment is not None

    def map(self) -> Image.Image:
        """The true floor plan if there is one, and the path."""
        picture, layout = Image.new("RGB", (SIDE, SIDE), (245,) * 3), self.moment.layout
        if layout is not None:
            plan = Image.fromarray(np.where(layout[::-1] == FREE, 245, 70).astype(np.uint8))
            picture.paste(plan.resize(picture.size, Image.Resampling.NEAREST))
        draw = ImageDraw.Draw(picture)
        draw.line(self._pixels(np.array(self.poses)[:, :2, 3]).ravel().tolist(), _SKY_BLUE)
        for centre in self._pixels(self.moment.targets).tolist():
            draw.circle(centre, 3, ORANGE)
        return self._with_camera(picture)

    def remembered(self, cells: tuple[np.ndarray, np.ndarray] | None = None) -> Image.Image:
        """The cells from above."""
        (places, colours), lattice = cells or dots(self.memory), self.model.config.lattice
        corner, side = self._square()
        count = min(max(round(side / lattice.spacing), 1), 4 * SIDE)
        x, y = np.floor((places[:, :2] - corner) * count / side).astype(int).T
        inside = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < count)
        grid = np.full((count, count, 3), 255, np.uint8)
        grid[y[inside], x[inside]] = colours[inside]
        picture = Image.fromarray(grid[::-1]).resize((SIDE, SIDE), Image.Resampling.NEAREST)
        return self._with_camera(picture)

    def panel(self) -> Image.Image:
        pictures = {
            "render from memory": Image.fromarray(self.render),
            "observation": Image.fromarray(self.moment.image),
            f"step {len(self.poses) - 1}  {self.moment.remark}": self.map(),
            "memory": self.remembered(),
        }
        widths = [round(SIDE * each.width / each.height) for each in pictures.values()]
        row = Image.new("RGB", (sum(widths) + 3 * _GAP, _TITLE + SIDE), "white")
        for index, (title, picture) in enumerate(pictures.items()):
            left = sum(widths[:index]) + index * _GAP
            row.paste(
                picture.resize((widths[index], SIDE), Image.Resampling.NEAREST), (left, _TITLE)
            )
            ImageDraw.Draw(row).text((left, 3), title, "black", ImageFont.load_default(13))
        return row

    def _see(self, moment: Moment, render: bool) -> None:
        if render:
            self.render = self.memory.render(moment.pose)
        self.memory.write(moment.image, moment.pose)
        self.moment = moment
        self.poses.append(self.model.upright @ moment.pose)

    def _square(self) -> tuple[Float[np.ndarray, "2"], float]:
        """The corner and the side of the ground that is drawn."""
        if self.moment.layout is not None:
            return np.zeros(2), len(self.moment.layout)
        lattice, places = self.model.config.lattice, np.array(self.poses)[:, :2, 3]
        side = np.ceil((np.ptp(places, axis=0).max() + lattice.reach) / lattice.tile_size + 1)
        centre = (places.min(0) + places.max(0)) / 2 / lattice.tile_size
        return np.round(centre - side / 2) * lattice.tile_size, side * lattice.tile_size

    def _pixels(self, points: Float[np.ndarray, "point 2"]) -> Float[np.ndarray, "point 2"]:
        corner, side = self._square()
        return (points - corner) * (SIDE / side) * (1, -1) + (0, SIDE)

    def _with_camera(self, picture: Image.Image) -> Image.Image:
        ground = geometry.matrix_to_ground(self.poses[-1])
        angles = ground[2] + np.array([0, 2.5, -2.5])
        outward = np.stack([np.cos(angles), -np.sin(angles)], 1)
        corners = self._pixels(ground[None, :2]) + 6 * outward
        ImageDraw.Draw(picture).polygon(corners.ravel().tolist(), BLUE, "white")
        return picture


def walk(
    model: MemoryModel, tour: Tour, number: int = 0, steps: int = 1000, every: int = 2
) -> Iterator[Image.Image]:
    """A panel for every `every`th of a tour's first `steps` frames."""
    if min(steps, every) < 1:
        raise ValueError("steps and every must be at least 1")
    watcher = Watcher(model, tour, number)
    yield watcher.panel()
    for step in range(1, steps):
        if not watcher.advance(render=step % every == 0):
            return
        if step % every == 0:
            yield watcher.panel()


def save_gif(panels: Iterator[Image.Image], path: Path) -> None:
    first = next(panels)
    with files.atomic(path) as staged:
        first.save(staged, "gif", save_all=True, append_images=panels, duration=90, loop=0)
