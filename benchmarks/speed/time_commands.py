"""Whole commands on all cores, start-up included. Memory is the whole process's."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import Row
from time_imports import as_episodes

from scenemem.data.streams import Split, stream

FIRST_RENDER = """
import numpy, scenemem
memory = scenemem.load("smn-maze").new_memory()
memory.write(numpy.zeros((64, 64, 3), "uint8"), [0, 0, 0])
memory.render([0, 0, 0])
"""
# A child's peak memory starts at its parent's, so a small process stands between.
GAUGE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""
BY_SIZE = (
    "generate maze-base --scenes {n} --out {n}.h5",
    "import {n} --out imported-{n}.h5",
    "check {n}.h5",
    "train smn --data {n}.h5 --steps 10 --out smn-{n}",
    "evaluate smn-maze --data {n}.h5",
)
OTHERS = (
    "generate rooms --scenes 1 --views 250 --out walk.h5",
    "remember walk.h5 --no-depth --out walk.memory",
    *(f"export walk.memory --out walk.{suffix}" for suffix in ("ply", "yaml", "png", "gif")),
    "train-agent smn-dqn-ent --steps 1000 --out agent",
    "evaluate-agent collector --episodes 10",
    *(f"plot {kind} smn-maze --out a.png" for kind in ("views", "controller", "memory", "entropy")),
    "plot walk collector --out a.gif",
    "plot paths collector --out a.png",
    "plot curves agent --out a.png",
)


def timed(name: str, folder: Path, *arguments: str, **environment: str) -> Row:
    command = sys.executable, "-c", GAUGE, sys.executable, *arguments
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True)
    if done.returncode:
        raise RuntimeError(done.stderr.decode())
    return Row(name, "s", None, *map(float, done.stdout.split()))


def rows(folder: Path) -> Iterator[Row]:
    def command(line: str) -> Row:
        name = line if line.startswith("export") else line.partition(" --out")[0]
        return timed(f"`{name}`", folder, "-m", "scenemem", *shlex.split(line))

    yield command("--help")
    yield command("train --help")
    for name in ("first render after installing", "first render of a process"):
        yield timed(name, folder, "-c", FIRST_RENDER, NUMBA_CACHE_DIR=str(folder / "compiled"))
    for scenes in (50, 500):
        as_episodes(folder / str(scenes), *stream("maze-base", Split.TRAIN, 1, views=20 * scenes))
        yield from (command(line.format(n=scenes)) for line in BY_SIZE)
    yield from map(command, OTHERS)
