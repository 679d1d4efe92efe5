"""Time every public call and command, small and large, beside the peers. Linux only.

pip install '.[peers]'
python benchmarks/speed                 (on a quiet machine)
python benchmarks/speed memory agents   (some parts)
"""

import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args

import tyro

Part = Literal[
    "simulator",
    "memory",
    "any",
    "questions",
    "training",
    "agents",
    "navigator",
    "imports",
    "commands",
]


def main(parts: tuple[Part, ...] = get_args(Part), /) -> None:
    """Print a table for each part. Memory is the most that a call added to the process."""
    if len(parts) > 1:
        for part in parts:  # Threads, caches and freed memory must not carry over.
            subprocess.run([sys.executable, Path(__file__).parent, part], check=True)
        return
    module, earlier = import_module(f"time_{parts[0]}"), {}
    print(f"\n{module.__doc__}\n\n| What | Measured | Ratio | Memory, MiB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for row in module.rows(Path(folder)):
            earlier[row.name] = row.value
            ratio = f"{row.value / earlier[row.against]:.3g} x {row.against}" if row.against else ""
            value = f"{row.value:,.0f}" if row.value >= 100 else f"{row.value:.3g}"
            memory = "" if row.mib is None else f"{row.mib:,.0f}"
            print(f"| {row.name} | {value} {row.unit} | {ratio} | {memory} |", flush=True)


if __name__ == "__main__":
    tyro.cli(main)
