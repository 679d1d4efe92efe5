"""The HDF5 dataset format, described in docs/data.md."""

import hashlib
import json
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from scenemem import files
from scenemem.data.conventions import Convention
from scenemem.frames import MAX_SIDE, MAX_VIEWS, Frames, as_depth

MAX_SCENES = 10**8

_GATHERED_BYTES, _SPARE_BYTES = 2**22, 2**20
_READ_AS = "axes", "world_to_camera", "mirror_yaw", "yaw_zero"
_ARRAYS = {
    "images": np.uint8,
    "poses": np.float64,
    "intrinsics": np.float64,
    "depth": np.float32,
    "mask": np.bool_,
}
_PICTURES = "images", "depth", "mask"


def write_dataset(
    path: files.PathLike,
    scenes: Iterable[Frames | Iterable[Frames]],
    overwrite: bool = False,
    convention: Convention | None = None,
    as_taken: bool = False,
) -> int:
    """Stream scenes to a file that appears only once it is whole. Returns how many there were.

    A scene may come in parts. `convention` records how its poses were read. `as_taken` says
    that the images have yet to be fitted to a model of one fixed camera.
    """
    if os.path.lexists(files.as_path(path)) and not overwrite:
        raise ValueError(f"{path} already exists; choose another name, or pass --overwrite")
    with files.atomic(path) as staged:
        _claim_space(staged, _SPARE_BYTES)
        with h5py.File(staged, "w", locking=False, rdcc_nbytes=_SPARE_BYTES // 8) as file:
            _claim_space(staged, _SPARE_BYTES)
            file.attrs.update(files.stamp("dataset"))
            if convention:
                read_as = {key: getattr(convention, key) for key in _READ_AS}
                file.attrs["read_as"] = json.dumps(read_as)
            if as_taken:
                file.attrs["as_taken"] = True
            ends = np.fromiter(_write_views(file, scenes), np.int64)
            if not len(ends):
                raise ValueError(f"there are no scenes to write to {path}")
            _put(file, "scene_ends", ends, len(ends))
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
    waiting: list[dict[str, np.ndarray]] = []
    total = waiting_bytes = 0
    first = None

    def flush() -> None:
        for name in waiting[0] if waiting else ():
            rows = np.concatenate([arrays[name] for arrays in waiting])
            _put(file, name, rows, end=total)
        waiting.clear()

    for number, scene in enumerate(scenes):
        start = total
        for part in [scene] if isinstance(scene, Frames) else scene:
            part.check()
            first = first or part
            _check_alike(part, first, number)
            arrays = _arrays(part)
            if waiting and (waiting_bytes > _GATHERED_BYTES or arrays.keys() != waiting[0].keys()):
                flush()
                waiting_bytes = 0
            waiting.append(arrays)
            total, waiting_bytes = total + len(part), waiting_bytes + part.images.nbytes
            if total - start > MAX_VIEWS:
                raise ValueError(f"scene {number} has more than {MAX_VIEWS:,} views")
        if total == start:
            raise ValueError(f"scene {number} has no views")
        yield total
    flush()
    for name in file:
        file[name].resize(total, axis=0)


def _check_alike(part: Frames, first: Frames, number: int) -> None:
    if part.size != first.size:
        raise ValueError(
            f"scene {number} has images of shape {part.images.shape[1:]}, "
            f"but earlier scenes have {first.images.shape[1:]}"
        )
    if (part.intrinsics is None) != (first.intrinsics is None):
        raise ValueError(f"scene {number}: give intrinsics for all of a dataset's views, or none")


def _arrays(part: Frames) -> dict[str, np.ndarray]:
    """Copies, since the caller may fill the same buffers again."""
    if part.depth is not None:
        part = replace(part, depth=as_depth(part.depth, (len(part),), part.size))
    given = {name: getattr(part, name) for name in _ARRAYS}
    return {name: np.array(rows, _ARRAYS[name]) for name, rows in given.items() if rows is not None}


def _put(file: h5py.File, name: str, rows: np.ndarray, end: int) -> None:
    """Write the rows before `end`. Rows that are never written have no depth, and mask nothing."""
    shape = rows.shape[1:]
    if name not in file:
        file.create_dataset(
            name,
            (0, *shape),
            rows.dtype,
            maxshape=(None, *shape),
            chunks=(1 if name in _PICTURES else 2048 // math.prod(shape), *shape),
            fletcher32=True,
            compression="gzip" if name == "mask" else None,
            fillvalue=True if name == "mask" else None,
        )
    _claim_space(
        file.filename, file.id.get_filesize() + rows.nbytes + 64 * len(rows) + _SPARE_BYTES
    )
    file[name].resize(end, axis=0)
    file[name][end - len(rows) :] = rows


class SceneFile:
    """A dataset read lazily. It can be pickled, and each process opens its own handle.

    With `bare`, only images and poses are read.
    """

    def __init__(self, path: files.PathLike, bare: bool = False) -> None:
        self.path: Path = files.require_file(path)
        self._handle: tuple[int, dict[str, h5py.Dataset]] | None = None
        try:
            with h5py.File(self.path) as file:
                header, arrays = self._contents(file)
                images, ends = arrays["images"], arrays["scene_ends"]
                known = [name for name in _ARRAYS if name in arrays or name == "poses"]
                self.parts = known[:2] if bare else known
                """The parts of `Frames` that reading gives."""
                if images.ndim != 4 or max(images.shape[1:]) > MAX_SIDE or ends.size > MAX_SCENES:
                    raise ValueError(
                        f"{path}: {ends.size} scenes of images {images.shape} pass the limits"
                    )
                read_as = json.loads(header.get("read_as", '{"axes": "opencv"}'))
                self.convention = Convention(**read_as)
                self.as_taken = bool(header.get("as_taken"))
                self.image_size: tuple[int, int] = images.shape[1:3]
                self._bounds = np.append(0, ends[:]).astype(np.int64)
                self.view_counts = np.diff(self._bounds)
                if {len(arrays[name]) for name in known} != {self._bounds[-1] or -1}:
                    raise ValueError(
                        f"{path}: {', '.join(known)} and scene_ends disagree in length"
                    )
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
        if not 0 <= scene < len(self):
            raise ValueError(f"{self.path} has scenes 0 to {len(self) - 1}, and no scene {scene}")
        start, stop = self._bounds[scene], self._bounds[scene + 1]
        rows = np.arange(start, stop) if views is None else start + views
        try:
            found = Frames(**{name: self._rows(name, rows) for name in self.parts})
            found.check()
        except (OSError, ValueError) as error:
            raise ValueError(f"{self.path}: scene {scene} is damaged ({error})") from error
        return found

    def identity(self) -> str:
        """A fingerprint of a few views, followed by one of everything in the file."""
        return self._glance() + self._digest

    def is_identified_by(self, text: str) -> bool:
        """Runs of scenemem 0.1 noted the first half only. Where that differs, little is read."""
        glance = self._glance()
        return text == glance or (text.startswith(glance) and text == glance + self._digest)

    def _glance(self) -> str:
        total = hashlib.sha256(self._bounds.tobytes())
        for scene in np.linspace(0, len(self) - 1, 16).astype(int):
            first = SceneFile.read(self, scene, np.zeros(1, int))
            total.update(first.images.tobytes() + first.poses.tobytes())
        return total.hexdigest()[:16]

    @cached_property
    def _digest(self) -> str:
        total = hashlib.sha256()
        with h5py.File(self.path) as file:
            arrays = self._contents(file)[1]
            for name in sorted(arrays.keys() & _ARRAYS.keys()):
                step = max(1, _GATHERED_BYTES // arrays[name][0].nbytes)
                for start in range(0, len(arrays[name]), step):
                    try:
                        total.update(arrays[name][start : start + step].data)
                    except OSError as error:
                        raise ValueError(
                            f"{self.path}: its {name} are damaged ({error})"
                        ) from error
        return total.hexdigest()[:16]

    def _rows(self, name: str, rows: np.ndarray) -> np.ndarray:
        if self._handle is None or self._handle[0] != os.getpid():
            self._handle = os.getpid(), self._contents(h5py.File(self.path))[1]
        array, span = self._handle[1][name], slice(rows[0], rows[-1] + 1)
        if name not in _PICTURES:
            return array[span][rows - rows[0]].astype(np.float64)
        if span.stop - span.start == len(rows):
            return array[span]
        # h5py reads a list of rows far slower than the same rows one by one.
        return np.stack([array[row] for row in rows])

    def _contents(self, file: h5py.File) -> tuple[dict[str, Any], dict[str, h5py.Dataset]]:
        arrays = dict(file)
        return files.upgrade("dataset", self.path, file.attrs, arrays), arrays
