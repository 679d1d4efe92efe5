"""An animation rendered from the memory: along the walk that filled it, or else across its map."""

from pathlib import Path

import numpy as np
from jaxtyping import Float
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation, Slerp

from scenemem import files, geometry
from scenemem.bars import progress_bar
from scenemem.frames import spaced
from scenemem.memory.plan import FloorPlan
from scenemem.remember import Memory

MAX_FRAMES = 2000
_FEWEST, _MOST = 24, 300
_MILLISECONDS, _SHORT_SIDE, _CHUNK = 70, 240, 8
_PACE, _JUMP = 0.06, 1.5  # In radians, or in the distance that changes a view as much.


def write(memory: Memory, path: Path, frames: int | None = None) -> None:
    if frames is not None and not 2 <= frames <= MAX_FRAMES:
        raise ValueError(f"a fly-through has 2 to {MAX_FRAMES:,} frames, not {frames}")
    poses, pictures = flight(memory, frames), list[Image.Image]()
    for start in progress_bar(range(0, len(poses), _CHUNK), desc="rendering"):
        pictures += map(_enlarged, memory.render(poses[start : start + _CHUNK]))
    with files.atomic(path) as staged:
        pictures[0].save(
            staged,
            path.suffix[1:].upper(),
            save_all=True,
            append_images=pictures[1:],
            duration=_MILLISECONDS,
            loop=0,
        )


def flight(memory: Memory, frames: int | None = None) -> np.ndarray:
    """Poses at an even pace: 4x4 along a walk, or x, y and yaw across the map."""
    views = memory.views
    if views is not None and len(views) > 1:
        depth = memory.look(views.poses[spaced(len(views), 5)]).depth
        scale = np.median(depth[np.isfinite(depth)]) if np.isfinite(depth).any() else 1.0
        steps = _steps(views.poses, scale)
        if np.median(steps) < _JUMP / 2 and steps.any():
            return _along(views.poses, steps, frames)
    ground = _across(memory)
    poses = geometry.ground_to_matrix(ground, 0.0)
    return geometry.matrix_to_ground(_along(poses, _steps(poses, 8 * memory.spacing), frames))


def _steps(poses: geometry.Poses, scale: float) -> Float[np.ndarray, " step"]:
    turns = Rotation.from_matrix(poses[:, :3, :3])
    moves = np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1)
    return np.hypot(moves / scale, (turns[:-1].inv() * turns[1:]).magnitude())


def _along(
    poses: geometry.Poses, steps: Float[np.ndarray, " step"], frames: int | None
) -> geometry.Poses:
    """A jump is a cut, since a straight line across it might pass through walls."""
    jumps = steps > _JUMP
    reached = np.append(0, np.where(jumps, _PACE, steps + 1e-9).cumsum())
    frames = frames or int(np.clip(reached[-1] / _PACE, _FEWEST, _MOST))
    order = np.arange(len(poses))
    at = np.interp(np.linspace(0, reached[-1], frames), reached, order)
    at = np.where(jumps[np.minimum(at.astype(int), len(jumps) - 1)], at.round(), at)
    flown = np.tile(np.eye(4), (frames, 1, 1))
    flown[:, :3, :3] = Slerp(order, Rotation.from_matrix(poses[:, :3, :3]))(at).as_matrix()
    flown[:, :3, 3] = np.transpose([np.interp(at, order, axis) for axis in poses[:, :3, 3].T])
    return flown


def _across(memory: Memory) -> geometry.GroundPoses:
    """A route between the far ends of the open ground, facing ahead, and then a look around."""
    corners = memory.route(*_far_ends(memory.floor_plan()))
    reached = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())
    stops = np.linspace(0, reached[-1], 2 + int(reached[-1] / memory.spacing))
    points = np.transpose([np.interp(stops, reached, axis) for axis in corners.T])
    ahead = ndimage.gaussian_filter1d(np.gradient(points, axis=0), 2, axis=0, mode="nearest")
    walk = np.column_stack([points, np.arctan2(ahead[:, 1], ahead[:, 0])])
    return np.vstack([walk, walk[-1] + np.outer(np.linspace(0, np.pi, 9)[1:], [0, 0, 1])])


def _far_ends(plan: FloorPlan) -> Float[np.ndarray, "2 2"]:
    room = ndimage.distance_transform_edt(np.pad(plan.occupancy < 0.5, 1))[1:-1, 1:-1]
    if not room.any():
        raise ValueError("this memory keeps no walk, and has seen no open ground to fly over")
    regions = ndimage.label(room)[0]
    largest = regions == np.bincount(regions[regions > 0]).argmax()
    cells = np.argwhere(largest & (room >= min(2, room[largest].max())))[:, ::-1]
    first = cells[np.linalg.norm(cells - cells.mean(0), axis=1).argmax()]
    last = cells[np.linalg.norm(cells - first, axis=1).argmax()]
    return plan.corner + (np.stack([first, last]) + 0.5) * plan.spacing


def _enlarged(pixels: np.ndarray) -> Image.Image:
    picture, factor = Image.fromarray(pixels), -(-_SHORT_SIDE // min(pixels.shape[:2]))
    return picture.resize((picture.width * factor, picture.height * factor))
