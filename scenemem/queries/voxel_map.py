"""The map of a scene whose cells are voxels, as in `smn-any`."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from jaxtyping import Bool, Float, UInt8

from scenemem import geometry
from scenemem.frames import Frames
from scenemem.geometry import GroundPoses, Poses
from scenemem.kept.place import Place
from scenemem.kept.voxels import FREE, HIT, WALKED, chance_of_surface
from scenemem.memory.lattice import Lattice
from scenemem.memory.plan import FloorPlan, Nearby
from scenemem.memory.probes import probe_points
from scenemem.queries import nearby, storeys
from scenemem.queries.surface import surface_points
from scenemem.queries.view_locate import locate

_READ_REACH, _READ_DROP = (
    40,
    3,
)  # Cells; the second is how far under the camera the lower ring lies.
_HALF_SEEN = 1.0  # The evidence at which a cell reads at half strength.
_LEVEL, _NEARBY = 1e-3, 32  # Cells: heights that count as one, and the trail around a camera.


@dataclass(frozen=True)
class VoxelMap:
    place: Place

    @cached_property
    def upright(self) -> Poses:
        return geometry.upright(self.place.trail.up())

    @property
    def spacing(self) -> float:
        return self.place.voxels.spacing

    def occupancy(
        self, points: Float[np.ndarray, "point xy_or_xyz"]
    ) -> tuple[Float[np.ndarray, " point"], Bool[np.ndarray, " point"]]:
        if points.shape[1] == 2 and self.place.written:
            return self._storey(None).occupancy(points)
        points = np.pad(points, ((0, 0), (0, 3 - points.shape[1])))
        parts = np.array_split(points, 1 + len(points) // 2**15)
        return chance_of_surface(
            np.concatenate([self.place.voxels.interpolated(part) for part in parts])
        )

    def floor_plan(self, height: float | None) -> FloorPlan:
        self._require_views()
        return self._storey(height).plan()

    def square(self, finest: float) -> float:
        return max(nearby.CELLS_A_SQUARE * self.spacing, finest)

    def nearby(self, pose: Poses, upright: Poses, spacing: float) -> Nearby:
        return nearby.in_voxels(self.place, pose, upright, spacing)

    def locate(self, frames: Frames, count: int) -> Poses:
        self._require_views()
        return locate(self.place, frames, count)

    def surface(self) -> tuple[Float[np.ndarray, "point 3"], UInt8[np.ndarray, "point 3"]]:
        """Pixels of the kept views that the cells agree with, a few to a cell."""
        self._require_views()
        return surface_points(self.place)

    def standing(self, ground: GroundPoses) -> Poses:
        """Each step of a walk asks this, so neither usual case looks at the whole trail."""
        trail, turn = self.place.trail, self.upright[:3, :3]
        last, nearby = turn @ trail.last, _NEARBY * self.spacing
        heights: float | np.ndarray
        if trail.extent(turn[2]) < _LEVEL * self.spacing:
            heights = float(turn[2] @ trail.points[0])
        elif np.abs(ground[:, :2] - last[:2]).max() < nearby / 4:
            around = trail.points[np.abs(trail.points - trail.last).max(1) < nearby]
            storey = storeys.Storey(self.place.voxels, turn, around, last[2])
            heights = storey.camera_heights(ground[:, :2])
        else:
            heights = self._storey(None).camera_heights(ground[:, :2])
        return self.upright.T @ geometry.ground_to_matrix(ground, heights)

    def around(self, pose: Poses) -> Float[np.ndarray, "ring bearing channel"]:
        """An agent's code: the cells on rings about the camera, at its height and a little lower.

        Each gives its colour and its two kinds of evidence, divided by all of its evidence. The
        last two channels are the logarithm of that evidence and whether a camera has been there.
        """
        level = self.upright @ pose
        points = probe_points(Lattice(self.spacing, reach=_READ_REACH * self.spacing), level[None])
        points = np.stack([points[0]] * 2, 2)
        points[..., 2] = level[2, 3] - np.array([0, _READ_DROP]) * self.spacing
        values = self.place.voxels.nearest(points @ self.upright[:3, :3])
        evidence = values[..., HIT, None] + values[..., FREE, None]
        shares = np.delete(values, WALKED, -1) / (evidence + _HALF_SEEN)
        familiar = [0.2 * np.log1p(evidence[:, :, 0]), values[:, :, 0, WALKED, None].clip(0, 1)]
        return np.concatenate([shares.reshape(*shares.shape[:2], -1), *familiar], -1)

    def _storey(self, height: float | None) -> storeys.Storey:
        """Kept until the cells, the last camera or the up axis change."""
        place, turn = self.place, self.upright[:3, :3]
        height = float(turn[2] @ place.trail.last) if height is None else height
        key = height, turn.tobytes()
        if place.tiles.cache.get(place.scene, [None])[0] != key:
            place.tiles.cache[place.scene] = (
                key,
                storeys.Storey(place.voxels, turn, place.trail.points, height),
            )
        return place.tiles.cache[place.scene][1]

    def _require_views(self) -> None:
        if not len(self.place.kept):
            raise ValueError("the memory is empty; write some views first")
