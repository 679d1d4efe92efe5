"""Render five new views from ten stored ones, with each pixel's depth and confidence."""

from matplotlib.figure import Figure

import scenemem
from scenemem.viz.tours import open_scene

views, _ = open_scene("maze-local", number=0, views=15)
memory = scenemem.load("smn-maze").new_memory()
memory.write(views.images[:10], views.poses[:10])
sight = memory.look(views.poses[10:])

rows = {
    "true": (views.images[10:], None),
    "rendered": (sight.image, None),
    "depth": (sight.depth, 6),
    "confidence": (sight.confidence, 1),
}
figure = Figure(figsize=(8.5, 6), layout="constrained")
for row, (name, (images, most)) in zip(figure.subplots(4, 5), rows.items(), strict=True):
    for axes, image in zip(row, images, strict=True):
        shown = axes.imshow(image, vmin=0, vmax=most)
        axes.set(xticks=[], yticks=[])
    row[0].set_ylabel(name)
    if most:
        figure.colorbar(shown, ax=row, aspect=8)
figure.savefig("depth_and_confidence.png")
