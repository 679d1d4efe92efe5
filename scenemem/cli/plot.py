from pathlib import Path
from typing import Literal

import tyro

_OPTIONS = {
    "views": {"data", "scene", "context"},
    "controller": set(),
    "memory": {"data", "scene", "context"},
    "entropy": {"data", "scene", "context"},
    "walk": {"data", "scene", "steps", "every"},
    "paths": {"scene"},
    "subgoals": {"scene"},
    "curves": set(),
}


def plot(
    kind: Literal[
        "views", "controller", "memory", "entropy", "walk", "paths", "subgoals", "curves"
    ],
    weights: list[str],
    /,
    out: Path,
    data: str | None = None,
    scene: int | None = None,
    context: int | None = None,
    steps: int | None = None,
    every: int | None = None,
) -> None:
    """Draw a picture of a model, a memory or an agent.

    Args:
        kind: views: renders beside true views. controller: the learned frustum and rays.
            memory: the floor plan and the cells. entropy: its fall over time. walk: the live
            panel, as a GIF. paths: where agents went. subgoals: those that ForeSIM picks.
            curves: how runs learned.
        weights: A run's folder, a weights file or a shipped name; views, paths and curves
            take several.
        out: A .png, .jpg, .pdf or .svg file; for walk, a .gif.
        data: An HDF5 dataset or a simulated set.
        scene: The number of the scene or maze.
        context: How many views to write.
        steps: For walk: how many frames to follow; 400 by default.
        every: For walk: draw every Nth of them; 2 by default.
    """
    given = {"data": data, "scene": scene, "context": context, "steps": steps, "every": every}
    options = {name: value for name, value in given.items() if value is not None}
    if unused := sorted(options.keys() - _OPTIONS[kind]):
        raise ValueError(f"plot {kind} takes no --{unused[0]}")
    if not weights or (len(weights) > 1 and kind not in ("views", "paths", "curves")):
        raise ValueError(f"plot {kind} needs one model or agent, got {len(weights)}")

    from scenemem.viz import figures, panel, plots, tours

    if kind == "walk":
        figures.check_picture_name(out, [".gif"])
        steps = 400 if steps is None else steps
        model, tour = tours.open_tour(weights[0], data, steps)
        panel.save_gif(
            panel.walk(model, tour, scene or 0, steps, 2 if every is None else every), out
        )
    else:
        figures.check_picture_name(out)
        figures.save(getattr(plots, kind)(*weights, **options), out)
    print(f"Wrote {out}")


def main(arguments: list[str]) -> None:
    tyro.cli(plot, args=arguments, prog="scenemem plot")
