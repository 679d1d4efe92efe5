"""The paper's comparison: five models at equal training time, on four simulated sets.

python benchmarks/table.py --out runs/table      (run it again to continue after a stop)
"""

import json
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import islice, product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import torch
import tyro

import scenemem
from scenemem.data.sets import SETS
from scenemem.data.sources import open_source
from scenemem.pretrain.config import PRESETS
from scenemem.pretrain.evaluate import evaluate, predict
from scenemem.pretrain.train import train
from scenemem.statistics import with_error
from scenemem.viz.figures import comparison

MODELS = "gqn", "gqn-nearest", "strgqn", "smn-attention", "smn"
COLUMNS = "rfc", "maze-local", "maze-base", "maze-large"


def trained_on(column: str) -> str:
    return (SETS[column].trained_on or (column,))[0]


def run(out: Path, name: str, data: str, minutes: float, threads: int) -> dict[str, Any]:
    """Train one model, and score it on each column that its data serves."""
    torch.set_num_threads(threads)
    folder = out / f"{name}-{data}-{minutes:g}"
    budget = train(replace(PRESETS[name], data=data, minutes=minutes), folder)
    model = scenemem.load(folder, device="auto")
    return {
        column: evaluate(model, column) | {"steps": budget.steps, "folder": str(folder)}
        for column in COLUMNS
        if trained_on(column) == data
    }


def main(out: Path, minutes: float = 1, jobs: int = 2, threads: int = 1) -> None:
    """Write table.md, scores.json and comparison.png.

    Args:
        out: The folder for the runs and the results.
        minutes: Training time for each model on each set.
        jobs: Runs at once.
        threads: CPU threads for each run.
    """
    sets = list(dict.fromkeys(map(trained_on, COLUMNS)))
    rows = {name: (name, minutes) for name in MODELS} | {
        "smn, a fifth of the time": ("smn", minutes / 5)
    }
    scores: dict[str, dict[str, Any]] = {label: {} for label in rows}
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        futures = [
            (label, pool.submit(run, out, name, data, budget, threads))
            for (label, (name, budget)), data in product(rows.items(), sets)
        ]
        for label, future in futures:
            scores[label] |= future.result()

    lines = [
        f"| RMSE (steps) | {' | '.join(f'`{column}`' for column in COLUMNS)} |",
        "|---" * 5 + "|",
    ]
    means = (with_error(scores["smn"][column]["mean_image"], "rmse", 1) for column in COLUMNS)
    lines.append(f"| mean image | {' | '.join(means)} |")
    for label, row in scores.items():
        cells = (
            f"{with_error(row[column], 'rmse', 1)} ({row[column]['steps']:,})" for column in COLUMNS
        )
        lines.append(f"| {label} | {' | '.join(cells)} |")
    print("\n".join(lines))
    (out / "table.md").write_text("\n".join(lines) + "\n", "utf-8")
    (out / "scores.json").write_text(json.dumps(scores, indent=2), "utf-8")

    models = {name: scenemem.load(scores[name]["maze-local"]["folder"]) for name in MODELS}
    trials = list(islice(open_source("maze-local").test(), 2))
    renders = [{name: predict(model, trial) for name, model in models.items()} for trial in trials]
    comparison(trials, renders).savefig(out / "comparison.png", dpi=90)


if __name__ == "__main__":
    tyro.cli(main)
