"""Stream other programs' files, or arrays, as frames or into a dataset."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scenemem import files
from scenemem.bars import progress_bar
from scenemem.data.conventions import Convention
from scenemem.data.importers import arrays, doubts, trajectory
from scenemem.data.importers.capture import Capture, Format, blaming
from scenemem.data.importers.discovery import Found, discover
from scenemem.data.importers.folders import has_images
from scenemem.data.importers.framing import Framing
from scenemem.data.importers.options import PARTICULAR, ImportOptions
from scenemem.data.importers.pictures import lens_size
from scenemem.data.importers.video import is_video
from scenemem.data.lens import Lens, Size
from scenemem.data.store import write_dataset
from scenemem.frames import MAX_VIEWS, Frames, concatenate


@dataclass
class Imported:
    scenes: int = 0
    views: int = 0
    image_size: tuple[int, int] = (0, 0)
    notes: list[str] = field(default_factory=list)
    """What was left out or assumed."""


class _Settled(NamedTuple):
    source: object
    capture: Capture
    """With its poses in our convention."""
    read_as: Convention


class Scene:
    """One scene's frames. Iterating decodes them in order, a few at a time."""

    def __init__(self, settled: _Settled, framing: Framing) -> None:
        self._source, self._capture, self.read_as = settled
        self._framing = framing
        self.size: Size = framing.size
        self.notes: list[str] = list(self._capture.notes)
        """What was left out or assumed."""

    def __len__(self) -> int:
        return len(self._capture.poses)

    def __iter__(self) -> Iterator[Frames]:
        with blaming(self._source):
            yield from self._framing.parts(self._capture)


def open_scenes(paths: Sequence[files.PathLike], **options: Any) -> Iterator[Scene]:
    """Each scene in these files or folders, in its own shape. `options` are `ImportOptions`."""
    found, settings = _find(paths, ImportOptions(**options))
    for each in _read(found, settings):
        yield Scene(each, _framing([each], settings, settings.size is not None))


def read_scenes(paths: Sequence[files.PathLike], **options: Any) -> Iterator[Frames]:
    """As `open_scenes`, with each scene whole."""
    return (concatenate(list(scene)) for scene in open_scenes(paths, **options))


def import_files(paths: Sequence[files.PathLike], out: files.PathLike, **options: Any) -> Imported:
    """Convert files, or folders of them. `options` are the fields of `ImportOptions`."""
    found, settings = _find(paths, ImportOptions(**options))
    target = files.as_path(out)
    if target.exists() and any(target.samefile(path) for _, path in found.sources):
        raise ValueError(f"{out} is one of the files to import")
    return _write(_read(found, settings), out, settings, packed=found.sources[0][0].packed)


def import_arrays(
    images: Any,
    poses: Any,
    out: files.PathLike,
    *,
    intrinsics: Any = None,
    depth: Any = None,
    mask: Any = None,
    **options: Any,
) -> Imported:
    """Convert uint8 RGB `images`, (views, H, W, 3), with their `poses`, (views, 3) as x, y and
    yaw or (views, 4, 4). For several scenes, add a first axis or pass lists of such arrays.

    `intrinsics`, `depth` and `mask` are as `Memory.write` takes them.
    """
    settings = ImportOptions(**options)
    _refuse_unused(settings, ("angles",), "arrays")

    def scenes() -> Iterator[_Settled]:
        convention = settings.convention("opencv")
        for number, parts in enumerate(arrays.scenes(images, poses, intrinsics, depth, mask)):
            with blaming(source := f"scene {number}"):
                capture = _checked(arrays.capture(*parts, settings))
                settled = _settle(source, capture, convention, None)
            yield settled

    return _write(scenes(), out, settings, packed=False)


def _find(paths: Sequence[files.PathLike], settings: ImportOptions) -> tuple[Found, ImportOptions]:
    if isinstance(paths, str | Path):
        paths = [paths]
    given = [files.as_path(path) for path in paths]
    tables = [path for path in given if path.suffix.lower() in trajectory.SUFFIXES]
    others = [path for path in given if path not in tables]
    if len(tables) == len(others) == 1 and not settings.images and _is_footage(others[0]):
        settings, given = replace(settings, images=others[0]), tables
    found = discover(given)
    formats = dict.fromkeys(kind for kind, _ in found.sources)
    used = [name for kind in formats for name in kind.options]
    _refuse_unused(settings, used, " or ".join(kind.name for kind in formats))
    return found, settings


def _is_footage(path: Path) -> bool:
    return has_images(path) if path.is_dir() else is_video(path)


def _refuse_unused(settings: ImportOptions, used: Sequence[str], what: str) -> None:
    for name, purpose in PARTICULAR.items():
        if getattr(settings, name) and name not in used:
            raise ValueError(f"--{name.replace('_', '-')} is for {purpose}, not for {what}")


def _read(found: Found, settings: ImportOptions) -> Iterator[_Settled]:
    captures = (
        (path, capture, _usual(kind, settings))
        for kind, path in found.sources
        for capture in _captures(kind, path, settings)
    )
    if found.sources[0][0].packed:
        settled: Iterator[_Settled] = (_settle(*each, None) for each in captures)
    else:  # These hold only paths, so they can be kept, and one's pictures can speak for another.
        paths, listed, usual = zip(*captures, strict=True)
        shown = doubts.decide(paths, listed, usual)
        settled = iter(list(map(_settle, paths, listed, usual, shown, strict=True)))
    first = next(settled)
    yield first._replace(capture=first.capture._replace(notes=[*found.notes, *first.capture.notes]))
    yield from settled


def _captures(kind: Format, path: Path, settings: ImportOptions) -> Iterator[Capture]:
    with blaming(path):
        capture = None
        for capture in map(_checked, kind.read(path, settings)):
            if settings.intrinsics:
                if capture.lenses:
                    raise ValueError(
                        "--intrinsics is for files that state none, and it has its own"
                    )
                lens = Lens.from_opencv(*lens_size(capture.pictures[0]), settings.intrinsics)
                capture = capture.through(lens)
            if settings.depth_scale and capture.depth:
                scaled = [d and d._replace(per_unit=settings.depth_scale) for d in capture.depth]
                capture = capture._replace(depth=scaled)
            yield doubts.remaining(capture, settings)
        if capture is None:
            raise ValueError("it holds no scenes")


def _usual(kind: Format, settings: ImportOptions) -> Convention:
    convention = settings.convention(kind.axes)
    # A table's reader has seen to the order of its quaternions.
    return replace(convention, quaternion=None) if "columns" in kind.options else convention


def _settle(
    source: object, capture: Capture, usual: Convention, shown: Convention | None
) -> _Settled:
    with blaming(source):
        convention, note = doubts.settle(capture, usual, shown)
        poses, notes = doubts.poses_as(capture, convention), [*capture.notes, *filter(None, [note])]
    return _Settled(source, capture._replace(poses=poses, notes=notes), convention)


def _framing(scenes: Sequence[_Settled], settings: ImportOptions, training: bool) -> Framing:
    with blaming(scenes[0].source):
        captures = [each.capture for each in scenes]
        return Framing(captures, settings.max_side, training, settings.size)


def _write(
    scenes: Iterator[_Settled], out: files.PathLike, settings: ImportOptions, packed: bool
) -> Imported:
    training = packed or settings.size is not None
    known = [next(scenes)] if packed else list(scenes)
    framing = _framing(known, settings, training)
    result, notes = Imported(image_size=framing.size), dict[str, None]()
    partly_known = len({not each.capture.lenses for each in known}) > 1
    if partly_known:
        notes["Only some scenes have intrinsics, so the dataset keeps none."] = None

    def parts(scene: Scene) -> Iterable[Frames]:
        notes.update(dict.fromkeys(scene.notes))
        for part in scene:
            yield replace(part, intrinsics=None) if partly_known else part
            result.views += len(part)
            progress.update(len(part))

    total = None if packed else sum(len(each.capture.poses) for each in known)
    with progress_bar(desc="importing", unit=" views", total=total) as progress:
        streams = (parts(Scene(each, framing)) for each in chain(known, scenes))
        result.scenes = write_dataset(
            out, streams, settings.overwrite, known[0].read_as, as_taken=not training
        )
    return replace(result, notes=list(notes))


def _checked(capture: Capture) -> Capture:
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
    depth = capture.depth if capture.depth and any(capture.depth) else None
    masked = capture.masks and any(mask is not None for mask in capture.masks)
    return capture._replace(depth=depth, masks=capture.masks if masked else None)
