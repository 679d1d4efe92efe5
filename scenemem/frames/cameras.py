"""Where views are taken from, and through which lens."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from scenemem import geometry

type Intrinsics = Float[np.ndarray, "*view 4"]
"""fx, fy, cx and cy in pixels. The image's corner is at 0, so pixel i has its centre at i + 0.5."""

_FOCAL_RANGE = 0.05, 100.0  # In image sides: fields of view from 169° to 0.6°.


@dataclass(frozen=True)
class Cameras:
    """Views to render or to read at. What is None is up to the memory."""

    poses: geometry.Poses
    scenes: Int[np.ndarray, " view"]
    """Which of a batch of memories each camera stands in."""
    intrinsics: Intrinsics | None = None
    size: tuple[int, int] | None = None
    """Height and width."""
    live: Any = None
    """The same poses as a float64 tensor, when gradients should reach them."""

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, index: slice | np.ndarray) -> "Cameras":
        return replace(
            self,
            poses=self.poses[index],
            scenes=self.scenes[index],
            intrinsics=None if self.intrinsics is None else self.intrinsics[index],
            live=None if self.live is None else self.live[index],
        )

    def stand_in(self) -> "Cameras":
        """One camera like these, whose render tells the shape of an empty result."""
        return Cameras(np.eye(4)[None], np.zeros(1, np.int64), None, self.size)


def as_poses(poses: Any, eye_height: float) -> geometry.Poses:
    """Checked matrices from (..., 3) as x, y and yaw, or from (..., 4, 4)."""
    poses = np.asarray(poses)
    if poses.dtype.kind not in "fiu" or not (
        poses.shape[-2:] == (4, 4) or poses.shape[-1:] == (3,)
    ):
        raise ValueError(
            "expected poses (..., 3) as x, y, yaw or (..., 4, 4) as camera-to-world, "
            f"got {poses.dtype} {poses.shape}"
        )
    if poses.shape[-1] == 3:
        with np.errstate(invalid="ignore"):
            poses = geometry.ground_to_matrix(poses, eye_height)
    poses = poses.astype(np.float64)
    geometry.check_rigid(poses)
    return poses


def as_intrinsics(
    intrinsics: Any, views: tuple[int, ...], size: tuple[int, ...] | None
) -> Intrinsics:
    """Checked rows (view, 4), from four numbers or a 3x3 matrix: one for all views, or one each.

    Without a size, only their form is checked.
    """
    given = np.asarray(intrinsics)
    if given.dtype.kind in "fiu" and given.shape in ((3, 3), (*views, 3, 3)):
        if np.any(given[..., [0, 1, 2, 2, 2], [1, 0, 0, 1, 2]] != (0, 0, 0, 0, 1)):
            raise ValueError("a camera matrix must be [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]")
        given = given[..., [0, 1, 0, 1], [0, 1, 2, 2]]
    if given.dtype.kind not in "fiu" or given.shape not in ((4,), (*views, 4)):
        raise ValueError(
            "expected intrinsics as fx, fy, cx, cy or as a 3x3 matrix, for all views or for each; "
            f"got {given.dtype} {given.shape}"
        )
    rows = np.broadcast_to(given, (*views, 4)).reshape(-1, 4).astype(np.float64)
    if size is None:
        return rows
    focal, centre = (rows / np.tile(size[::-1], 2)).reshape(-1, 2, 2).swapaxes(0, 1)
    fits = (focal > _FOCAL_RANGE[0]) & (focal < _FOCAL_RANGE[1]) & (centre > 0) & (centre < 1)
    if not fits.all():
        raise ValueError(
            f"the intrinsics {rows[~fits.all(1)][0].tolist()} do not suit an image {size[1]} wide "
            f"and {size[0]} high; expected fx, fy, cx, cy in its pixels, with the centre inside it"
        )
    return rows
