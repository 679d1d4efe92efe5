"""The images that go with a table of poses: files in a folder, or the frames of a video."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scenemem.data.importers import pairing, video
from scenemem.data.importers.capture import left_out, listed
from scenemem.data.importers.folders import (
    ImageFinder,
    entry,
    files_ending,
    has_images,
    images_in,
    is_backup,
    subfolders,
)
from scenemem.data.importers.pairing import Pairing
from scenemem.data.importers.pictures import Picture
from scenemem.data.importers.tables import Table, read_lines

_USUAL = "rgb", "color", "colour", "images", "image", "imgs", "img", "frames"
_NOT_COLOUR = re.compile("depth|mask|confidence|normal|semantic|segment|label", re.IGNORECASE)


class Paired(NamedTuple):
    pictures: list[Picture]
    pairing: Pairing
    notes: list[str]


def sources_in(folder: Path, others: Sequence[Path] = ()) -> list[Path]:
    """Folders of colour images, or else videos. `others` are subfolders not to look in."""
    folders = [path for path in subfolders(folder) if path not in others and has_images(path)]
    videos = files_ending(folder, video.SUFFIXES)
    inside = [p for p in folders if not (_NOT_COLOUR.search(p.name) or is_backup(p, folders))]
    films = [path for path in videos if not _NOT_COLOUR.search(path.name)]
    loose = [folder] * (len(_colour_images(folder)) > len(films))  # Not a video's preview.
    usual = [path for path in inside if path.name.lower() in _USUAL]
    any_but_depth = [path for path in folders + videos if "depth" not in path.name.lower()]
    return usual or loose + inside or films or any_but_depth


def pair(path: Path, table: Table, given: Path | None) -> Paired:
    """The pictures of the table at `path`, from beside it or from the `given` folder or video."""
    if given and not (given.is_dir() or (given.is_file() and video.is_video(given))):
        raise ValueError(f"--images {given} is not a folder or a video")
    folder, listing = given or path.parent, entry(path.parent, "rgb.txt")
    found: Sequence[Picture | None]
    if folder.is_dir() and (table.images or (listing and "time" in table.numbers)):
        names, paired = table.images or [], pairing.by_rows(range(len(table)))
        if listing and not table.images:
            stamps, names = read_listing(listing)
            paired = pairing.by_time(_times(table), stamps)
        finders = [ImageFinder(each) for each in (folder, *sources_in(folder))]
        found = [next(filter(None, (find(name) for find in finders)), None) for name in names]
    elif video.is_video(source := only_source(folder)):
        found, stamps = video.read_video(source)
        names = [f"frame {number}" for number in range(len(found))]
        paired = _pair_video(table, stamps)
    else:
        found = images = _colour_images(source)
        names, paired = [image.name for image in images], _pair_files(table, images)
    there = np.array([found[index] is not None for index in paired.images], bool)
    paired = paired.only(there)
    lost = [names[index] for index in np.setdiff1d(np.arange(len(names)), paired.images)]
    if not there.any():
        raise ValueError(f"no image goes with any of its poses: {listed(lost)}")
    notes = left_out(path, "for want of an image or a pose", lost)
    pictures = [picture for index in paired.images if (picture := found[index]) is not None]
    return Paired(pictures, paired, notes + [f"{path}: {paired.assumed}"] * bool(paired.assumed))


def read_listing(path: Path) -> tuple[np.ndarray, list[str]]:
    """Lines of a time and a file's name. The times come back in seconds."""
    lines = (
        re.fullmatch(r'\W*?(\d+\.?\d*)["\s,;]+(.+?)["\s,;]*', line) for line in read_lines(path)
    )
    rows = [line.groups() for line in lines if line and not line[0].lstrip().startswith("#")]
    if not rows:
        raise ValueError(f"{path.name} has no line of a timestamp and an image")
    stamps = np.array([float(stamp) for stamp, _ in rows])
    return pairing.in_seconds(stamps), [name for _, name in rows]


def _colour_images(folder: Path) -> list[Path]:
    images = images_in(folder)
    return [image for image in images if not _NOT_COLOUR.search(image.stem)] or images


def only_source(place: Path) -> Path:
    sources = sources_in(place) if place.is_dir() else [place]
    if len(sources) != 1:
        cause = f"there are images in {listed(sources)}" if sources else f"{place} has no images"
        raise ValueError(f"{cause}; name their folder or video with --images")
    return sources[0]


def _times(table: Table) -> np.ndarray:
    return pairing.in_seconds(table.numbers["time"], table.units.get("time"))


def _pair_files(table: Table, images: list[Path]) -> Pairing:
    numbers, count = pairing.numbers_in(images), len(table)
    frames, times = table.numbers.get("index"), table.numbers.get("time")
    ways = []
    if numbers is not None and times is not None:
        if _counts(times):
            ways.append(pairing.by_number(times, numbers))
        elif not pairing.is_count(numbers):
            units = dict.fromkeys((None, table.units.get("time")))
            ways += [pairing.by_time(_times(table), pairing.in_seconds(numbers, u)) for u in units]
    if numbers is not None and frames is not None:
        ways.insert(0, pairing.by_number(frames, numbers))
    best = max(ways, key=_certain_views, default=None)
    if best and 2 * len(best.images) >= min(count, len(images)):
        return best
    if best and numbers is not None and (frames is not None or not _counts(numbers)):
        name, own = ("frame numbers", frames) if frames is not None else ("times", times)
        raise ValueError(
            f"its {name} run {_span(own)}, but the images' names {_span(numbers)}; "
            "to pair them in order, name that column skip with --columns"
        )
    if len(images) == count:
        keys = frames if times is None else times
        return pairing.by_rows(range(count) if keys is None else keys.argsort(kind="stable"))
    if numbers is not None and times is None and _are_spaced_lines(numbers, count):
        return pairing.by_rows(numbers, "an image's number is taken as its line, from 0")
    raise _unpaired(count, len(images))


def _pair_video(table: Table, stamps: np.ndarray) -> Pairing:
    count, frames = len(table), table.numbers.get("index")
    if frames is not None:
        first = int(frames.min() > 0 and frames.max() == len(stamps))
        paired = pairing.by_number(frames, np.arange(len(stamps)) + first)
        if 2 * len(paired.images) < min(count, len(stamps)):
            raise _unpaired(count, len(stamps))
        unsure = frames.min() > 0 and not first and not paired.assumed
        return (
            paired._replace(assumed="the video's frames are counted from 0") if unsure else paired
        )
    if "time" not in table.numbers:
        if count != len(stamps):
            raise _unpaired(count, len(stamps))
        return pairing.by_rows(range(count))
    times = _times(table)
    if count == len(stamps):
        return pairing.by_rows(times.argsort(kind="stable"))
    if times.min() > stamps[-1] or times.max() > 2 * stamps[-1] + 1:
        raise ValueError(
            f"its times run {_span(times)} s, but the video's {_span(stamps)}; "
            "count them from the video's start, or add a column of frame numbers"
        )
    return pairing.by_time(times, stamps)


def _counts(times: np.ndarray) -> bool:
    """Whether a column of times holds the numbers of frames."""
    return bool(times.max() < 1e8 and not (times % 1).any())


def _are_spaced_lines(numbers: np.ndarray, lines: int) -> bool:
    """Whether images are every so many of a sequence whose table has a line for each frame."""
    gaps = _counts(numbers) and not pairing.is_count(numbers)
    return bool(gaps and numbers[0] == 0 and numbers.max() < lines)


def _certain_views(paired: Pairing) -> tuple[int, bool]:
    return len(paired.images), not paired.assumed


def _span(values: np.ndarray | None) -> str:
    assert values is not None
    return f"from {values.min():.15g} to {values.max():.15g}"


def _unpaired(poses: int, images: int) -> ValueError:
    return ValueError(
        f"it has {poses:,} poses for {images:,} images, and no names, numbers or "
        "timestamps that pair them"
    )
