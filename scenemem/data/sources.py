"""One face for simulated sets and files, as training and scoring need them."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from scenemem import files
from scenemem.data import streams
from scenemem.data.sets import QUERIES, SETS, TEST_SCENES
from scenemem.data.store import SceneFile
from scenemem.data.streams import Split
from scenemem.views import Views

_VALIDATION_SCENES = 16
_VALIDATION_VIEWS = 32


class Trial(NamedTuple):
    """Views to write, and other views of the same scene to predict."""

    context: Views
    queries: Views


class Source(Protocol):
    image_size: tuple[int, int]
    context_range: tuple[int, int]
    """How many views training should write to a memory, at least and at most."""

    def draw(self, rng: np.random.Generator, views: int) -> Views:
        """A training scene, with up to `views` views in random order."""

    def validation(self) -> Iterator[Trial]:
        """A few scenes that `draw` never gives."""

    def test(self, context: int | None = None) -> Iterator[Trial]: ...

    def fingerprint(self) -> str: ...


def open_source(data: files.PathLike) -> Source:
    if str(data) in SETS:
        return SimulatedSource(str(data))
    if not Path(data).exists():
        raise ValueError(f"{data}: no such file or set ({', '.join(SETS)})")
    return FileSource(SceneFile(data))


def _split(scene: Views, context: int | None) -> Trial:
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

    def draw(self, rng: np.random.Generator, views: int) -> Views:
        return streams.simulate(self.name, Split.TRAIN, rng, views)[rng.permutation(views)]

    def validation(self) -> Iterator[Trial]:
        scenes = streams.stream(self.name, Split.VALIDATION, _VALIDATION_SCENES)
        return (_split(scene, None) for scene in scenes)

    def test(self, context: int | None = None) -> Iterator[Trial]:
        views = None if context is None else context + QUERIES
        scenes = streams.stream(self.name, Split.TEST, TEST_SCENES, views=views)
        return (_split(scene, context) for scene in scenes)

    def fingerprint(self) -> str:
        return self.name


class FileSource:
    """Training leaves out one scene in fifty, from the end and 16 at most, for validation."""

    context_range = (4, 16)

    def __init__(self, file: SceneFile) -> None:
        self.file, self.image_size = file, file.image_size
        usable = np.flatnonzero(file.view_counts > 1)
        if not len(usable):
            raise ValueError(
                f"{file.path}: no scene has the two views that training and scoring need"
            )
        cut = len(usable) - min(len(usable) // 50, _VALIDATION_SCENES)
        self._training, self._held_out = usable[:cut], usable[cut:]

    def draw(self, rng: np.random.Generator, views: int) -> Views:
        return self._sample(rng.choice(self._training), rng, views)

    def validation(self) -> Iterator[Trial]:
        rng = np.random.default_rng(0)
        return (
            _split(self._sample(scene, rng, _VALIDATION_VIEWS), None) for scene in self._held_out
        )

    def test(self, context: int | None = None) -> Iterator[Trial]:
        return (_split(scene, context) for scene in self.file)

    def fingerprint(self) -> str:
        return self.file.fingerprint()

    def _sample(self, scene: int, rng: np.random.Generator, views: int) -> Views:
        count = self.file.view_counts[scene]
        chosen = rng.choice(count, min(views, count), replace=False)
        return self.file.read(scene, np.sort(chosen))[rng.permutation(len(chosen))]
