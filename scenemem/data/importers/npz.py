"""The `.npz` files of Orario3D and of Memory Maze."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from scenemem import geometry
from scenemem.data.importers.capture import MAX_BYTES, Capture, Format
from scenemem.data.importers.folders import files_ending
from scenemem.data.importers.options import ImportOptions

_ORARIO3D, _MEMORY_MAZE = ("color", "pose"), ("image", "agent_pos", "agent_dir")
_ORARIO3D_EYE = 0.5  # Its files say z = 0.


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    arrays = _arrays(path)
    if len(arrays) == len(_ORARIO3D):
        yield from _orario3d(*arrays)
        return
    images, places, directions = arrays
    if images.ndim != 4 or not places.shape == directions.shape == (len(images), 2):
        raise ValueError(
            "expected image (steps, H, W, 3) with agent_pos and agent_dir (steps, 2), "
            f"got {images.shape}, {places.shape} and {directions.shape}"
        )
    yield Capture(images, memory_maze_poses(places, directions))


def memory_maze_poses(
    agent_pos: Float[np.ndarray, "*step 2"], agent_dir: Float[np.ndarray, "*step 2"]
) -> geometry.Poses:
    """The camera rides 0.45 tiles high and 0.075 ahead of the agent, and looks 5.7° down."""
    if not np.allclose(np.linalg.norm(agent_dir, axis=-1), 1, atol=0.05):
        raise ValueError("agent_dir holds NaN, or is not of length 1")
    yaw = np.arctan2(agent_dir[..., 1], agent_dir[..., 0])
    ground = np.concatenate([agent_pos + 0.075 * agent_dir, yaw[..., None]], -1)
    return geometry.tilt(geometry.ground_to_matrix(ground, 0.45), pitch=np.radians(-5.7))


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise ValueError(
                    f"more than {MAX_BYTES >> 30} GiB unpacked; split it into several files"
                )
        with np.load(path, allow_pickle=False) as arrays:
            yield arrays
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"cut, damaged or not an .npz file ({error})") from error


def _arrays(path: Path) -> list[np.ndarray]:
    with opened(path) as arrays:
        for names in (_ORARIO3D, _MEMORY_MAZE):
            if set(names) <= set(arrays):
                return [arrays[name] for name in names]
        raise ValueError(
            "expected the arrays images and poses, Orario3D's color and pose, or Memory Maze's "
            f"image, agent_pos and agent_dir; found {', '.join(arrays)}"
        )


def _orario3d(images: np.ndarray, poses: np.ndarray) -> Iterator[Capture]:
    """Images are BGR, and a pose is x, y, 0, sin yaw, cos yaw, 0, 0."""
    if images.ndim != 5 or poses.shape != (*images.shape[:2], 7):
        raise ValueError(
            "expected color (scenes, views, H, W, 3) and pose (scenes, views, 7), "
            f"got {images.shape} and {poses.shape}"
        )
    if not np.isfinite(poses).all():
        raise ValueError("a pose holds NaN or infinity")
    x, y, z, sin, cos, *rest = np.moveaxis(poses.astype(np.float64), -1, 0)
    if not (
        np.allclose(np.hypot(sin, cos), 1, atol=1e-2) and np.allclose([z, *rest], 0, atol=1e-6)
    ):
        raise ValueError("a pose is not of the form x, y, 0, sin yaw, cos yaw, 0, 0")
    matrices = geometry.ground_to_matrix(np.stack([x, y, np.arctan2(sin, cos)], -1), _ORARIO3D_EYE)
    return map(Capture, images[..., ::-1], matrices, strict=True)


FORMAT = Format(
    "Orario3D and Memory Maze (.npz)",
    lambda folder: files_ending(folder, (".npz",)),
    read,
    suffixes=(".npz",),
    packed=True,
)
