"""Players' paths in `map-goal`, side by side."""

from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Bool, Float
from matplotlib.lines import Line2D

from scenemem.integrations.mazes import Episode
from scenemem.sim.layouts import FREE
from scenemem.viz.figure import Figure
from scenemem.viz.figures import BLUE, ORANGE, draw_layout


def map_paths(
    episodes: Mapping[str, Sequence[Episode]],
    goals: Float[np.ndarray, "maze 2"],
    shown: Mapping[str, Bool[np.ndarray, "maze y x"]] = {},
) -> Figure:
    """A column for each player and a row for each maze. `shown` has the maps of those who were
    not given the true ones."""
    size = max(1.7 * len(episodes), 6), 1.85 * len(goals) + 0.6
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(len(goals), len(episodes), squeeze=False)
    for column, (name, played) in zip(grid.T, episodes.items(), strict=True):
        column[0].set_title(name, fontsize=10)
        for maze, (axes, episode) in enumerate(zip(column, played, strict=True)):
            draw_layout(axes, episode.layout, wall="0.8")
            if name in shown:
                wrong = np.argwhere(shown[name][maze] != (episode.layout != FREE))
                axes.plot(*wrong.T[::-1] + 0.5, "x", color="0.3", ms=4, mew=0.8)
            axes.plot(*episode.path.T, ".-", color=BLUE, lw=1, ms=2)
            axes.plot(*episode.path[0], "k^", ms=5)
            axes.plot(*goals[maze], "*", color=ORANGE, ms=9)
            scores = episode.scores
            outcome = f"{scores['length']:.0f} steps, SPL {scores['spl']:.2f}"
            axes.set(xticks=[], yticks=[], ylabel="")
            axes.set_xlabel(outcome if scores["success"] else "not reached", fontsize=8)
    marks = [
        Line2D([], [], ls="", marker="^", color="k", label="start"),
        Line2D([], [], ls="", marker="*", ms=9, color=ORANGE, label="goal"),
        Line2D([], [], marker=".", color=BLUE, label="a dot for each step"),
        Line2D([], [], ls="", marker="x", color="0.3", label="wrong on the map"),
    ]
    handles = marks if shown else marks[:-1]
    figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False)
    return figure
