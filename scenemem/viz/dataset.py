"""What a dataset holds, in words and as a picture."""

from typing import Any

import numpy as np

from scenemem import geometry
from scenemem.data.store import SceneFile
from scenemem.data.survey import find_up
from scenemem.frames import Frames, spaced
from scenemem.viz.figure import Figure
from scenemem.viz.figures import BLUE, GREEN, draw_cameras, framed

_SCENES, _VIEWS, _CAMERAS = 3, 8, 300


def describe(file: SceneFile) -> dict[str, Any]:
    poses, counts = np.concatenate([scene.poses for scene in _sample(file, 32)]), file.view_counts
    low, high = poses[:, :3, 3].min(0), poses[:, :3, 3].max(0)
    return {
        "scenes": len(file),
        "views": int(counts.sum()),
        "views a scene": f"{counts.min():,} to {counts.max():,}",
        "images": "{1}x{0}".format(*file.image_size),
        "cameras": ", ".join(
            f"{axis} {a:.3g} to {b:.3g}" for axis, a, b in zip("xyz", low, high, strict=True)
        ),
        "up": find_up(poses),
    }


def overview(file: SceneFile) -> Figure:
    """For a few scenes: the cameras from above, and some of their views."""
    scenes = _sample(file, _SCENES)
    upright = geometry.upright(find_up(np.concatenate([scene.poses for scene in scenes])))
    figure = Figure(figsize=(11, 3.3 * len(scenes)), layout="constrained")
    for panel, scene in zip(
        figure.subfigures(len(scenes), squeeze=False).flat, scenes, strict=True
    ):
        grid = panel.add_gridspec(2, 1 + _VIEWS // 2, width_ratios=[2] + [1] * (_VIEWS // 2))
        shown, plan = scene[spaced(len(scene), _VIEWS)], panel.add_subplot(grid[:, 0])
        draw_cameras(plan, upright @ scene.poses, BLUE, "cameras", arrows=len(scene) <= 40)
        draw_cameras(plan, upright @ shown.poses, GREEN, "shown", numbered=True)
        plan.set(box_aspect=1, adjustable="datalim")
        plan.legend(fontsize=7)
        for index, image in enumerate(shown.images):
            axes = panel.add_subplot(grid[index // (_VIEWS // 2), 1 + index % (_VIEWS // 2)])
            framed(axes, image, GREEN, str(index + 1))
    return figure


def _sample(file: SceneFile, scenes: int) -> list[Frames]:
    chosen = spaced(len(file), scenes).tolist()
    return [file.read(scene, spaced(file.view_counts[scene], _CAMERAS)) for scene in chosen]
