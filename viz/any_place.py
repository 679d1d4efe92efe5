"""True frames of a building, the nearest frames that were written, and `smn-any`'s renders."""

import numpy as np
from matplotlib.figure import Figure

import scenemem
from scenemem.sim import rooms

STYLES, HELD_OUT = ("handheld", "game"), np.arange(66) % 12 >= 9

model = scenemem.load("smn-any")
figure = Figure(figsize=(11, 4.5), layout="constrained")
for style, row in zip(STYLES, figure.subplots(len(STYLES), 4), strict=True):
    walk = rooms.walk(np.random.default_rng([11, len(style)]), len(HELD_OUT), style=style)
    written, asked = walk[~HELD_OUT], walk[HELD_OUT]
    memory = model.new_memory()
    memory.write(written.images, written.poses)
    errors = np.square(memory.render(asked.poses) * 1.0 - asked.images).mean((1, 2, 3))
    asked = asked[errors.argsort()[[len(errors) // 2]]]  # The median one.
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
