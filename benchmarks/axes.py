"""How often the pictures find a table's convention, on made-up walks with faults."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from scenemem import geometry
from scenemem.data.conventions import Convention
from scenemem.data.importers.convert import read_scenes
from scenemem.sim.rooms import STYLES, walk

WALKS, VIEWS = 12, 60
CONVENTIONS = [
    Convention(axes="opencv"),
    Convention(axes="opengl"),
    Convention(axes="ros"),
    Convention(axes="opencv", world_to_camera=True),
]


def outcome(style: str, seed: int, folder: Path) -> str:
    true = walk(np.random.default_rng(seed), VIEWS, style=style)
    for number, image in enumerate(true.images):
        Image.fromarray(image).save(folder / f"{number}.jpg", quality=90)
    poses = CONVENTIONS[seed % len(CONVENTIONS)].undo(true.poses)
    turns = Rotation.from_matrix(poses[:, :3, :3]).as_quat()
    np.savetxt(folder / "poses.txt", np.hstack([poses[:, :3, 3], turns]))
    try:
        (scene,) = read_scenes([folder])
    except ValueError:
        return "refused"
    found, wanted = (geometry.invert(each.poses[:1]) @ each.poses for each in (scene, true))
    return "right" if np.allclose(found, wanted, atol=0.02) else "wrong"


with tempfile.TemporaryDirectory() as folder:
    for style in STYLES:
        print(style, dict(Counter(outcome(style, seed, Path(folder)) for seed in range(WALKS))))
