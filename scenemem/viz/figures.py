"""Still figures, as matplotlib `Figure`s."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import EngFormatter

from scenemem import files, geometry
from scenemem.frames import Pixels, Trial
from scenemem.sim.layouts import FREE, Layout
from scenemem.viz.figure import DPI, Figure

type Curves = Mapping[str, Float[np.ndarray, "2 point"]]

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, GREEN, ORANGE = "#0072B2", "#009E73", "#D55E00"
PALETTE = "#000000", "#E69F00", GREEN, "#56B4E9", ORANGE, BLUE, "#CC79A7"
UNSEEN = "#BFDDF2"
DASHES = "-", "--", "-.", ":"
_SHOWN, _MAP_INCHES = 5, 3.7
_CURVES = {
    "train/rmse": ("Scene model", "RMSE (0..255)"),
    "train/elbo_nats": ("ELBO", "nats an image"),
    "camera/field_of_view": ("Learned field of view", "degrees"),
    "play/reward": ("Agent, as it plays", "reward a step, over the last 200"),
    "play/return": ("Agent, by episode", "return of the latest episodes"),
    "play/spl": ("SPL", "of the latest episodes"),
}


def check_picture_name(
    path: Path, suffixes: Sequence[str] = (".png", ".jpg", ".pdf", ".svg")
) -> Path:
    """A slip in --out must not put a picture over weights or data."""
    if path.suffix.lower() not in suffixes:
        raise ValueError(f"{path}: the picture's name must end in {', '.join(suffixes)}")
    return path


def save(figure: Figure, path: Path) -> None:
    with files.atomic(check_picture_name(path)) as staged:
        figure.savefig(staged, format=path.suffix[1:].lower(), dpi=DPI)


def comparison(trials: Sequence[Trial], renders: Sequence[Mapping[str, Pixels]]) -> Figure:
    """For each scene: a map of its poses, its observations, and true over rendered queries."""
    rows = 2 + len(renders[0])
    height = max(_MAP_INCHES, 0.85 * rows) + 0.3
    figure = Figure(figsize=(11, len(trials) * height), layout="constrained")
    panels = figure.subfigures(len(trials), squeeze=False)[:, 0]
    for panel, (context, queries), rendered in zip(panels, trials, renders, strict=True):
        left, right = panel.subfigures(1, 2, width_ratios=(4, 7))
        plan = left.subplots()
        draw_cameras(plan, context.poses, BLUE, f"observed ({len(context)})")
        draw_cameras(plan, queries.poses[:_SHOWN], GREEN, "queries", numbered=True)
        plan.set(box_aspect=1, adjustable="datalim", xmargin=0.15, ymargin=0.15)
        plan.legend(loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False, ncols=2)

        grid = right.add_gridspec(rows, _SHOWN)
        table = [("observed", context.images), ("true", queries.images), *rendered.items()]
        for row, (name, images) in enumerate(table):
            for column, image in enumerate(images[:_SHOWN]):
                axes = right.add_subplot(grid[row, column])
                framed(axes, image, GREEN if row else BLUE, "" if column else name)
                if row == 1:
                    axes.set_title(str(column + 1), fontsize=10, pad=2)
    return figure


def learning_curves(runs: Mapping[str, Curves]) -> Figure:
    """A panel for each of the main curves that any of these runs has."""
    names = [name for name in _CURVES if any(name in curves for curves in runs.values())]
    figure = Figure(figsize=(4.2 * max(len(names), 1) + 0.4, 3.2), layout="constrained")
    if not names:
        figure.text(0.5, 0.5, "Nothing has been logged yet", ha="center")
    for column, name in enumerate(names, start=1):
        axes, (title, unit) = figure.add_subplot(1, len(names), column), _CURVES[name]
        for index, (label, curves) in enumerate(runs.items()):
            colour = PALETTE[(index + 4) % len(PALETTE)]
            if name in curves:
                held_out = curves.get(name.replace("train/", "validation/"), curves[name])
                if held_out is not curves[name]:
                    axes.plot(*curves[name], color=colour, alpha=0.25, label=f"{label}, batch")
                    label += ", held out"
                # A line through one point would not show.
                style = DASHES[index % len(DASHES)] + "o" * (held_out.shape[1] == 1)
                axes.plot(*held_out, style, color=colour, label=label)
        axes.set(title=title, xlabel="step", ylabel=unit, xlim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(
            axes.lines, [str(line.get_label()) for line in axes.lines], frameon=False, fontsize=8
        )
    return figure


def draw_layout(axes: Axes, layout: Layout, wall: str = "0.15") -> None:
    extent = 0, layout.shape[1], 0, layout.shape[0]
    colours = ListedColormap(["white", wall])
    axes.imshow(layout != FREE, colours, origin="lower", extent=extent, interpolation="nearest")
    axes.set(xlabel="x", ylabel="y")
    axes.tick_params(labelsize=8)


def framed(axes: Axes, image: np.ndarray, colour: str, label: str) -> None:
    axes.imshow(image, interpolation="nearest")
    axes.set(xticks=[], yticks=[])
    axes.set_ylabel(label, fontsize=10, rotation=0, ha="right", va="center")
    axes.spines[:].set(color=colour, linewidth=2.5)


def draw_cameras(
    axes: Axes,
    poses: geometry.Poses,
    colour: str,
    label: str,
    numbered: bool = False,
    arrows: bool = True,
) -> None:
    x, y, yaw = geometry.matrix_to_ground(poses).T
    axes.plot(x, y, "s" if numbered else "o", color=colour, markersize=3, label=label)
    if arrows:
        axes.quiver(x, y, np.cos(yaw), np.sin(yaw), color=colour, scale=9, width=0.012)
    for number, place in enumerate(zip(x, y, strict=True) if numbered else (), start=1):
        axes.annotate(str(number), place, (-9, 3), textcoords="offset points", fontsize=10)
    axes.set(aspect="equal", xlabel="x", ylabel="y")
    axes.margins(0.15)
    axes.tick_params(labelsize=8)
