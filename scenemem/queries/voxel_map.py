"""The map of a scene whose cells are voxels, as in `smn-any`."""

from dataclasses import dataclass

from scenemem.kept.place import Place


@dataclass(frozen=True)
class VoxelMap:
    place: Place
