"""RealEstate10K: a video's address, then lines of a time, intrinsics and a world-to-camera matrix.

The frames must have been fetched already: as a folder or a video with the text file's name.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from scenemem import geometry
from scenemem.data.importers import pairing, tables, video
from scenemem.data.importers.capture import Capture, Format, left_out
from scenemem.data.importers.folders import files_ending, images_in, starts
from scenemem.data.importers.options import ImportOptions
from scenemem.data.importers.pictures import Picture, lens_size
from scenemem.data.lens import Lens

_COLUMNS = 19


def _clips(folder: Path) -> list[Path]:
    def is_clip(path: Path) -> bool:
        address, *rows = starts(path).split("\n")
        return address.startswith("http") and bool(rows) and len(rows[0].split()) == _COLUMNS

    return list(filter(is_clip, files_ending(folder, (".txt",))))


def read(path: Path, options: ImportOptions) -> Iterator[Capture]:
    """Many of the videos are gone, so a clip without frames is no error."""
    clips = {
        clip: _frames_of(clip, options) for clip in (_clips(path) if path.is_dir() else [path])
    }
    if not any(clips.values()):
        raise ValueError("no clip has a folder or a video with its name; say where with --images")
    notes = left_out(path, "for want of frames", [clip.name for clip in clips if not clips[clip]])
    for clip, frames in clips.items():
        if frames:
            capture = _capture(clip, frames)
            yield capture._replace(notes=[*notes, *capture.notes])


def _frames_of(clip: Path, options: ImportOptions) -> Path | None:
    near = clip.parent, clip.parent / "images", clip.parent / "frames", clip.parent / "videos"
    names = clip.stem, starts(clip).split()[0].rpartition("=")[2]
    places = [
        root / (name + ending)
        for root in ([options.images] if options.images else near)
        for name in filter(lambda name: "/" not in name, names)
        for ending in ("", *video.SUFFIXES)
    ]
    return next((path for path in places if path.exists()), None)


def _capture(clip: Path, frames: Path) -> Capture:
    rows = tables.read_rows(clip)[1:]
    if set(map(len, rows)) != {_COLUMNS}:
        raise ValueError(f"{clip.name} has a line without {_COLUMNS} numbers")
    numbers = np.array(rows, np.float64)
    pictures: list[Picture]
    if frames.is_dir():
        stamps = pairing.numbers_in(images := images_in(frames))
        pictures = list(images)
        paired = pairing.by_number(numbers[:, 0], np.array([-1]) if stamps is None else stamps)
    else:
        pictures, stamps = video.read_video(frames)
        paired = pairing.by_time(numbers[:, 0] * 1e-6, stamps, blend=False)
    if not len(paired.images):
        raise ValueError(f"no frame in {frames.name} has one of the times in {clip.name}")
    lost = np.delete(numbers[:, 0], paired.rows).astype(np.int64).tolist()
    pictures, numbers = [pictures[index] for index in paired.images], numbers[paired.rows]
    matrices, size = numbers[:, 7:].reshape(-1, 3, 4), lens_size(pictures[0])
    poses = geometry.invert(geometry.compose(matrices[..., :3], matrices[..., 3]))
    lenses = [Lens(*size, *row) for row in (numbers[:, 1:5] * np.tile(size, 2)).tolist()]
    return Capture(pictures, poses, lenses, notes=left_out(clip, "for want of an image", lost))


FORMAT = Format(
    "RealEstate10K",
    lambda folder: [folder] if _clips(folder) else [],
    read,
    options=("images",),
    by_name=_clips,
)
