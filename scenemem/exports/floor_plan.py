"""A floor plan to look at, with its axes in the units of the poses."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from scenemem import files
from scenemem.remember import Memory

_UNSEEN, _CAMERAS = "#BFDDF2", "#D55E00"
_INCHES, _DOTS = 8, 150


def write(memory: Memory, path: Path, height: float | None = None) -> None:
    plan, views = memory.floor_plan(height), memory.views
    rows, columns = np.nonzero(~np.isnan(plan.occupancy))
    if not len(rows):
        raise ValueError("nothing was seen at that height")
    low = plan.corner + plan.spacing * np.array([columns.min() - 2, rows.min() - 2])
    high = plan.corner + plan.spacing * np.array([columns.max() + 3, rows.max() + 3])
    inches = np.maximum(_INCHES * (high - low) / (high - low).max(), 4) + 1

    figure = Figure(figsize=tuple(inches), layout="constrained")
    axes, shades = figure.subplots(), colormaps["gray_r"].with_extremes(bad=_UNSEEN)
    axes.imshow(plan.occupancy, shades, vmin=0, vmax=1, origin="lower", extent=plan.extent)
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), facecolor=_UNSEEN)
    axes.set(xlabel=_axis_name(memory.upright[0, :3]), ylabel=_axis_name(memory.upright[1, :3]))
    legend = {"obstacle": "black", "free": "white", "not seen": _UNSEEN}
    marks: list = [
        Patch(facecolor=fill, edgecolor="0.5", label=name) for name, fill in legend.items()
    ]
    if views is not None:
        x, y = (memory.upright @ views.poses)[:, :2, 3].T
        marks += axes.plot(x, y, ".", color=_CAMERAS, markersize=3, label="cameras")
    figure.legend(handles=marks, loc="outside lower center", ncols=4, frameon=False)
    with files.atomic(path) as staged:
        figure.savefig(staged, format=path.suffix[1:].lower(), dpi=_DOTS)


def _axis_name(direction: np.ndarray) -> str:
    """In the user's own frame, where up need not be z."""
    axis = np.abs(direction).argmax()
    if abs(direction[axis]) > 0.9999:
        return "-" * int(direction[axis] < 0) + "xyz"[axis]
    return "along ({:.2f}, {:.2f}, {:.2f})".format(*direction)
