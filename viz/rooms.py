"""A contact sheet of made-up buildings, saved as rooms.png."""

import numpy as np
from matplotlib import colormaps
from PIL import Image

from scenemem.sim.rooms import walk

rows = []
for seed, style in enumerate(["game", "game", "robot", "handheld", "handheld"], start=1):
    frames = walk(np.random.default_rng(seed), 81, style=style)
    depth = colormaps["turbo"](np.log(frames.depth[-1] / 0.5) / np.log(40), bytes=True)
    rows.append(np.hstack([*frames.images[::20], depth[..., :3]]))
Image.fromarray(np.vstack(rows)).save("rooms.png")
