"""True frames of a building, the nearest frames that were written, and `smn-any`'s renders."""

import numpy as np
from matplotlib.figure import Figure

import scenemem
from scenemem.sim import rooms

STYLES, FRAMES, HELD_OUT = ("handheld", "game"), 44, slice(28, 33)

model = scenemem.load("smn-any")
figure = Figure(figsize=(11, 4.5), layout="constrained")
for style, row in zip(STYLES, figure.subplots(len(STYLES), 4), strict=True):
    walk = rooms.walk(np.random.default_rng([11, len(style)]), FRAMES, style=style)
    written, asked = walk[np.delete(np.arange(FRAMES), HELD_OUT)], walk[30:31]
    memory = model.new_memory()
    memory.write(written.images, written.poses)
    seen = memory.look(asked.poses[0])
    nearest = np.linalg.norm(written.poses - asked.poses, axis=(1, 2)).argmin()
    pictures = {
        "True frame, never written": asked.images[0],
        "Nearest written frame": written.images[nearest],
        "Render": seen.image,
        "Its depth": 1 / seen.depth,
    }
    for axes, (title, picture) in zip(row, pictures.items(), strict=True):
        axes.imshow(picture, cmap="magma")
        axes.set_axis_off()
        axes.set_title(title if style == STYLES[0] else "")
figure.savefig("any_place.png", dpi=100)
