"""One face for simulated sets and files, as training and scoring need them."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from scenemem import files
from scenemem.data import streams
from scenemem.data.sets import QUERIES, SETS, TEST_SCENES
from scenemem.data.store import SceneFile
from scenemem.data.streams import Split
from scenemem.frames import Frames, Trial

STRETCH = 20
"""Frames in a stretch that is held out for validation."""

_LONG, _FOLDS = 100, 5
_VALIDATION_SCENES = 16
_VALIDATION_VIEWS = 32


class Source(Protocol):
    image_size: tuple[int, int]
    context_range: tuple[int, int]
    """How many views training should write to a memory, at least and at most."""

    def draw(self, rng: np.random.Generator, views: int) -> Frames:
        """A training scene, with up to `views` views in random order."""

    def validation(self) -> Iterator[Trial]:
        """A few scenes that `draw` never gives."""

    def test(self, context: int | None = None) -> Iterator[Trial]: ...

    def identity(self) -> str: ...

    def is_identified_by(self, text: str) -> bool: ...


def open_source(data: files.PathLike) -> Source:
    return SimulatedSource(str(data)) if str(data) in SETS else FileSource(open_file(data))


def open_file(data: files.PathLike) -> SceneFile:
    """For a name that could also have been a set's."""
    if not files.as_path(data).exists():
        raise ValueError(f"{data}: no such file or set ({', '.join(SETS)})")
    return SceneFile(data)


def split(scene: Frames, context: int | None) -> Trial:
    if context is None:
        context = len(scene) - QUERIES if len(scene) > QUERIES else len(scene) // 2
    if not 0 < context < len(scene):
        raise ValueError(
            f"a scene of {len(scene)} views cannot give {context} of context and a query"
        )
    return Trial(scene[:context], scene[context:])


class SimulatedSource:
    image_size = (64, 64)

    def __init__(self, name: str) -> None:
        self.name, self.context_range = name, SETS[name].context_range

    def draw(self, rng: np.random.Generator, views: int) -> Frames:
        return streams.simulate(self.name, Split.TRAIN, rng, views)[rng.permutation(views)]

    def validation(self) -> Iterator[Trial]:
        scenes = streams.stream(self.name, Split.VALIDATION, _VALIDATION_SCENES)
        return (split(scene, None) for scene in scenes)

    def test(self, context: int | None = None) -> Iterator[Trial]:
        views = None if context is None else context + QUERIES
        scenes = streams.stream(self.name, Split.TEST, TEST_SCENES, views=views)
        return (split(scene, context) for scene in scenes)

    def identity(self) -> str:
        return self.name

    def is_identified_by(self, text: str) -> bool:
        return text == self.name


class FileSource:
    """Training leaves out one scene in fifty for validation, from the end and 16 at most.

    With fewer scenes than that, it leaves out stretches of the long ones. Of a long scene it
    draws views that were taken close together in time, so that they overlap.
    """

    def __init__(self, file: SceneFile) -> None:
        self.file, self.image_size = file, file.image_size
        usable = np.flatnonzero(file.view_counts > 1)
        if not len(usable):
            raise ValueError(
                f"{file.path}: no scene has the two views that training and scoring need"
            )
        cut = len(usable) - min(len(usable) // 50, _VALIDATION_SCENES)
        self._training, self._held_out = usable[:cut], usable[cut:]
        counts = file.view_counts[self._training]
        self.context_range = (4, 28) if np.median(counts) >= _LONG else (4, 16)
        self._shares = np.maximum(counts / _LONG, 1).cumsum()
        self._stretches = [] if len(self._held_out) else self._choose_stretches()

    def draw(self, rng: np.random.Generator, views: int) -> Frames:
        index = np.searchsorted(self._shares, rng.uniform(0, self._shares[-1]))
        return self._sample(self._training[index], rng, views)

    def validation(self) -> Iterator[Trial]:
        rng = np.random.default_rng(0)
        for scene in self._held_out:
            yield split(self._sample(scene, rng, _VALIDATION_VIEWS), None)
        for scene, start in self._stretches:
            frames = self._frames(scene, start - 3 * STRETCH, start + 4 * STRETCH)
            queries = np.arange(start, start + STRETCH, 2)
            yield Trial(self.file.read(scene, frames[::4]), self.file.read(scene, queries))

    def test(self, context: int | None = None) -> Iterator[Trial]:
        return (split(scene, context) for scene in self.file)

    def test_stretches(self, length: int) -> Iterator[Trial]:
        """Five trials a scene, which in turn hold out every fifth stretch of `length` views."""
        for scene in self.file:
            if not 0 < length < len(scene):
                raise ValueError(f"a scene of {len(scene)} views has no stretches of {length}")
            turn = np.arange(len(scene)) // length % _FOLDS
            yield from (Trial(scene[turn != each], scene[turn == each]) for each in np.unique(turn))

    def identity(self) -> str:
        return self.file.identity()

    def is_identified_by(self, text: str) -> bool:
        return self.file.is_identified_by(text)

    def _choose_stretches(self) -> list[tuple[int, int]]:
        """The scene and first frame of each: about a twentieth of the frames, evenly spread."""
        places = [
            (scene, start)
            for scene in np.flatnonzero(self.file.view_counts >= _LONG).tolist()
            for start in range(2 * STRETCH, self.file.view_counts[scene] - 2 * STRETCH, STRETCH)
        ]
        count = min(-(-len(places) // 20), _VALIDATION_SCENES)
        return [places[(2 * index + 1) * len(places) // (2 * count)] for index in range(count)]

    def _frames(self, scene: int, start: int, stop: int) -> np.ndarray:
        """The frames in this range that training may use."""
        frames = np.arange(max(start, 0), min(stop, self.file.view_counts[scene]))
        for first in (first for which, first in self._stretches if which == scene):
            frames = frames[(frames < first) | (frames >= first + STRETCH)]
        return frames

    def _sample(self, scene: int, rng: np.random.Generator, views: int) -> Frames:
        count = span = self.file.view_counts[scene]
        if count >= _LONG:
            span = min(count, STRETCH + round(views * 2 * 5 ** rng.random()))
        start = rng.integers(count - span + 1)
        frames = self._frames(scene, start, start + span)
        chosen = rng.choice(frames, min(views, len(frames)), replace=False)
        return self.file.read(scene, np.sort(chosen))[rng.permutation(len(chosen))]
