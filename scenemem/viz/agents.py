"""Figures of agents: their learning curves and their paths."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from scenemem.integrations.mazes import Episode
from scenemem.viz.figure import Figure
from scenemem.viz.figures import DASHES, ORANGE, PALETTE, Curves, draw_layout


def returns(runs: Mapping[str, Sequence[Curves]]) -> Figure:
    """Each agent's mean return while it trained, with the range over its runs."""
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for index, (name, curves) in enumerate(runs.items()):
        logged = [each["play/return"] for each in curves if "play/return" in each]
        if not logged:
            continue
        steps = np.linspace(max(x[0] for x, _ in logged), min(x[-1] for x, _ in logged), 200)
        values = np.array([np.interp(steps, *each) for each in logged])
        colour = PALETTE[index % len(PALETTE)]
        axes.plot(steps, values.mean(0), DASHES[index % len(DASHES)], color=colour, label=name)
        axes.fill_between(steps, values.min(0), values.max(0), color=colour, alpha=0.15, lw=0)
    axes.set(xlabel="environment step", ylabel="return of the latest training episodes")
    axes.xaxis.set_major_formatter(lambda step, _: f"{step / 1000:g}k")
    axes.spines[["top", "right"]].set_visible(False)
    if axes.lines:
        axes.legend(frameon=False)
    return figure


def paths(episodes: Mapping[str, Sequence[Episode]]) -> Figure:
    """A column for each player and a row for each maze."""
    mazes = len(next(iter(episodes.values())))
    size = max(1.75 * len(episodes) + 1, 5), 1.9 * mazes + 0.6
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(mazes, len(episodes), squeeze=False, sharex=True, sharey=True)
    longest = max(len(episode.path) for played in episodes.values() for episode in played)
    for column, (name, played) in zip(grid.T, episodes.items(), strict=True):
        for axes, (scores, layout, objects, path) in zip(column, played, strict=True):
            draw_layout(axes, layout, wall="0.8")
            steps = LineCollection(np.stack([path[:-1], path[1:]], 1), cmap="viridis", lw=1)  # type: ignore[arg-type]
            steps.set(array=np.arange(len(path) - 1), clim=(0, longest))
            axes.add_collection(steps)
            for there, fill in ((objects["radius"] > 0, ORANGE), (objects["radius"] == 0, "none")):
                axes.plot(*objects["position"][there].T, "o", ms=4, mec=ORANGE, mfc=fill)
            axes.plot(*path[0], "k^", ms=5)
            axes.set_title(f"{name}: {scores['return']:.3g}", fontsize=9)
            axes.label_outer()
    figure.colorbar(steps, ax=grid, label="step", shrink=0.6, aspect=30, pad=0.01)
    marks = [
        Line2D([], [], ls="", marker="^", color="k", label="start"),
        Line2D([], [], ls="", marker="o", color=ORANGE, mfc="none", label="gone by the end"),
        Line2D([], [], ls="", marker="o", color=ORANGE, label="still there"),
    ]
    figure.legend(handles=marks, loc="outside lower center", ncols=3, frameon=False)
    return figure
