"""One scene from wherever a user has it: a dataset, importable files, or a simulated set."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import h5py
import numpy as np

from scenemem import files
from scenemem.data.fitting import open_fitted
from scenemem.data.importers.convert import open_scenes
from scenemem.data.importers.options import ImportOptions
from scenemem.data.sets import NAMES
from scenemem.data.store import SceneFile
from scenemem.frames import Frames

_CHUNK, _SIMULATED_VIEWS = 32, 200


class Recording(NamedTuple):
    parts: Iterable[Frames]
    """Its frames in order, read a few at a time."""
    views: int
    notes: list[str]
    """What was left out or assumed."""


def open_recording(
    paths: Sequence[files.PathLike],
    scene: int | None = None,
    options: ImportOptions = ImportOptions(),  # noqa: B008
    side: int | None = None,
) -> Recording:
    """The first scene by default. `side` is the shorter side that a model of one camera needs."""
    if scene is not None and scene < 0:
        raise ValueError(f"scenes are numbered from 0, not from {scene}")
    path = files.as_path(paths[0])
    simulated = str(paths[0]) in NAMES and not path.exists()
    stored = path.suffix.lower() in (".h5", ".hdf5") or h5py.is_hdf5(path)
    if not (simulated or stored):
        return _imported(paths, scene, replace(options, size=options.size or side))
    if len(paths) > 1 or replace(options, overwrite=False) != ImportOptions():
        raise ValueError(f"{path} is read as it is, with no other paths and no import options")
    if simulated:
        from scenemem.data.streams import Split, generator, simulate  # Files need no simulator.

        rng = generator(Split.TEST, 0, scene or 0)
        return Recording(
            [simulate(str(path), Split.TEST, rng, _SIMULATED_VIEWS)], _SIMULATED_VIEWS, []
        )
    return _stored(open_fitted(path) if side else SceneFile(path), scene)


def _stored(file: SceneFile, scene: int | None) -> Recording:
    number = scene or 0
    if number >= len(file):
        raise ValueError(f"{file.path} has scenes 0 to {len(file) - 1}, and no scene {number}")
    views = np.arange(file.view_counts[number])
    parts = (file.read(number, views[start : start + _CHUNK]) for start in views[::_CHUNK])
    several = scene is None and len(file) > 1
    return Recording(parts, len(views), [_first_of(f"{len(file):,}")] * several)


def _imported(
    paths: Sequence[files.PathLike], scene: int | None, options: ImportOptions
) -> Recording:
    scenes = open_scenes(paths, **vars(options))
    chosen = next(islice(scenes, scene, None), None)
    if chosen is None:
        raise ValueError(f"{paths[0]} has no scene {scene}; they are numbered from 0")
    several = scene is None and next(scenes, None) is not None
    return Recording(chosen, len(chosen), chosen.notes + [_first_of("several")] * several)


def _first_of(count: str) -> str:
    return f"This is the first of {count} scenes; --scene picks another."
