"""Frames of videos, and of other files that are read from their start."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from scenemem.data.importers.pictures import Picture

SUFFIXES = ".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm"
MAX_FRAMES = 10**6


class Reel:
    """Access by number to what can only be read in order. `start` yields a loader for each."""

    def __init__(self, start: Callable[[], Iterator[Callable[[], Any]]], count: int) -> None:
        self._start, self._count, self._next = start, count, count
        self._loaders: Iterator[Callable[[], Any]] = iter(())

    def pictures(self) -> list[Picture]:
        return [partial(self._read, number) for number in range(self._count)]

    def _read(self, number: int) -> np.ndarray | bytes:
        if number < self._next:
            self._loaders, self._next = self._start(), 0
        loader = next(islice(self._loaders, number - self._next, None), None)
        if loader is None:
            raise ValueError(f"frame {number} cannot be read; the file is cut or damaged")
        self._next = number + 1
        return loader()


def is_video(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_video(path: Path) -> tuple[list[Picture], np.ndarray]:
    """Its frames, and their times in seconds. Headers miscount, so it is played once."""
    times = [
        video.get(cv2.CAP_PROP_POS_MSEC) / 1000 for video in islice(_play(path), MAX_FRAMES + 1)
    ]
    if not 0 < len(times) <= MAX_FRAMES:
        raise ValueError(
            f"{path.name} is cut, damaged, or not a video of 1 to {MAX_FRAMES:,} frames"
        )
    reel = Reel(lambda: (partial(_pixels, video) for video in _play(path)), len(times))
    return reel.pictures(), np.array(times)


def _play(path: Path) -> Iterator[cv2.VideoCapture]:
    video = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)  # Poses are for the sensor's own way up.
    while video.grab():
        yield video


def _pixels(video: cv2.VideoCapture) -> np.ndarray:
    read, pixels = video.retrieve()
    if not read:
        raise ValueError("a frame of the video is damaged")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
