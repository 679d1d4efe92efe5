"""The paper's comparison: five models at equal training time, on four simulated sets.

python benchmarks/table.py --out runs/table      (run it again to continue after a stop)
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import tyro
from experiments import markdown, run_jobs

import scenemem
from scenemem.data.sources import open_source
from scenemem.frames import Trial
from scenemem.frames.visibility import seen_before
from scenemem.pretrain.config import PRESETS
from scenemem.pretrain.evaluate import evaluate, predict
from scenemem.pretrain.train import train
from scenemem.statistics import with_error
from scenemem.viz.figures import comparison

MODELS = "gqn", "gqn-nearest", "strgqn", "smn-attention", "smn"
TESTS = {
    "rfc": {"`rfc`": ("rfc", None)},
    "maze-local": {"`maze-local`": ("maze-local", None)},
    "maze-base": {
        "`maze-base`": ("maze-base", None),
        "`maze-large`": ("maze-large", None),
        "`maze-large`, 100 views": ("maze-large", 100),
    },
}
"""For each training set: the sets that its models are scored on, and their context views."""


def run(folder: Path, name: str, data: str, minutes: float) -> dict[str, Any]:
    preset = PRESETS[name]
    model = replace(preset.model, teaching=replace(preset.model.teaching, turned=True))
    config = replace(preset, model=model, data=data, minutes=minutes, threads=1, accelerator="cpu")
    budget = train(replace(config, validate_every=10**9), folder)
    trained = scenemem.load(folder)
    return {
        title: evaluate(trained, *test) | {"steps": budget.steps}
        for title, test in TESTS[data].items()
    }


def table(title: str, scores: Mapping[str, Any]) -> str:
    def row(label: str, result: Any, steps: str = "") -> list[str]:
        cells = [with_error(result, "rmse", 1), "", f"{result['ssim']:.2f}"]
        if "shuffled" in result:
            shuffled = result["shuffled"]["rmse"]
            cells[1] = f"{shuffled:.1f} ({1 - result['rmse'] / shuffled:.0%})"
        return [label, steps, *cells, f"{result['seen_rmse']:.1f}", f"{result['seen_ssim']:.2f}"]

    some = next(iter(scores.values()))
    heading = [f"{title}, {some['seen_share']:.0%} seen", "Steps", "RMSE", "Shuffled (gain)"]
    return markdown(
        [
            [*heading, "SSIM", "Seen RMSE", "Seen SSIM"],
            row("Nearest view", some["nearest_view"]),
            *(row(f"`{name}`", each, f"{each['steps']:,}") for name, each in scores.items()),
        ]
    )


def best_seen_first(trial: Trial) -> Trial:
    """No model can draw what no view saw, so the picture shows the other queries."""
    shares = seen_before(*trial).mean((1, 2))
    return Trial(trial.context, trial.target[np.argsort(-shares)])


def main(out: Path, minutes: float = 20, jobs: int = 2, only: str = "") -> None:
    """Write table.md, and a picture of each training set's models.

    Args:
        out: The folder for the runs and the results.
        minutes: Training time, on one thread, for each model on each set.
        jobs: Runs at once; no more than there are free cores.
        only: A regular expression for the runs to do now, such as strgqn-on-rfc.
    """
    runs = {(name, data): f"{name}-on-{data}-{minutes:g}" for data in TESTS for name in MODELS}
    planned = {label: partial(run, out / label, *key, minutes) for key, label in runs.items()}
    results, tables = run_jobs(planned, out, jobs, only), []
    for data, tests in TESTS.items():
        done = {name: runs[name, data] for name in MODELS if runs[name, data] in results}
        if not done:
            continue
        for title in tests:
            tables.append(table(title, {name: results[done[name]][title] for name in done}))
        models = {name: scenemem.load(out / label) for name, label in done.items()}
        trials = [best_seen_first(each) for each in islice(open_source(data).test(), 2)]
        renders = [{name: predict(models[name], trial) for name in models} for trial in trials]
        comparison(trials, renders).savefig(out / f"comparison-{data}.png", dpi=90)
    print("\n".join(tables))
    (out / "table.md").write_text("\n".join(tables), "utf-8")


if __name__ == "__main__":
    tyro.cli(main)
