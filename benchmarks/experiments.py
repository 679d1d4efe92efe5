"""What the long benchmarks share: jobs whose results outlast a stop, and intervals."""

import json
import re
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from scipy import stats

from scenemem import files


def run_jobs(
    jobs: Mapping[str, Callable[[], Any]], out: Path, at_once: int, only: str = ""
) -> dict[str, Any]:
    """Run, on one thread each, the jobs that match `only` and have no `out/results/NAME.json`.

    Jobs must pickle, and give what JSON can hold. Returns every result there is, by name.
    """
    paths = {name: out / "results" / f"{name}.json" for name in jobs}
    (out / "results").mkdir(parents=True, exist_ok=True)
    waiting = [name for name in jobs if re.search(only, name) and not paths[name].exists()]
    with ProcessPoolExecutor(at_once, get_context("spawn"), max_tasks_per_child=1) as pool:
        for job in [pool.submit(_run, jobs[name], paths[name]) for name in waiting]:
            job.result()
    return {name: json.loads(path.read_bytes()) for name, path in paths.items() if path.exists()}


def _run(job: Callable[[], Any], path: Path) -> None:
    torch.set_num_threads(1)
    text = json.dumps(job(), default=float)
    with files.atomic(path) as staged:
        staged.write_text(text, "utf-8")


def interval(values: Float[np.ndarray, "run episode"], decimals: int) -> str:
    """The mean, and its 95% interval over runs and episodes; over episodes alone for one run."""
    runs, episodes = values.shape
    parts = [(values.mean(0).var(ddof=1) / episodes, episodes - 1)]
    if runs > 1:
        parts.append((values.mean(1).var(ddof=1) / runs, runs - 1))
    variance = sum(each for each, _ in parts)
    freedom = variance**2 / sum(each**2 / count for each, count in parts) if variance else 1
    half = stats.t.ppf(0.975, freedom) * variance**0.5
    return f"{values.mean():.{decimals}f} ± {half:.{decimals}f}"


def markdown(rows: list[list[str]]) -> str:
    """A table whose first row is its heading."""
    lines = [f"| {' | '.join(row)} |\n" for row in rows]
    return "".join([lines[0], "|---" * len(rows[0]) + "|\n", *lines[1:]])
