"""The live panel: render | observation | map | memory."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageDraw, ImageFont

from scenemem import files, geometry
from scenemem.frames import Frames, Pixels
from scenemem.memory.protocols import Mapping
from scenemem.models.base import SceneModel
from scenemem.models.gqn import NearestGqn
from scenemem.models.model import MemoryModel
from scenemem.remember import Memory
from scenemem.sim.layouts import FREE
from scenemem.viz.cells import dots
from scenemem.viz.figures import BLUE, ORANGE
from scenemem.viz.tours import Moment, Tour

SIDE = 204
_TILE, _REACH_CELLS = 8, 48
_GAP, _TITLE, _SKY_BLUE = 6, 22, "#56B4E9"


def write(memory: Memory, frames: Frames) -> float:
    """With as much of the frames as the model takes."""
    if isinstance(memory.model, SceneModel):
        frames = frames.bare()
    return memory.write(frames.images, frames.poses, frames.intrinsics, frames.depth, frames.mask)


def render(memory: Memory, frames: Frames) -> Pixels:
    """Through the frames' own cameras, if the model has none of its own."""
    if isinstance(memory.model, SceneModel):
        return memory.render(frames.poses)
    return memory.render(frames.poses, intrinsics=frames.intrinsics, size=frames.size)


def from_above(memory: Memory, poses: geometry.Poses | None) -> tuple[np.ndarray, np.ndarray]:
    """`dots`, without the ceiling over the last of these cameras."""
    places, colours = dots(memory)
    if isinstance(memory.model, SceneModel) or not len(places):
        return places, colours
    poses = memory.views.poses if poses is None else poses
    below = places[:, 2] < (memory.upright @ poses[-1])[2, 3] + memory.spacing
    return places[below], colours[below]


def draw_pointer(picture: Image.Image, centre: np.ndarray, yaw: float, size: float) -> None:
    angles = yaw + np.array([0, 2.5, -2.5])
    corners = centre + size * np.stack([np.cos(angles), -np.sin(angles)], 1)
    ImageDraw.Draw(picture).polygon(corners.ravel().tolist(), BLUE, "white")


class Watcher:
    """Follows a tour with a memory. Each frame is rendered from memory before it is written."""

    def __init__(self, model: MemoryModel, tour: Tour, number: int = 0, side: int = SIDE) -> None:
        self.model, self.tour, self._side = model, tour, side
        self.memory = model.new_memory(fade=0 if isinstance(model, NearestGqn) else tour.fade)
        self._poses: list[geometry.Poses] = []
        self._see(tour.start(number), rendered=True)

    def __len__(self) -> int:
        return len(self._poses)

    def advance(self, action: int | None = None, render: bool = True) -> bool:
        if moment := self.tour.advance(action):
            self._see(moment, render)
        return moment is not None

    @property
    def upright(self) -> geometry.Poses:
        return self.memory.upright

    @property
    def pose(self) -> geometry.Poses:
        """The latest, with z up."""
        return self.upright @ self._poses[-1]

    @property
    def poses(self) -> geometry.Poses:
        """So far, with z up."""
        return self.upright @ np.array(self._poses)

    @property
    def spacing(self) -> float:
        mapped = isinstance(self.model, Mapping)
        return self.memory.spacing if mapped else self.model.config.lattice.spacing

    @property
    def reach(self) -> float:
        """About how far from a camera cells are written."""
        if isinstance(self.model, SceneModel):
            return self.model.config.lattice.reach
        return _REACH_CELLS * self.spacing

    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        return from_above(self.memory, self._poses[-1][None])

    def map(self) -> Image.Image:
        """The true floor plan if there is one, and the path."""
        picture, layout = Image.new("RGB", (self._side, self._side), (245,) * 3), self.moment.layout
        if layout is not None:
            plan = Image.fromarray(np.where(layout[::-1] == FREE, 245, 70).astype(np.uint8))
            picture.paste(plan.resize(picture.size, Image.Resampling.NEAREST))
        draw = ImageDraw.Draw(picture)
        draw.line(self._pixels(self.poses[:, :2, 3]).ravel().tolist(), _SKY_BLUE)
        for centre in self._pixels(self.moment.targets).tolist():
            draw.circle(centre, self._side / 68, ORANGE)
        return self._with_camera(picture)

    def remembered(self, cells: tuple[np.ndarray, np.ndarray] | None = None) -> Image.Image:
        """The cells from above."""
        places, colours = cells or self.cells()
        corner, side = self._square()
        count = min(max(round(side / self.spacing), 1), 4 * self._side)
        x, y = np.floor((places[:, :2] - corner) * count / side).astype(int).T
        inside = (np.minimum(x, y) >= 0) & (np.maximum(x, y) < count)
        grid = np.full((count, count, 3), 255, np.uint8)
        grid[y[inside], x[inside]] = colours[inside]
        picture = Image.fromarray(grid[::-1]).resize(
            (self._side, self._side), Image.Resampling.NEAREST
        )
        return self._with_camera(picture)

    def panel(self, columns: int = 4) -> Image.Image:
        pictures = {
            "render from memory": Image.fromarray(self.render),
            "observation": Image.fromarray(self.moment.image),
            f"step {len(self) - 1}  {self.moment.remark}": self.map(),
            "memory": self.remembered(),
        }
        side, rows = self._side, -(-len(pictures) // columns)
        widths = [round(side * each.width / each.height) for each in pictures.values()]
        lefts = np.cumsum([0, *(np.reshape(widths, (rows, columns)).max(0) + _GAP)]).tolist()
        sheet = Image.new("RGB", (lefts[-1] - _GAP, rows * (_TITLE + side)), "white")
        for index, (title, picture) in enumerate(pictures.items()):
            left, top = lefts[index % columns], index // columns * (_TITLE + side)
            scaled = picture.resize((widths[index], side), Image.Resampling.NEAREST)
            sheet.paste(scaled, (left, top + _TITLE))
            ImageDraw.Draw(sheet).text((left, top + 3), title, "black", ImageFont.load_default(13))
        return sheet

    def _see(self, moment: Moment, rendered: bool) -> None:
        if rendered:
            self.render = render(self.memory, moment.frame)[0]
        write(self.memory, moment.frame)
        self.moment = moment
        self._poses.append(moment.pose)

    def _square(self) -> tuple[Float[np.ndarray, "2"], float]:
        """The corner and the side of the ground that is drawn. They change by whole tiles."""
        if self.moment.layout is not None:
            return np.zeros(2), len(self.moment.layout)
        tile, places = _TILE * self.spacing, self.poses[:, :2, 3]
        side = np.ceil((np.ptp(places, axis=0).max() + self.reach) / tile + 1)
        centre = (places.min(0) + places.max(0)) / 2 / tile
        return np.round(centre - side / 2) * tile, side * tile

    def _pixels(self, points: Float[np.ndarray, "point 2"]) -> Float[np.ndarray, "point 2"]:
        corner, side = self._square()
        return (points - corner) * (self._side / side) * (1, -1) + (0, self._side)

    def _with_camera(self, picture: Image.Image) -> Image.Image:
        ground = geometry.matrix_to_ground(self.pose)
        draw_pointer(picture, self._pixels(ground[None, :2])[0], ground[2], self._side / 34)
        return picture


def walk(
    model: MemoryModel,
    tour: Tour,
    number: int = 0,
    steps: int = 1000,
    every: int = 2,
    side: int = SIDE,
    columns: int = 4,
) -> Iterator[Image.Image]:
    """A panel for every `every`th of a tour's first `steps` frames, in 1, 2 or 4 columns."""
    if min(steps, every) < 1:
        raise ValueError("steps and every must be at least 1")
    watcher = Watcher(model, tour, number, side)
    yield watcher.panel(columns)
    for step in range(1, steps):
        if not watcher.advance(render=step % every == 0):
            return
        if step % every == 0:
            yield watcher.panel(columns)


def save_gif(panels: Iterator[Image.Image], path: Path) -> None:
    first = next(panels)
    with files.atomic(path) as staged:
        first.save(staged, "gif", save_all=True, append_images=panels, duration=90, loop=0)
