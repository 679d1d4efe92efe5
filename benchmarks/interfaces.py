"""Time importing, training from a file, the wrapper and the viewer, on all cores.

Run it on a quiet machine: python benchmarks/interfaces.py
"""

import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import tyro
from PIL import Image

import scenemem
from scenemem import geometry
from scenemem.data.store import write_dataset
from scenemem.data.streams import Split, stream
from scenemem.pretrain.config import Geometry, TrainConfig
from scenemem.pretrain.train import train
from scenemem.viz.tours import open_tour
from scenemem.viz.viewer import Viewer


def import_rates(folder: Path, frames: int) -> str:
    """A table of poses with one 64x64 JPEG file for each."""
    (scene,) = stream("maze-base", Split.TRAIN, 1, views=frames)
    (folder / "images").mkdir(parents=True)
    for index, image in enumerate(scene.images):
        Image.fromarray(image).save(folder / "images" / f"{index}.jpg", quality=95)
    np.savetxt(folder / "poses.txt", geometry.matrix_to_ground(scene.poses))
    import_files, start = scenemem.import_files, time.perf_counter()
    import_files([folder], folder / "timed.h5")
    rate = frames / (time.perf_counter() - start)
    tracemalloc.start()
    import_files([folder], folder / "traced.h5")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{rate:,.0f} frames a second, {peak / 2**20:.0f} MiB"


def file_over_simulator(folder: Path, steps: int) -> str:
    write_dataset(folder / "mazes.h5", stream("maze-base", Split.TRAIN, 200, views=24))
    config = TrainConfig(steps=steps, geometry=Geometry(None, 0.25, 4, 0.0, 1.0, 6.0))
    runs = ("maze-base", 5), ("maze-base", steps), (str(folder / "mazes.h5"), steps)
    _, simulated, stored = (
        train(replace(config, data=data, steps=count), folder / f"run-{index}").seconds
        for index, (data, count) in enumerate(runs)
    )
    return f"{stored / simulated:.2f} times the simulator's time"


def wrapper_rate(worlds: int, steps: int) -> str:
    envs = gymnasium.make_vec("scenemem/Collect-v0", worlds)
    envs = scenemem.SceneMemoryWrapper(envs, scenemem.load("smn-maze"))
    envs.reset(seed=0)
    start = time.perf_counter()
    for actions in np.random.default_rng(0).integers(5, size=(steps, worlds)):
        envs.step(actions)
    return f"{steps * worlds / (time.perf_counter() - start):,.0f} steps a second"


def viewer_rate(frames: int) -> str:
    """The server's frames while the agent plays, at its highest speed and with no browser."""
    viewer = Viewer(*open_tour("collector", None))
    viewer.playing.value, viewer.speed.value, start = True, 60, time.perf_counter()
    while viewer.playing.value and len(viewer.watcher.poses) < frames:
        viewer.tick()
    rate = len(viewer.watcher.poses) / (time.perf_counter() - start)
    viewer.server.stop()
    return f"{rate:.0f} frames a second"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        rows = {
            **{
                f"Import {n:,} JPEG files": import_rates(Path(name, str(n)), n)
                for n in (1000, 10_000)
            },
            "Train from a file": file_over_simulator(Path(name), 80),
            **{f"Vector wrapper, {n} worlds": wrapper_rate(n, 9600 // n) for n in (32, 128)},
            "Viewer": viewer_rate(400),
        }
    print(*(f"| {name} | {result} |" for name, result in rows.items()), sep="\n")


if __name__ == "__main__":
    tyro.cli(main)
