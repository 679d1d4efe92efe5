"""Fit a model's geometry to a dataset: the up axis, the cell size, the range and the levels."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from scenemem import geometry
from scenemem.data import survey
from scenemem.data.sources import MazeSource, Source
from scenemem.geometry import Poses
from scenemem.memory.lattice import Lattice
from scenemem.memory.protocols import Spatial
from scenemem.models.config import PRESETS, ModelConfig
from scenemem.models.weights import class_of
from scenemem.pretrain.config import Geometry

_MAZE = Lattice()
"""The presets are in the units of our mazes, and are scaled as this is."""
_MOST_LEVELS = 8


def is_settled(model: ModelConfig) -> bool:
    """Whether its lattice is for some particular data, and no preset's."""
    return all(model.lattice != preset.lattice for preset in PRESETS.values())


def fit_geometry(
    model: ModelConfig, given: Geometry, source: Source, cameras: Poses, levels: int | None = None
) -> tuple[ModelConfig, str]:
    """The model with its geometry set, and a line that describes it.

    `levels` are those of trained weights, which cannot change.
    """
    if is_settled(model):
        return with_given(model, given, "as in the model's settings")
    up, lattice, origin = given.up or model.up, model.lattice, "as in the preset"
    if not isinstance(source, MazeSource):
        up = given.up or survey.find_up(cameras)
        if issubclass(class_of(model), Spatial):
            upright = geometry.upright(up)
            lattice, origin = _measured(lattice, _fixed(given), source, upright, upright @ cameras)
    lattice = replace(lattice, levels=levels or lattice.levels)
    return with_given(replace(model, lattice=lattice, up=up), given, origin)


def with_given(model: ModelConfig, given: Geometry, origin: str) -> tuple[ModelConfig, str]:
    """The model with what is given put in. `origin` says where the rest came from."""
    fixed = _fixed(given)
    named, up = list(fixed), fixed.pop("up", model.up)
    lattice = model.lattice.resized(fixed["spacing"]) if "spacing" in fixed else model.lattice
    model = replace(model, lattice=replace(lattice, **fixed), up=up)
    if named:
        origin += f"; given: {', '.join(named)}"
    lattice, line = model.lattice, "Up is ({:g}, {:g}, {:g})".format(*model.up)
    if issubclass(class_of(model), Spatial):
        line += (
            f"; cells are {lattice.spacing:g} apart, on {lattice.levels} levels from "
            f"{lattice.floor:g} to {lattice.top:g}, with a reach of {lattice.reach:g} ({origin})"
        )
    return model, line


def _fixed(given: Geometry) -> dict[str, Any]:
    return {name: value for name, value in asdict(given).items() if value is not None}


def _measured(
    preset: Lattice, fixed: dict[str, float], source: Source, upright: np.ndarray, cameras: Poses
) -> tuple[Lattice, str]:
    heights = cameras[:, 2, 3]
    if surfaces := survey.find_surfaces(source, upright):
        origin, floor, top = "measured from the views", surfaces.floor, surfaces.top
        # A cell suits an eighth of the width of a typical view.
        wanted = np.median(surfaces.depths) * np.tan(np.radians(surfaces.field_of_view / 2)) / 4
        finest = 1.3 * np.quantile(surfaces.depths, 0.75) * _MAZE.spacing / _MAZE.reach
    else:
        origin = "guessed from the cameras' spread, as the views overlap too little"
        wanted = finest = survey.spread(source) / 7 or _MAZE.spacing
        floor, top = np.quantile(heights, [0.05, 0.95]) + 2 * wanted * np.array([-1, 1])
    floor, top = fixed.get("floor", floor), fixed.get("top", top)
    thickness = max(top - floor, finest)
    levels = int(np.clip(thickness // wanted, _MAZE.levels, _MOST_LEVELS))
    spacing = float(f"{max(thickness / levels, finest):.3g}")

    def rounded(height: float) -> float:
        return round(float(height), 2 - int(np.floor(np.log10(spacing)))) + 0.0

    outside = max(floor - heights.min(), heights.max() - top, 0)
    lattice = replace(
        preset.resized(spacing),
        levels=levels,
        floor=rounded(floor + preset.floor * thickness),
        top=rounded(floor + preset.top * thickness),
        clearance=rounded(1.5 * outside),
    )
    return lattice, origin
