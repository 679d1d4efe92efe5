"""Stream other programs' files, or arrays, into a dataset."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from scenemem import files
from scenemem.data.conventions import Convention
from scenemem.data.importers import gqn, npz, trajectory, transforms
from scenemem.data.importers.capture import Capture
from scenemem.data.importers.discovery import discover
from scenemem.data.importers.folders import has_images
from scenemem.data.importers.framing import Framing
from scenemem.data.importers.lens import Lens
from scenemem.data.importers.options import ImportOptions
from scenemem.data.store import write_dataset
from scenemem.frames import MAX_VIEWS, Frames, as_poses

_READERS: dict[str, Callable[[Path, ImportOptions], Iterator[Capture]]] = {
    "npz": npz.read,
    "gqn": gqn.read,
    "transforms": transforms.read,
    "trajectory": trajectory.read,
}
_CHUNK = 256


@dataclass
class Imported:
    scenes: int = 0
    views: int = 0
    image_size: tuple[int, int] = (0, 0)
    notes: list[str] = field(default_factory=list)
    """What was left out or assumed."""


def import_files(paths: Sequence[files.PathLike], out: files.PathLike, **options: Any) -> Imported:
    """Convert files, or folders of them. `options` are the fields of `ImportOptions`."""
    settings, given = ImportOptions(**options), [Path(path) for path in paths]
    tables = [path for path in given if path.suffix.lower() in trajectory.SUFFIXES]
    others = [path for path in given if path not in tables]
    if len(tables) == len(others) == 1 and others[0].is_dir() and has_images(others[0]):
        settings, given = replace(settings, images=others[0]), tables
    kind, found = discover(given)
    if Path(out).exists() and any(map(Path(out).samefile, found)):
        raise ValueError(f"{out} is one of the files to import")
    if settings.intrinsics and kind != "trajectory":
        raise ValueError("--intrinsics is for images with a table of poses")
    if settings.angles and kind != "trajectory":
        raise ValueError("--angles is for tables of poses; this format fixes its own units")

    def captures() -> Iterator[tuple[object, Capture]]:
        for path in found:
            with _blaming(path):
                capture = None
                for capture in _READERS[kind](path, settings):
                    yield path, capture
                if capture is None:
                    raise ValueError("it holds no scenes")

    convention = settings.with_axes("opengl" if kind == "transforms" else "opencv")
    if kind == "trajectory":
        convention = replace(convention, quaternion=None)  # Its reader has seen to that.
    if not (kind == "transforms" or settings.intrinsics):
        return _write(captures(), out, settings, convention, ())
    # All lenses decide the framing. These captures hold only paths, so they can be kept.
    listed = list(captures())
    lenses = (lens for _, each in listed for lens in each.lenses or ())
    return _write(listed, out, settings, convention, lenses)


def import_arrays(images: Any, poses: Any, out: files.PathLike, **options: Any) -> Imported:
    """Convert uint8 RGB `images`, (views, H, W, 3), with their `poses`, (views, 3) as x, y and
    yaw or (views, 4, 4). For several scenes, add a first axis or pass lists of such arrays."""
    settings = ImportOptions(**options)
    if len(images) != len(poses) or not len(images):
        raise ValueError(f"got {len(images)} images or scenes of them, and {len(poses)} of poses")
    scenes = zip(images, poses, strict=True) if np.ndim(images[0]) == 4 else [(images, poses)]

    def captures() -> Iterator[tuple[object, Capture]]:
        for number, (pictures, places) in enumerate(scenes):
            with _blaming(f"scene {number}"):
                places = np.array(np.asarray(places), np.float64)
                if places.shape[1:] == (3,):
                    places[:, 2] = settings.radians(places[:, 2])
                capture = Capture(np.asarray(pictures), as_poses(places, settings.eye_height))
            yield f"scene {number}", capture

    return _write(captures(), out, settings, settings.with_axes("opencv"), ())


def _write(
    captures: Iterable[tuple[object, Capture]],
    out: files.PathLike,
    settings: ImportOptions,
    convention: Convention,
    lenses: Iterable[Lens],
) -> Imported:
    result, framing = Imported(), None
    progress = tqdm(desc="importing", unit=" views", leave=False, disable=None)

    def chunks(source: object, capture: Capture) -> Iterator[Frames]:
        nonlocal framing
        with _blaming(source):
            _check(capture)
            framing = framing or Framing(capture.pictures[0], settings.size, lenses)
            result.notes += [note for note in capture.notes if note not in result.notes]
            result.image_size, poses = framing.size, convention.apply(capture.poses)
            own: Sequence[Lens | None] = capture.lenses or (None,) * len(poses)
            for start in range(0, len(poses), _CHUNK):
                part = slice(start, start + _CHUNK)
                images = framing(list(capture.pictures[part]), own[part])
                yield Frames(images, poses[part])
                result.views += len(images)
                progress.update(len(images))

    with progress:
        scenes = (chunks(source, capture) for source, capture in captures)
        result.scenes = write_dataset(out, scenes, settings.overwrite, convention)
    return result


def _check(capture: Capture) -> None:
    pictures, poses = capture.pictures, capture.poses
    if poses.shape != (len(pictures), 4, 4) or not len(pictures):
        raise ValueError(f"it has {len(pictures)} images, and poses of shape {poses.shape}")
    if len(pictures) > MAX_VIEWS:
        raise ValueError(f"it has {len(pictures):,} views, and a scene can have {MAX_VIEWS:,}")
    first = pictures[0]
    if isinstance(first, np.ndarray) and (
        first.dtype != np.uint8 or first.ndim != 3 or first.shape[2] not in (3, 4) or not first.size
    ):
        raise ValueError(f"expected uint8 images (H, W, 3), got {first.dtype} {first.shape}")


@contextmanager
def _blaming(source: object) -> Iterator[None]:
    try:
        yield
    except (ValueError, MemoryError) as error:
        named = str(error).startswith(str(source))
        raise ValueError(str(error) if named else f"{source}: {error}") from error
