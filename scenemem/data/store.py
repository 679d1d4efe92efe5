"""The HDF5 dataset format, described in docs/data.md."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from scenemem import files
from scenemem.data.conventions import Convention
from scenemem.frames import MAX_SIDE, MAX_VIEWS, Frames, concatenate

MAX_SCENES = 10**8

_GATHERED_BYTES, _SPARE_BYTES = 2**22, 2**20
_READ_AS = "axes", "world_to_camera", "mirror_yaw"


def write_dataset(
    path: files.PathLike,
    scenes: Iterable[Frames | Iterable[Frames]],
    overwrite: bool = False,
    convention: Convention | None = None,
) -> int:
    """Stream scenes to a file that appears only once it is whole. Returns how many there were.

    A scene may come in parts. `convention` records how its poses were read.
    """
    if os.path.lexists(path) and not overwrite:
        raise ValueError(f"{path} already exists; choose another name, or pass --overwrite")
    with files.atomic(path) as staged:
        _claim_space(staged, _SPARE_BYTES)
        with h5py.File(staged, "w", locking=False, rdcc_nbytes=_SPARE_BYTES // 8) as file:
            _claim_space(staged, _SPARE_BYTES)
            file.attrs.update(files.stamp("dataset"))
            if convention:
                read_as = {key: getattr(convention, key) for key in _READ_AS}
                file.attrs["read_as"] = json.dumps(read_as)
            ends = np.fromiter(_write_views(file, scenes), np.int64)
            if not len(ends):
                raise ValueError(f"there are no scenes to write to {path}")
            _append(_growing(file, "scene_ends", (), np.int64, chunk=2048), ends)
            file.flush()
            size = file.id.get_filesize()
        os.truncate(staged, size)
    return len(ends)


def _claim_space(path: files.PathLike, size: int) -> None:
    """Grow a file ahead of HDF5, which crashes the process after a write that fails."""
    with Path(path).open("ab") as file:
        file.write(bytes(max(0, size - file.tell())))


def _write_views(file: h5py.File, scenes: Iterable[Frames | Iterable[Frames]]) -> Iterator[int]:
    """Yields the row after each scene's last. Small scenes are gathered, as each call is slow."""
    poses, images = _growing(file, "poses", (4, 4), np.float64, chunk=128), None
    waiting: list[Frames] = []
    total = waiting_bytes = 0

    def flush() -> None:
        if waiting:
            views = concatenate(waiting)
            _append(images, views.images)
            _append(poses, views.poses)
            waiting.clear()

    for number, scene in enumerate(scenes):
        start = total
        for part in [scene] if isinstance(scene, Frames) else scene:
            part.check()
            shape, total = part.images.shape[1:], total + len(part)
            if images is None:
                images, first_shape = _growing(file, "images", shape, np.uint8, chunk=1), shape
            if shape != first_shape:
                raise ValueError(
                    f"scene {number} has images of shape {shape}, "
                    f"but earlier scenes have {first_shape}"
                )
            if total - start > MAX_VIEWS:
                raise ValueError(f"scene {number} has more than {MAX_VIEWS:,} views")
            waiting.append(Frames(part.images.copy(), part.poses.copy()))
            waiting_bytes += part.images.nbytes
            if waiting_bytes > _GATHERED_BYTES:
                flush()
                waiting_bytes = 0
        yield total
    flush()


def _growing(file: h5py.File, name: str, shape: tuple[int, ...], dtype: type, chunk: int) -> Any:
    return file.create_dataset(
        name, (0, *shape), dtype, maxshape=(None, *shape), chunks=(chunk, *shape), fletcher32=True
    )


def _append(dataset: h5py.Dataset, rows: np.ndarray) -> None:
    needed = dataset.file.id.get_filesize() + rows.nbytes + 64 * len(rows) + _SPARE_BYTES
    _claim_space(dataset.file.filename, needed)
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
                read_as = json.loads(file.attrs.get("read_as", '{"axes": "opencv"}'))
                self.convention = Convention(**read_as)
                self.image_size: tuple[int, int] = images.shape[1:3]
                self._bounds = np.append(0, ends[:]).astype(np.int64)
                self.view_counts = np.diff(self._bounds)
                if not len(images) == len(poses) == self._bounds[-1] > 0:
                    raise ValueError(f"{path}: images, poses and scene_ends disagree in length")
                if not np.all((self.view_counts > 0) & (self.view_counts <= MAX_VIEWS)):
                    raise ValueError(f"{path}: every scene needs 1 to {MAX_VIEWS:,} views")
        except (OSError, KeyError, TypeError) as error:
            raise ValueError(f"{path}: cut, damaged or not an HDF5 dataset ({error})") from error

    def __len__(self) -> int:
        return len(self.view_counts)

    def __iter__(self) -> Iterator[Frames]:
        return map(self.read, range(len(self)))

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_handle": None}

    def read(self, scene: int, views: np.ndarray | None = None) -> Frames:
        """A whole scene, or the given views of it, which must be in increasing order."""
        start, stop = self._bounds[scene], self._bounds[scene + 1]
        try:
            if self._handle is None or self._handle[0] != os.getpid():
                file = h5py.File(self.path)
                self._handle = os.getpid(), file["images"], file["poses"]
            _, images, poses = self._handle
            if views is None:
                found = Frames(images[start:stop], poses[start:stop].astype(np.float64))
            else:
                # h5py reads a list of rows far slower than the same rows one by one.
                span = poses[start + views[0] : start + views[-1] + 1].astype(np.float64)
                found = Frames(
                    np.stack([images[row] for row in start + views]), span[views - views[0]]
                )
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
