"""Orario3D's `.npz` files: `color` in BGR, and `pose` as x, y, 0, sin yaw, cos yaw, 0, 0."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from scenemem import geometry
from scenemem.views import Views

EYE_HEIGHT = 0.5
"""Where the eye really is, although the files say z = 0."""
MAX_BYTES = 8 * 2**30
"""Limit on one file, unpacked."""


def find_files(paths: Iterable[Path]) -> list[Path]:
    """The named files, and the `.npz` files under the named folders with 2 before 10."""
    found: list[Path] = []
    for path in paths:
        if not path.exists():
            raise ValueError(f"{path}: no such file or folder")
        if not path.is_dir():
            found.append(path)
            continue
        inside = [
            file
            for file in path.rglob("*")
            if file.suffix.lower() == ".npz"
            and not file.is_dir()
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        ]
        if not inside:
            raise ValueError(f"{path}: no .npz files in this folder")
        found += sorted(
            inside, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file))
        )
    return list({file.resolve(): file for file in found}.values())


def read(path: Path) -> Iterator[Views]:
    try:
        for images, poses in zip(*_arrays(path), strict=True):
            scene = Views(images[..., ::-1], _matrices(poses))
            scene.check()
            yield scene
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise ValueError(f"{path}: cut, damaged or not an .npz file ({error})") from error
    except (ValueError, MemoryError) as error:
        raise ValueError(f"{path}: {error}") from error


def _arrays(path: Path) -> tuple[np.ndarray, np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(
                f"more than {MAX_BYTES >> 30} GiB unpacked; split it into several files"
            )
    with np.load(path, allow_pickle=False) as arrays:
        if not {"color", "pose"} <= set(arrays):
            raise ValueError(
                f"expected Orario3D's arrays color and pose, found {', '.join(arrays)}"
            )
        images, poses = arrays["color"], arrays["pose"]
    if images.ndim != 5 or poses.shape != (*images.shape[:2], 7):
        raise ValueError(
            "expected color (scenes, views, H, W, 3) and pose (scenes, views, 7), "
            f"got {images.shape} and {poses.shape}"
        )
    return images, poses


def _matrices(poses: np.ndarray) -> geometry.Poses:
    x, y, z, sin, cos, *rest = poses.astype(np.float64).T
    if not np.isfinite(poses).all():
        raise ValueError("a pose holds NaN or infinity")
    if not (
        np.allclose(np.hypot(sin, cos), 1, atol=1e-2) and np.allclose([z, *rest], 0, atol=1e-6)
    ):
        raise ValueError("a pose is not of the form x, y, 0, sin yaw, cos yaw, 0, 0")
    return geometry.ground_to_matrix(np.stack([x, y, np.arctan2(sin, cos)], -1), EYE_HEIGHT)
