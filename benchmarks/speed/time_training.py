"""Stage 1 on all cores, after its first steps. Views are those written and those rendered."""

import contextlib
import io
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from measure import Row, arithmetic, gauged, matrix_products

from scenemem import SceneModule
from scenemem.data.store import write_dataset
from scenemem.data.streams import Split, stream
from scenemem.frames import Frames
from scenemem.pretrain.config import PRESETS, Geometry, TrainConfig
from scenemem.pretrain.lessons.rendering import RenderingLesson
from scenemem.pretrain.train import train
from scenemem.runs import fit

MAZE = Geometry(None, 0.25, 4, 0.0, 1.0, 6.0)


def timed(name: str, against: str | None, config: TrainConfig, folder: Path) -> Iterator[Row]:
    """Waiting is all the time between the end of one step and the start of the next."""
    starts, ends, last, begin = [], [], [], SceneModule.on_train_batch_start

    def started(module: SceneModule, batch: Any, index: int) -> None:
        starts.append(time.perf_counter())
        last[:] = module, batch
        begin(module, batch, index)

    row = Row(name, "views/s", against)
    with (
        gauged(row),
        contextlib.redirect_stderr(io.StringIO()),
        patch.object(SceneModule, "on_train_batch_start", started),
        patch.object(
            SceneModule, "on_train_batch_end", lambda *_: ends.append(time.perf_counter())
        ),
    ):
        train(config, folder / name)
    (module, batch), warm = last, slice(len(starts) // 4, None)
    steps_a_second = 1 / np.diff(starts)[warm].mean()
    row.value = (len(batch.context) + len(batch.target)) * steps_a_second
    yield row
    waiting = np.subtract(starts[1:], ends[:-1])[warm].mean() * steps_a_second
    yield Row(f"{name}: waiting for data", "%", value=100 * waiting)
    if name == "smn":
        yield matrix_products()
        lesson = module.train().lesson
        step = lambda: lesson.losses(batch, 0, torch.Generator())["loss"].backward()  # noqa: E731
        yield arithmetic(name, step, steps_a_second)


def rows(folder: Path) -> Iterator[Row]:
    config = TrainConfig(data="maze-base", steps=80, precision="32-true")
    paper = replace(PRESETS["smn-paper"], data="maze-base", steps=5, scenes=4, precision="32-true")
    with patch.object(fit, "keep_freed_memory"):  # First, since the tuning cannot be undone.
        yield from timed("smn, with glibc's own allocator settings", None, config, folder)
        yield from timed("smn-paper, with the same", None, paper, folder)
    yield from timed("smn", None, config, folder)
    with patch.object(RenderingLesson, "halves", None):
        yield from timed("smn, with torch's threads in place of halves", "smn", config, folder)
    yield from timed("smn, with a worker", "smn", replace(config, workers=1), folder)
    yield from timed("smn-paper", "smn", paper, folder)
    for scenes, scale in ((100, 1), (1000, 1), (100, 2)):
        path, drawn = (
            folder / f"{scenes}-{scale}.h5",
            stream("maze-base", Split.TRAIN, scenes, 0, 24),
        )
        write_dataset(
            path, (Frames(v.images.repeat(scale, 1).repeat(scale, 2), v.poses) for v in drawn)
        )
        stored = replace(config, data=str(path), geometry=MAZE, steps=80 // scale)
        yield from timed(f"a file of {scenes:,} scenes, {64 * scale} pixels", "smn", stored, folder)
