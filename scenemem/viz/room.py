"""The demo's opening: the shipped `smn-any` remembers a building that it has never seen."""

import time
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Normalize

from scenemem.bars import progress_bar
from scenemem.data.streams import Split, generator
from scenemem.frames import Pixels, Trial, spaced
from scenemem.memory.protocols import Sight
from scenemem.models.weights import load
from scenemem.pretrain.scores import image_scores, nearest_views
from scenemem.remember import Memory
from scenemem.sim import rooms
from scenemem.viz.figure import Figure

FRAMES = 240
GAP, _GAP_EVERY = 5, 20
"""Frames in a row that are held back. The middle one is asked for."""
_SHOWN = 5


class Room(NamedTuple):
    memory: Memory
    trial: Trial
    seconds: float
    """Spent writing."""
    sight: Sight
    nearest: Pixels
    """For each frame asked for, the written frame whose camera was nearest."""

    def scores(self) -> dict[str, dict[str, float]]:
        true = self.trial.target.images
        guesses = {"memory": self.sight.image, "nearest": self.nearest}
        return {name: image_scores(images, true) for name, images in guesses.items()}

    def depth_error(self) -> float:
        """The median, as a share of the true depth."""
        true = self.trial.target.depth
        assert true is not None
        known = (true > 0) & np.isfinite(true)
        return float(np.median(np.abs(self.sight.depth[known] / true[known] - 1)))


def remember_room(seed: int = 0, frames: int = FRAMES) -> Room:
    """From images, poses and intrinsics. The simulator's depth only scores it."""
    walk = rooms.walk(generator(Split.TEST, seed, 0), frames, style="robot")
    phase = (np.arange(frames) + _GAP_EVERY // 2) % _GAP_EVERY
    trial, model = Trial(walk[phase >= GAP], walk[phase == GAP // 2]), load("smn-any")
    (context, target), memory, start = trial, model.new_memory(), time.monotonic()
    for view in progress_bar(range(len(context)), desc="remembering", unit=" frames"):
        frame = context[view : view + 1]
        memory.write(frame.images, frame.poses, frame.intrinsics)
    seconds = time.monotonic() - start
    return Room(memory, trial, seconds, memory.look(target.poses), nearest_views(trial))


def room_views(room: Room) -> Figure:
    """Frames that were held back, beside the nearest written one and what the memory gives."""
    target, shown = room.trial.target, spaced(len(room.nearest), _SHOWN)
    assert target.depth is not None
    scale = Normalize(0, np.quantile(target.depth[np.isfinite(target.depth)], 0.98))
    rows = {
        "true frame,\nnever written": target.images,
        "nearest\nwritten frame": room.nearest,
        "rendered\nfrom memory": room.sight.image,
        "true depth": np.fmin(target.depth, scale.vmax or 1),
        "depth\nfrom memory": np.fmin(room.sight.depth, scale.vmax or 1),
    }
    figure = Figure(figsize=(11, 7.4), layout="compressed")
    grid = figure.subplots(len(rows), len(shown), squeeze=False)
    for row, (name, images) in zip(grid, rows.items(), strict=True):
        for axes, image in zip(row, images[shown], strict=True):
            drawn = axes.imshow(image, colormaps["viridis_r"], scale)
            axes.set(xticks=[], yticks=[])
        row[0].set_ylabel(name, fontsize=11)
    figure.colorbar(drawn, ax=grid[-2:], label="metres", pad=0.01)
    return figure
