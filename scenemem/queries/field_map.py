"""The map of a scene whose cells are read as a field of density, as in `smn`."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Bool, Float, UInt8

from scenemem.frames import Frames
from scenemem.geometry import Poses
from scenemem.memory.plan import FloorPlan, Nearby
from scenemem.memory.ray import normalise
from scenemem.memory.state import State
from scenemem.queries import field_ground, field_locate, nearby
from scenemem.queries.field_model import FieldModel


@dataclass(frozen=True)
class FieldMap:
    model: FieldModel
    state: State
    scene: int

    @property
    def upright(self) -> Poses:
        return np.eye(4)

    @property
    def spacing(self) -> float:
        return self.model.config.lattice.spacing

    def occupancy(
        self, points: Float[np.ndarray, "point xy_or_xyz"]
    ) -> tuple[Float[np.ndarray, " point"], Bool[np.ndarray, " point"]]:
        lattice, asked = self.model.config.lattice, (self.model, self.state.tiles, self.scene)
        if points.shape[1] == 2:
            return field_ground.occupancy(*asked, points, field_ground.level_at(self.model, None))
        levels = ((points[:, 2] - lattice.floor) / lattice.rise).round()
        chance, seen = np.full(len(points), 0.5, np.float32), np.zeros(len(points), bool)
        for level in np.intersect1d(levels, range(lattice.levels)).astype(int):
            at = levels == level
            chance[at], seen[at] = field_ground.occupancy(*asked, points[at, :2], level)
        return chance, seen

    def floor_plan(self, height: float | None) -> FloorPlan:
        level = field_ground.level_at(self.model, height)
        return field_ground.floor_plan(
            field_ground.ground(self.model, self.state.tiles, self.scene, level)
        )

    def square(self, finest: float) -> float:
        return self.spacing

    def nearby(self, pose: Poses, upright: Poses, spacing: float) -> Nearby:
        return nearby.in_field(self.model, self.state.tiles, self.scene, pose)

    def locate(self, frames: Frames, count: int) -> Poses:
        return field_locate.locate(self.model, self.state, self.scene, frames, count)

    def surface(self) -> tuple[Float[np.ndarray, "point 3"], UInt8[np.ndarray, "point 3"]]:
        """The cells of the plan's walls, and of the floor between them."""
        lattice, tiles, plan = self.model.config.lattice, self.state.tiles, self.floor_plan(None)
        coordinates, slots = tiles.contents(self.scene)
        places = lattice.cells_of(coordinates).reshape(-1, 3)
        x, y = ((places[:, :2] - plan.corner) / plan.spacing).astype(int).T
        occupancy, on_floor = plan.occupancy[y, x], places[:, 2] < lattice.floor + lattice.rise / 2
        shown = (occupancy >= 0.5) | ((occupancy < 0.5) & on_floor)
        # The usual reading pulls a barely seen cell to grey.
        colours = normalise(20 * tiles.take(slots).flatten(0, 1))[:, :3].cpu()
        return places[shown], (255 * (colours / 4 + 0.5)).clamp(0, 255).to(torch.uint8).numpy()[
            shown
        ]
