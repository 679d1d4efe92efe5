"""Imports of 64x64 frames, and of photographs."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measure import Row, rate
from PIL import Image

from scenemem import geometry, import_arrays, import_files
from scenemem.data.streams import Split, stream
from scenemem.frames import Frames

UNIT = "frames/s"


def as_images(folder: Path, scene: Frames, suffix: str, size: tuple[int, int] = (64, 64)) -> Path:
    (folder / "images").mkdir(parents=True)
    for index, image in enumerate(scene.images):
        Image.fromarray(image).resize(size).save(
            folder / "images" / f"{index}.{suffix}", quality=95
        )
    np.savetxt(folder / "poses.txt", geometry.matrix_to_ground(scene.poses))
    return folder


def as_episodes(folder: Path, scene: Frames) -> Path:
    """In Memory Maze's layout."""
    folder.mkdir()
    for start in range(0, len(scene), 500):
        part = scene[start : start + 500]
        places = {"agent_pos": part.poses[:, :2, 3], "agent_dir": part.poses[:, :2, 2]}
        np.savez_compressed(folder / str(start), image=part.images, **places)
    return folder


def rows(folder: Path) -> Iterator[Row]:
    def imported(name: str, against: str | None, frames: int, source: Path) -> Row:
        return rate(Row(name, UNIT, against), frames, import_files, [source], folder / f"{name}.h5")

    for frames in (2000, 20_000):
        (scene,) = stream("maze-base", Split.TRAIN, 1, views=frames)
        sources = {
            "JPEG files": as_images(folder / f"jpg-{frames}", scene, "jpg"),
            "PNG files": as_images(folder / f"png-{frames}", scene, "png"),
            "frames in .npz": as_episodes(folder / f"npz-{frames}", scene),
        }
        for kind, source in sources.items():
            yield imported(f"{frames:,} {kind}", f"2,000 {kind}" * (frames > 2000), frames, source)
        arrays = scene.images, scene.poses, folder / f"{frames}.h5"
        yield rate(Row(f"{frames:,} frames in arrays", UNIT), frames, import_arrays, *arrays)
    photographs = as_images(folder / "photographs", scene[:100], "jpg", (1920, 1080))
    yield imported("100 JPEG files of 1920x1080", None, 100, photographs)
