"""Still figures, as matplotlib `Figure`s."""

from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float, UInt8
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scenemem import geometry
from scenemem.data.sources import Trial

Pixels = UInt8[np.ndarray, "view height width 3"]
Curves = Mapping[str, Float[np.ndarray, "2 point"]]

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, GREEN, ORANGE = "#0072B2", "#009E73", "#D55E00"
_SHOWN = 5


def comparison(trials: Sequence[Trial], renders: Sequence[Mapping[str, Pixels]]) -> Figure:
    """For each scene: a map of its poses, its observations, and true over rendered queries."""
    rows = 1 + len(renders[0])
    figure = Figure(figsize=(11, len(trials) * (0.85 * rows + 0.35)), layout="constrained")
    panels = figure.subfigures(len(trials), squeeze=False)[:, 0]
    for panel, (context, queries), rendered in zip(panels, trials, renders, strict=True):
        left, right = panel.subfigures(1, 2, width_ratios=(_SHOWN, _SHOWN + 1))
        grid = left.add_gridspec(2, _SHOWN, height_ratios=(1, max(rows - 1, 1.3)))
        for column, image in enumerate(context.images[:_SHOWN]):
            _framed(left.add_subplot(grid[0, column]), image, BLUE, "" if column else "observed")
        plan = left.add_subplot(grid[1, :])
        _cameras(plan, context.poses, BLUE, f"observed ({len(context)})")
        _cameras(plan, queries.poses[:_SHOWN], GREEN, "queries", numbered=True)
        plan.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=8)

        table = right.subplots(rows, min(_SHOWN, len(queries)), squeeze=False)
        for row, (name, images) in zip(
            table, {"true": queries.images, **rendered}.items(), strict=True
        ):
            for column, axes in enumerate(row):
                _framed(axes, images[column], GREEN, "" if column else name)
        for column, axes in enumerate(table[0]):
            axes.set_title(str(column + 1), fontsize=8, pad=2)
    return figure


def learning_curves(model: Curves, agent: Curves) -> Figure:
    figure = Figure(figsize=(11, 3), layout="constrained")
    error, camera, balls = figure.subplots(1, 3)
    for axes, curves, name, colour, label in (
        (error, model, "train/rmse", "0.7", "training batch"),
        (error, model, "validation/rmse", BLUE, "held-out scenes"),
        (camera, model, "camera/field_of_view", BLUE, "learned"),
        (balls, agent, "play/return", ORANGE, "latest episodes"),
    ):
        axes.plot(*curves.get(name, ([], [])), color=colour, label=label)
    error.set(xlabel="step", ylabel="RMSE (0..255)", title="Scene model")
    camera.set(xlabel="step", ylabel="degrees", title="Field of view")
    balls.set(xlabel="environment step", ylabel="balls", title="Agent", ylim=(0, 15))
    balls.xaxis.set_major_formatter(lambda step, _: f"{step / 1000:g}k")
    for axes in (error, camera, balls):
        axes.legend(frameon=False)
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _framed(axes: Axes, image: np.ndarray, colour: str, label: str) -> None:
    axes.imshow(image, interpolation="nearest")
    axes.set(xticks=[], yticks=[])
    axes.set_ylabel(label, fontsize=8, rotation=0, ha="right", va="center")
    axes.spines[:].set(color=colour, linewidth=2.5)


def _cameras(
    axes: Axes, poses: geometry.Poses, colour: str, label: str, numbered: bool = False
) -> None:
    x, y, yaw = geometry.matrix_to_ground(poses).T
    axes.plot(x, y, "s" if numbered else "o", color=colour, markersize=3, label=label)
    axes.quiver(x, y, np.cos(yaw), np.sin(yaw), color=colour, scale=9, width=0.012)
    for number, place in enumerate(zip(x, y, strict=True) if numbered else (), start=1):
        axes.annotate(str(number), place, (-6, 2), textcoords="offset points", fontsize=7)
    axes.set(aspect="equal", box_aspect=1, adjustable="datalim")
    axes.margins(0.15)
    axes.tick_params(labelsize=7)
