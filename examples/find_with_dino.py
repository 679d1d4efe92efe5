"""Point at a thing in one frame of a walk, and find all like it, by DINOv2's features.

pip install '.[dino]'
python examples/find_with_dino.py walk.npz --frame 180 --pixel 72 59

The file holds `images` (N, H, W, 3), camera-to-world `poses` (N, 4, 4) and `intrinsics`.
"""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
import tyro
from jaxtyping import Float, UInt8
from matplotlib.figure import Figure

import scenemem
from scenemem.extras import needs

with needs("dino"):
    from transformers import AutoModel

PATCH, ROWS = 14, 18
MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])


@torch.no_grad()
def describe(
    images: UInt8[np.ndarray, "view height width 3"],
) -> Float[np.ndarray, "view row column channel"]:
    dino, grid = AutoModel.from_pretrained("facebook/dinov2-small"), grid_of(images)
    maps = []
    for image in torch.from_numpy(images):
        pixels = ((image / 255 - MEAN) / DEVIATION).permute(2, 0, 1)[None]
        pixels = F.interpolate(
            pixels, [PATCH * side for side in grid], mode="bicubic", antialias=True
        )
        maps.append(dino(pixels).last_hidden_state[0, 1:].unflatten(0, grid).numpy())
    # `find` goes by the cosine, so what all patches share must not count.
    return np.stack(maps) - np.mean(maps, (0, 1, 2))


def grid_of(images: np.ndarray) -> tuple[int, int]:
    return ROWS, round(ROWS * images.shape[2] / images.shape[1])


def main(
    walk: Path,
    /,
    frame: int,
    pixel: tuple[int, int],
    every: int = 5,
    out: Path = Path("found.png"),
) -> scenemem.Found:
    """Draws the example, and the places found in frames from along the walk.

    Args:
        walk: The .npz file.
        frame: The frame that shows the thing.
        pixel: Its column and row there.
        every: One frame in so many is written.
        out: The picture.
    """
    with np.load(walk) as file:
        images, poses = (file[name][frame % every :: every] for name in ("images", "poses"))
        intrinsics, shown = file["intrinsics"], frame // every
    features, memory = describe(images), scenemem.load("smn-any").new_memory()
    memory.write(images, poses, intrinsics, features=features)
    row, column = np.multiply(pixel[::-1], grid_of(images)) // images.shape[1:3]
    found = memory.find(features[shown, row, column])
    for place, score in zip(*found, strict=True):
        print(f"{score:.2f} at {place.round(2)}")

    figure = Figure((12, 2.5), layout="constrained")
    first, *others = figure.subplots(1, 4, subplot_kw={"xticks": [], "yticks": []})
    first.imshow(images[shown])
    first.plot(*pixel, "+", color="lime", markersize=16, markeredgewidth=2)
    for axes, view in zip(others, np.linspace(0, len(images) - 1, 3).astype(int), strict=True):
        axes.imshow(images[view])
        axes.autoscale(False)
        points = (found.sure - poses[view, :3, 3]) @ poses[view, :3, :3]
        points = points[points[:, 2] > 0]
        spots = points[:, :2] / points[:, 2:] * intrinsics[:2] + intrinsics[2:] - 0.5
        axes.scatter(*spots.T, s=400, facecolors="none", edgecolors="lime", linewidths=2)
    figure.savefig(out)
    return found


if __name__ == "__main__":
    tyro.cli(main)
