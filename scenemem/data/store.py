"""The HDF5 dataset format, described in docs/data.md."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from scenemem import files
from scenemem.views import MAX_SIDE, Views

MAX_VIEWS = 100_000
"""Limit on one scene's views."""
MAX_SCENES = 10**8


def write_dataset(path: files.PathLike, scenes: Iterable[Views], overwrite: bool = False) -> int:
    """Stream scenes to a file that appears only once it is whole. Returns how many there were."""
    if os.path.lexists(path) and not overwrite:
        raise ValueError(f"{path} already exists; choose another name, or pass --overwrite")
    with files.atomic(path) as staged, h5py.File(staged, "w") as file:
        file.attrs.update(files.stamp("dataset"))
        poses = _growing(file, "poses", (4, 4), np.float64, chunk=128)
        ends = _growing(file, "scene_ends", (), np.int64, chunk=2048)
        images = None
        for scene in scenes:
            scene.check()
            if images is None:
                images = _growing(file, "images", scene.images.shape[1:], np.uint8, chunk=1)
            if scene.images.shape[1:] != images.shape[1:]:
                raise ValueError(
                    f"scene {len(ends)} has images of shape {scene.images.shape[1:]}, "
                    f"but earlier scenes have {images.shape[1:]}"
                )
            if len(scene) > MAX_VIEWS:
                raise ValueError(f"scene {len(ends)} has more than {MAX_VIEWS:,} views")
            _append(images, scene.images)
            _append(poses, scene.poses)
            _append(ends, np.array([len(poses)]))
        if images is None:
            raise ValueError(f"there are no scenes to write to {path}")
        return len(ends)


def _growing(file: h5py.File, name: str, shape: tuple[int, ...], dtype: type, chunk: int) -> Any:
    return file.create_dataset(
        name, (0, *shape), dtype, maxshape=(None, *shape), chunks=(chunk, *shape), fletcher32=True
    )


def _append(dataset: h5py.Dataset, rows: np.ndarray) -> None:
    dataset.resize(len(dataset) + len(rows), axis=0)
    dataset[-len(rows) :] = rows


class SceneFile:
    """A dataset read lazily. It can be pickled, and each process opens its own handle."""

    def __init__(self, path: files.PathLike) -> None:
        self.path: Path = files.require_file(path)
        self._handle: tuple[int, h5py.Dataset, h5py.Dataset] | None = None
        try:
            with h5py.File(self.path) as file:
                files.check_stamp(file.attrs, "dataset", path)
                images, poses, ends = file["images"], file["poses"], file["scene_ends"]
                if images.ndim != 4 or max(images.shape[1:]) > MAX_SIDE or ends.size > MAX_SCENES:
                    raise ValueError(
                        f"{path}: {ends.size} scenes of images {images.shape} pass the limits"
                    )
                self.image_size: tuple[int, int] = images.shape[1:3]
                self._bounds = np.append(0, ends[:]).astype(np.int64)
                self.view_counts = np.diff(self._bounds)
                if not len(images) == len(poses) == self._bounds[-1] > 0:
                    raise ValueError(f"{path}: images, poses and scene_ends disagree in length")
                if not np.all((self.view_counts > 0) & (self.view_counts <= MAX_VIEWS)):
                    raise ValueError(f"{path}: every scene needs 1 to {MAX_VIEWS:,} views")
        except (OSError, KeyError) as error:
            raise ValueError(f"{path}: cut, damaged or not an HDF5 dataset ({error})") from error

    def __len__(self) -> int:
        return len(self.view_counts)

    def __iter__(self) -> Iterator[Views]:
        return map(self.read, range(len(self)))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_handle": None}

    def read(self, scene: int, views: np.ndarray | None = None) -> Views:
        """A whole scene, or the given views of it, which must be in increasing order."""
        start, stop = self._bounds[scene], self._bounds[scene + 1]
        rows = slice(start, stop) if views is None else start + views
        try:
            if self._handle is None or self._handle[0] != os.getpid():
                file = h5py.File(self.path)
                self._handle = os.getpid(), file["images"], file["poses"]
            found = Views(self._handle[1][rows], self._handle[2][rows].astype(np.float64))
            found.check()
        except (OSError, ValueError) as error:
            raise ValueError(f"{self.path}: scene {scene} is damaged ({error})") from error
        return found

    def fingerprint(self) -> str:
        """Tells datasets apart without reading all of them."""
        total = hashlib.sha256(self._bounds.tobytes())
        for scene in np.linspace(0, len(self) - 1, 16).astype(int):
            first = self.read(scene, np.zeros(1, int))
            total.update(first.images.tobytes() + first.poses.tobytes())
        return total.hexdigest()[:16]
