"""`smn-any` on all cores, beside Open3D's fusion, which is given depth: mean ms for each frame."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from measure import Row, gauged, seconds

import scenemem
from scenemem import geometry
from scenemem.frames import Frames
from scenemem.sim import rooms

PEER = "Open3D: integrate and ray_cast"
VOXELS_A_DEPTH = 64  # About the width of two pixels on a typical surface.


def fusion(walk: Frames) -> Row:
    import open3d
    from open3d.core import Tensor, float32

    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
    depths, (fx, fy, cx, cy) = np.nan_to_num(walk.depth, posinf=0), walk.intrinsics[0]
    typical, lens = (
        float(np.median(depths)),
        Tensor([[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1.0]]),
    )
    parts = ("tsdf", "weight", "color"), (float32,) * 3, (1, 1, 3)
    grid = open3d.t.geometry.VoxelBlockGrid(*parts, typical / VOXELS_A_DEPTH, 8, 100_000)

    def frame(image: np.ndarray, depth: np.ndarray, pose: np.ndarray) -> None:
        image, depth = (
            open3d.t.geometry.Image(Tensor(each)) for each in (image / np.float32(255), depth)
        )
        view, far = Tensor(geometry.invert(pose)), 8 * typical
        blocks = grid.compute_unique_block_coordinates(depth, lens, view, 1.0, far)
        grid.integrate(blocks, depth, image, lens, lens, view, 1.0, far)
        grid.ray_cast(blocks, lens, view, *walk.size[::-1], ["depth", "color"], 1.0, 0.1, far, 1.0)

    times = [seconds(frame, *each) for each in zip(walk.images, depths, walk.poses, strict=True)]
    return Row(PEER, "ms", value=1000 * np.mean(times[10:]))


def timed(name: str, against: str | None, memory: scenemem.Memory, walk: Frames) -> list[Row]:
    calls = "write", "render", "write and render", "locate"
    found = [Row(f"{call}, {name}", "ms", against and f"{call}, {against}") for call in calls]
    with gauged(*found):
        times = [
            (seconds(memory.write, image, pose, lens), seconds(memory.render, pose))
            for image, pose, lens in zip(walk.images, walk.poses, walk.intrinsics, strict=True)
        ]
    write, render = np.mean(times[10:], 0)
    locate = np.median([seconds(memory.locate, image) for image in walk.images[::8]])
    for row, value in zip(found, (write, render, write + render, locate), strict=True):
        row.value = 1000 * value
    return found


def rows(folder: Path) -> Iterator[Row]:
    model, rng = scenemem.load("smn-any"), np.random.default_rng(2027)
    walk = rooms.walk(rng, 200, style="game")
    timed("warming up", None, model.new_memory(), walk[:16])
    yield fusion(walk)
    first = timed("160x120", None, model.new_memory(), walk)
    first[2].against = PEER
    yield from first
    yield from timed(
        "640x480", "160x120", model.new_memory(), rooms.walk(rng, 50, (480, 640), "game")
    )

    # Other buildings, side by side, and then the same walk as above on new ground.
    memory, filling = model.new_memory(), Row("10,000 frames", "a second")
    with gauged(filling):
        for number in range(1, 21):
            other = rooms.walk(rng, 500, style="game")
            other = replace(
                other.moved(geometry.ground_motion(np.array([300.0 * number, 0, 0]))), depth=None
            )
            filling.value += seconds(memory.write, other.images, other.poses, other.intrinsics)
    filling.value = 10_000 / filling.value
    yield filling
    yield from timed("after 10,000 frames", "160x120", memory, walk)
