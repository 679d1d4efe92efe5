"""The paper's ablation: what memory and curiosity are each worth to an agent.

python benchmarks/ablation.py --out runs/ablation      (run it again to continue after a stop)
"""

import json
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import torch
import tyro
from scipy import stats

from scenemem import files
from scenemem.agents import weights
from scenemem.agents.config import AgentConfig
from scenemem.agents.dqn.config import PRESETS
from scenemem.agents.train import train_agent
from scenemem.integrations.mazes import Player, play_episodes
from scenemem.pretrain import config as pretraining
from scenemem.pretrain.train import train
from scenemem.runs.curves import read_curves
from scenemem.sim.wrappers import make_envs
from scenemem.viz import agents as figures
from scenemem.viz.figures import save

AGENTS = "dqn", "dqn-epi", "dqn-ent", "smn-dqn", "smn-dqn-ent"
PAIRING = "smn-dqn-ent on smn-attention"
COLUMNS = {"return_500": "Balls at 500", "return": "Balls at 1,000", "coverage": "Ground covered"}
COMPARISONS = (
    ("smn-dqn", "dqn"),
    ("dqn-ent", "dqn"),
    ("dqn-epi", "dqn"),
    ("smn-dqn-ent", "smn-dqn"),
    ("smn-dqn-ent", "dqn-ent"),
    ("smn-dqn-ent", "dqn-epi"),
)
type Scores = list[dict[str, float]]


def scored(player: Player, episodes: int) -> Scores:
    played = play_episodes(player, episodes)
    return [{name: float(value) for name, value in each.scores.items()} for each in played]


def run(folder: Path, config: AgentConfig, episodes: int) -> Scores:
    torch.set_num_threads(1)
    train_agent(config, folder, make_envs)
    record = folder / f"scores-{episodes}.json"
    if not record.exists():
        with files.atomic(record) as staged:
            staged.write_text(json.dumps(scored(weights.load(folder), episodes)), "utf-8")
    return json.loads(record.read_bytes())


def run_pairing(out: Path, steps: int, model_steps: int, episodes: int) -> Scores:
    torch.set_num_threads(1)
    model = out / "smn-attention"
    train(replace(pretraining.PRESETS[model.name], data="maze-mixed", steps=model_steps), model)
    config = replace(PRESETS["smn-dqn-ent"], model=str(model), steps=steps)
    return run(out / "pairing", config, episodes)


def interval(values: np.ndarray, decimals: int) -> str:
    """The mean of (runs, mazes), and its 95% interval over both; over mazes alone for one run."""
    runs, mazes = values.shape
    parts = [(values.mean(0).var(ddof=1) / mazes, mazes - 1)]
    if runs > 1:
        parts.append((values.mean(1).var(ddof=1) / runs, runs - 1))
    variance = sum(each for each, _ in parts)
    freedom = variance**2 / sum(each**2 / count for each, count in parts) if variance else 1
    return (
        f"{values.mean():.{decimals}f} ± {stats.t.ppf(0.975, freedom) * variance**0.5:.{decimals}f}"
    )


def tables(scores: dict[str, list[Scores]]) -> str:
    def column(label: str, name: str) -> np.ndarray:
        scale = 100 if name == "coverage" else 1
        return scale * np.array([[episode[name] for episode in each] for each in scores[label]])

    def row(label: str, values: dict[str, np.ndarray]) -> str:
        cells = (
            interval(values[name], 0) + "%" if name == "coverage" else interval(values[name], 2)
            for name in COLUMNS
        )
        return f"| {label} | {' | '.join(cells)} |"

    head = f" | {' | '.join(COLUMNS.values())} |\n|---|---|---|---|"
    lines = ["| Agent" + head]
    lines += [row(label, {name: column(label, name) for name in COLUMNS}) for label in scores]
    lines += ["", "| Difference" + head]
    for a, b in COMPARISONS:
        lines.append(row(f"{a} less {b}", {n: column(a, n) - column(b, n) for n in COLUMNS}))
    return "\n".join(lines) + "\n"


def main(
    out: Path,
    seeds: int = 3,
    steps: int = 400_000,
    episodes: int = 100,
    attention_steps: int = 2000,
    jobs: int = 2,
) -> None:
    """Write table.md, curves.png and paths.png.

    Args:
        out: The folder for the runs and the results.
        seeds: Runs of each agent.
        steps: Environment steps in each run.
        episodes: Unseen mazes that each run is scored on.
        attention_steps: Training steps of the smn-attention model in the paper's pairing.
        jobs: Runs at once, on one thread each.
    """
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        futures: dict[str, list[Any]] = {
            name: [
                pool.submit(
                    run,
                    out / f"{name}-{seed}",
                    replace(PRESETS[name], steps=steps, seed=seed),
                    episodes,
                )
                for seed in range(seeds)
            ]
            for name in AGENTS
        }
        futures[PAIRING] = [pool.submit(run_pairing, out, steps, attention_steps, episodes)]
        for name in ("random", "oracle"):
            futures[name] = [pool.submit(scored, name, episodes)]
        scores = {name: [each.result() for each in runs] for name, runs in futures.items()}
    print(tables(scores))
    (out / "table.md").write_text(tables(scores), "utf-8")

    curves = {
        name: [read_curves(out / f"{name}-{seed}") for seed in range(seeds)] for name in AGENTS
    }
    save(figures.returns(curves), out / "curves.png")
    players: dict[str, Player] = {name: weights.load(out / f"{name}-0") for name in AGENTS}
    players = {"random": "random", **players, "oracle": "oracle"}
    paths = {name: list(play_episodes(player, 3)) for name, player in players.items()}
    save(figures.paths(paths), out / "paths.png")


if __name__ == "__main__":
    tyro.cli(main)
