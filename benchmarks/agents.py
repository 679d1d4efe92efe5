"""Agents beside their rivals: three seeds, equal steps and equal tuning. About six core-hours.

pip install '.[peers]'
python benchmarks/agents.py --out runs/agents
python benchmarks/agents.py --out runs/agents --only doom    (the same folder gathers all parts)
"""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tyro
from agent_entries import COMPARISONS, ENTRIES, Entry, Result
from experiments import interval, markdown, run_jobs

from scenemem.viz import agents as figures
from scenemem.viz.figures import save

TUNING_SEED = 5000
TUNING_SHARE = 0.25
"""Of an entry's steps, for each of its candidates."""

type Results = dict[str, list[Result]]


def job(
    entry: Entry, settings: dict[str, Any], steps: float, seed: int, folder: Path, episodes: int
) -> Any:
    """Tuning scores on other mazes than the final runs do."""
    config = replace(entry.config, **settings, steps=round(steps), seed=seed, threads=1)
    return partial(entry.run, config, folder, episodes, TUNING_SEED if seed == TUNING_SEED else 0)


def run_groups(groups: dict[str, list[Any]], chosen: set[str], out: Path, at_once: int) -> Results:
    """Run the chosen entries' jobs, each named as its folder. Gives every entry that is whole."""
    names = {name: [each.args[1].name for each in jobs] for name, jobs in groups.items()}
    jobs = {each.args[1].name: each for jobs in groups.values() for each in jobs}
    only = "|".join(re.escape(each) for name in chosen & groups.keys() for each in names[name])
    done = run_jobs(jobs, out, at_once, f"^({only})$")
    return {
        name: [done[each] for each in own] for name, own in names.items() if done.keys() >= set(own)
    }


def column(runs: list[Result], score: str) -> np.ndarray:
    return np.array([[episode[score] for episode in run["episodes"]] for run in runs])


def cell(values: np.ndarray, score: str) -> str:
    return interval(100 * values, 1) if score == "success" else interval(values, 2)


def steps_to_success(run: Result, share: float = 0.9) -> str:
    """When the latest training episodes first succeeded so often, and went on to for a while."""
    steps, success = np.array(run["curves"].get("play/success", [[], []]))
    lasting = [step for at, step in enumerate(steps) if success[at : at + 10].mean() >= share]
    return f"{lasting[0] / 1000:.0f}k" if lasting else "never"


def scores_table(results: Results, tuned: dict[str, dict[str, Any]]) -> str:
    rows = [
        ["Agent", "Steps", "Return", "Success, %", "SPL", "90% after", "Steps a second", "Tuned"]
    ]
    for name, runs in results.items():
        known = runs[0]["episodes"][0]
        scores = (
            cell(column(runs, s), s) if s in known else "" for s in ("return", "success", "spl")
        )
        soon = ", ".join(map(steps_to_success, runs)) if "success" in known else ""
        speed = np.median([run["steps"] / run["seconds"] for run in runs])
        settings = ", ".join(f"{key} {value}" for key, value in tuned[name].items())
        rows.append([name, f"{runs[0]['steps']:,}", *scores, soon, f"{speed:,.0f}", settings])
    return markdown(rows)


def differences_table(results: Results) -> str:
    """Each agent less the best of its rivals, in the same mazes."""
    rows = [["Agent", "Less", "Score", "Difference", "Target"]]
    for name, rivals, score, target in COMPARISONS:
        if results.keys() >= {name, *rivals}:
            best = max(rivals, key=lambda rival: column(results[rival], score).mean())
            difference = column(results[name], score) - column(results[best], score)
            rows.append([name, best, score, cell(difference, score), target])
    return markdown(rows)


def draw_curves(results: Results, out: Path) -> None:
    for task in {name.split("_")[0] for name in results}:
        curves = {
            name.split("_", 1)[1]: [
                {key: np.array(each) for key, each in run["curves"].items()} for run in runs
            ]
            for name, runs in results.items()
            if name.startswith(f"{task}_")
        }
        save(figures.returns(curves), out / f"{task}.png")


def main(
    out: Path, only: str = "", jobs: int = 2, seeds: int = 3, episodes: int = 100, scale: float = 1
) -> None:
    """Write table.md, and each task's learning curves. The same command continues after a stop.

    Args:
        out: The folder for the runs and the results.
        only: Run the entries whose names, such as collect_frmqn, match this regular expression.
        jobs: Runs at once, on one thread each.
        seeds: Runs of each agent.
        episodes: Unseen mazes that each run is scored on.
        scale: A factor on every run's steps.
    """
    chosen = {name for name in ENTRIES if re.search(only, name)}
    if not chosen:
        raise SystemExit(f"--only matches none of {', '.join(ENTRIES)}")
    steps = {name: scale * (entry.config.steps or 0) for name, entry in ENTRIES.items()}

    def folder(name: str, label: str) -> Path:
        return out / f"{name}_{steps[name]:.0f}_{label}"

    trials = {
        name: [
            job(
                entry,
                settings,
                TUNING_SHARE * steps[name],
                TUNING_SEED,
                folder(name, f"try{index}"),
                episodes,
            )
            for index, settings in enumerate(entry.candidates)
        ]
        for name, entry in ENTRIES.items()
        if entry.candidates
    }
    tried = run_groups(trials, {ENTRIES[name].tuned_as or name for name in chosen}, out, jobs)
    best = {
        name: ENTRIES[name].candidates[column(runs, "return").mean(1).argmax()]
        for name, runs in tried.items()
    }
    tuned = {
        name: best.get(source, {})
        for name, entry in ENTRIES.items()
        if (source := entry.tuned_as or name) in best or source not in trials
    }
    finals = {
        name: [
            job(ENTRIES[name], settings, steps[name], seed, folder(name, f"seed{seed}"), episodes)
            for seed in range(seeds)
        ]
        for name, settings in tuned.items()
    }
    results = run_groups(finals, chosen, out, jobs)
    tables = f"{scores_table(results, tuned)}\n{differences_table(results)}"
    print(tables)
    (out / "table.md").write_text(tables, "utf-8")
    draw_curves(results, out)


if __name__ == "__main__":
    tyro.cli(main)
