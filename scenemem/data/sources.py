"""One face for simulated sets and files, as training and scoring need them."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Protocol, runtime_checkable

import numpy as np

from scenemem import files
from scenemem.data import streams
from scenemem.data.fitting import open_fitted
from scenemem.data.sets import NAMES, QUERIES, ROOMS, SETS, TEST_SCENES
from scenemem.data.store import SceneFile
from scenemem.data.streams import Split
from scenemem.frames import Frames, Trial, spaced

STRETCH = 20
"""Frames in a stretch that is held out for validation."""

_LONG, _FOLDS = 100, 5
_VALIDATION_SCENES = 16
_VALIDATION_VIEWS = 32
_SCENES_CHECKED, _VIEWS_CHECKED = 16, 16


@runtime_checkable
class Source(Protocol):
    image_size: tuple[int, int]
    context_range: tuple[int, int]
    """How many views training should write to a memory, at least and at most."""

    def draw(self, rng: np.random.Generator, views: int) -> Frames:
        """A training scene, with up to `views` views in random order."""

    def walk(self, rng: np.random.Generator, views: int) -> Frames:
        """Up to `views` consecutive views of a training scene."""

    def as_recorded(self) -> "Source":
        """The same scenes, in their own size and through their own lenses."""

    def check_trainable(self) -> None:
        """Raise ValueError if its poses cannot be those of its images."""

    def validation(self) -> Iterator[Trial]:
        """A few scenes that `draw` never gives."""

    def test(self, context: int | None = None) -> Iterator[Trial]: ...

    def identity(self) -> str: ...

    def is_identified_by(self, text: str) -> bool: ...


def open_source(data: files.PathLike) -> Source:
    if str(data) == ROOMS:
        return RoomSource(ROOMS)
    return MazeSource(str(data)) if str(data) in SETS else FileSource(open_file(data))


def unseen_part(source: Source, trained_on: Iterable[str]) -> tuple[Source, str]:
    """What weights that trained on these data can be tested on, and a note if it is not all."""
    if not isinstance(source, FileSource) or not any(map(source.is_identified_by, trained_on)):
        return source, ""
    start = f"these weights trained on {source.file.path}"
    if not len(source.held_out):
        return source, f"{start}, so the scores are of training scenes, and better than on new ones"
    unseen = copy.copy(source)
    unseen.tested = source.held_out
    return unseen, f"{start}, so only the {len(unseen.tested)} scenes that it held out are scored"


def open_file(data: files.PathLike) -> SceneFile:
    """For a name that could also have been a set's."""
    if not files.as_path(data).exists():
        raise ValueError(f"{data}: no such file or set ({', '.join(NAMES)})")
    return open_fitted(data)


def split(scene: Frames, context: int | None) -> Trial:
    if context is None:
        context = len(scene) - QUERIES if len(scene) > QUERIES else len(scene) // 2
    if not 0 < context < len(scene):
        raise ValueError(
            f"a scene of {len(scene)} views cannot give {context} of context and a query"
        )
    return Trial(scene[:context], scene[context:])


class SimulatedSource(ABC):
    image_size: tuple[int, int]
    context_range: tuple[int, int]

    def __init__(self, name: str) -> None:
        self.name = name

    def walk(self, rng: np.random.Generator, views: int) -> Frames:
        return streams.simulate(self.name, Split.TRAIN, rng, views)

    def draw(self, rng: np.random.Generator, views: int) -> Frames:
        return self.walk(rng, views)[rng.permutation(views)]

    def as_recorded(self) -> Source:
        return self

    def check_trainable(self) -> None:  # noqa: B027
        """Simulated poses are right."""

    def validation(self) -> Iterator[Trial]:
        scenes = streams.stream(self.name, Split.VALIDATION, _VALIDATION_SCENES)
        return map(self._trial, scenes)

    def test(self, context: int | None = None) -> Iterator[Trial]:
        views = None if context is None else context + QUERIES
        scenes = streams.stream(self.name, Split.TEST, TEST_SCENES, views=views, measured=True)
        return map(self._trial, scenes)

    def identity(self) -> str:
        return self.name

    def is_identified_by(self, text: str) -> bool:
        return text == self.name

    @abstractmethod
    def _trial(self, scene: Frames) -> Trial: ...


class MazeSource(SimulatedSource):
    image_size = (64, 64)

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.context_range = SETS[name].context_range

    def _trial(self, scene: Frames) -> Trial:
        return split(scene, None)


class RoomSource(SimulatedSource):
    image_size, context_range = streams.ROOM_SIZE, (4, 28)

    def _trial(self, scene: Frames) -> Trial:
        """The queries lie along the walk, since its end leads to places not yet seen."""
        asked = np.zeros(len(scene), bool)
        asked[(np.arange(1, 2 * QUERIES, 2) * len(scene)) // (2 * QUERIES)] = True
        return Trial(scene[~asked], scene[asked])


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
        self._training, self.held_out = usable[:cut], usable[cut:]
        self.tested = np.arange(len(file))
        counts = file.view_counts[self._training]
        self.context_range = (4, 28) if np.median(counts) >= _LONG else (4, 16)
        self._shares = np.maximum(counts / _LONG, 1).cumsum()
        self._stretches = [] if len(self.held_out) else self._choose_stretches()

    def draw(self, rng: np.random.Generator, views: int) -> Frames:
        return self._sample(self._training_scene(rng), rng, views)

    def walk(self, rng: np.random.Generator, views: int) -> Frames:
        scene = self._training_scene(rng)
        frames = self._frames(scene, 0, self.file.view_counts[scene])
        start = rng.integers(max(len(frames) - views, 0) + 1)
        return self.file.read(scene, frames[start : start + views])

    def as_recorded(self) -> Source:
        return FileSource(SceneFile(self.file.path))

    def check_trainable(self) -> None:
        scenes = self._training[spaced(len(self._training), _SCENES_CHECKED)]
        if 2 * sum(map(self._is_stuck, scenes)) > len(scenes):
            raise ValueError(
                f"{self.file.path}: the images change while the pose never does, so the poses "
                "cannot be theirs; check where they were read from"
            )

    def validation(self) -> Iterator[Trial]:
        rng = np.random.default_rng(0)
        for scene in self.held_out:
            yield split(self._sample(scene, rng, _VALIDATION_VIEWS), None)
        for scene, start in self._stretches:
            frames = self._frames(scene, start - 3 * STRETCH, start + 4 * STRETCH)
            queries = np.arange(start, start + STRETCH, 2)
            yield Trial(self.file.read(scene, frames[::4]), self.file.read(scene, queries))

    def test(self, context: int | None = None) -> Iterator[Trial]:
        scenes = self.longer_than(context or 1)
        if not len(scenes):
            raise ValueError(
                f"{self.file.path}: scenes of up to {self.file.view_counts[self.tested].max()} "
                f"views cannot give {context} of context and a query"
            )
        return (split(self.file.read(scene), context) for scene in scenes)

    def test_stretches(self, length: int) -> Iterator[Trial]:
        """Five trials a scene, which in turn hold out every fifth stretch of `length` views."""
        if length < 1 or not len(scenes := self.longer_than(length)):
            longest = self.file.view_counts[self.tested].max()
            raise ValueError(f"a scene of {longest} views has no stretches of {length}")
        for scene in map(self.file.read, scenes):
            turn = np.arange(len(scene)) // length % _FOLDS
            yield from (Trial(scene[turn != each], scene[turn == each]) for each in np.unique(turn))

    def longer_than(self, views: int) -> np.ndarray:
        """The scenes to test that have more views than this."""
        return self.tested[self.file.view_counts[self.tested] > views]

    def identity(self) -> str:
        return self.file.identity()

    def is_identified_by(self, text: str) -> bool:
        return self.file.is_identified_by(text)

    def _training_scene(self, rng: np.random.Generator) -> int:
        return self._training[np.searchsorted(self._shares, rng.uniform(0, self._shares[-1]))]

    def _is_stuck(self, scene: int) -> bool:
        views = self.file.read(scene, spaced(self.file.view_counts[scene], _VIEWS_CHECKED))
        return not np.ptp(views.poses, axis=0).any() and bool(np.ptp(views.images, axis=0).any())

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
