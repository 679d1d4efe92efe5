"""Figures of one memory: its floor plan and cells, and how its entropy fell."""

import numpy as np
from matplotlib import colormaps
from matplotlib.patches import Patch

from scenemem import geometry
from scenemem.frames import Frames
from scenemem.memory.protocols import Mapping
from scenemem.models.model import MemoryModel
from scenemem.remember import Memory
from scenemem.sim.layouts import Layout
from scenemem.viz.figure import Figure
from scenemem.viz.figures import BLUE, ORANGE, UNSEEN, draw_cameras, draw_layout
from scenemem.viz.panel import from_above, write


def memory_map(
    memory: Memory, poses: geometry.Poses | None = None, layout: Layout | None = None
) -> Figure:
    """The true plan if there is one, the remembered plan, and the cells; cameras on the first."""
    if memory.keys is None:
        raise ValueError(f"{memory.model.config.kind} has no cells in the world, and so no map")
    planned = isinstance(memory.model, Mapping)
    truth = layout is not None or (poses is not None and not planned)
    count = 1 + planned + truth
    inches = min(5.0, 11 / count)
    figure = Figure(figsize=(inches * count + 1, inches + 0.9), layout="compressed")
    panels = figure.subplots(1, count, sharex=True, sharey=True, squeeze=False)[0]
    places, colours = from_above(memory, poses)
    if layout is not None:
        draw_layout(panels[0], layout)
    if poses is not None:
        upright = memory.upright @ poses
        draw_cameras(panels[0], upright, ORANGE, f"{len(poses)} cameras", arrows=len(poses) <= 20)
    if truth:
        panels[0].set_title("Cameras" if layout is None else "True floor plan")
    marks = panels[0].get_legend_handles_labels()[0]
    if planned:
        plan, shades = memory.floor_plan(), colormaps["gray_r"].with_extremes(bad=UNSEEN)
        shown = panels[-2].imshow(
            plan.occupancy, shades, vmin=0, vmax=1, origin="lower", extent=plan.extent
        )
        panels[-2].set(title="Remembered floor plan", facecolor=UNSEEN)
        figure.colorbar(shown, ax=panels[-2], label="probability of an obstacle", shrink=0.7)
        marks.append(Patch(color=UNSEEN, label="not seen"))

    spacing = memory.spacing if planned else memory.model.config.lattice.spacing
    corners = places[:, :2] if len(places) else np.zeros((1, 2))
    if layout is not None:
        corners = np.array([[0, 0], layout.shape[::-1]])
    centre = (corners.min(0) + corners.max(0)) / 2
    half = np.ptp(corners, axis=0).max() / 2 + 2 * spacing
    size = (35 * inches * spacing / half) ** 2
    panels[-1].scatter(*places[:, :2].T, size, colours / 255, marker="s", linewidths=0)
    panels[-1].set_title("Remembered colours, from above")
    for axes in panels:
        axes.set(
            xlim=centre[0] + (-half, half), ylim=centre[1] + (-half, half), xlabel="x", ylabel="y"
        )
        axes.set_aspect("equal", "box")
        axes.label_outer()
    if marks:
        figure.legend(handles=marks, loc="outside lower center", ncols=2, frameon=False)
    return figure


def entropy(model: MemoryModel, views: Frames) -> Figure:
    """As the views are written in turn: the entropy, and its fall, which curiosity pays for."""
    memory = model.new_memory(views=0)
    gains = np.array([write(memory, views[view : view + 1]) for view in range(len(views))])
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    (total, falls), written = figure.subplots(2, sharex=True), np.arange(1, len(gains) + 1)
    total.plot(written, -gains.cumsum(), color=BLUE)
    falls.plot(written, gains, color=ORANGE, linewidth=1)
    total.set(ylabel="entropy (nats, from empty)")
    falls.set(xlabel="views written", ylabel="fall at each view (nats)")
    return figure
