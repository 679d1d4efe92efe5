"""The paper's ablation: what memory and curiosity are each worth to an agent.

scenemem train train/smn-attention-maze.json --out runs/smn-attention-maze      (for the pairing)
python benchmarks/ablation.py --out runs/ablation      (run it again to continue after a stop)
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import tyro
from experiments import interval, markdown, run_jobs

from scenemem.agents import weights
from scenemem.agents.config import AgentConfig
from scenemem.agents.dqn.config import PRESETS
from scenemem.agents.train import train_agent
from scenemem.integrations.mazes import Player, play_episodes
from scenemem.runs.curves import read_curves
from scenemem.sim.wrappers import make_envs
from scenemem.viz import agents as figures
from scenemem.viz.figures import save

AGENTS = {name: PRESETS[name] for name in ("dqn", "dqn-epi", "dqn-ent", "smn-dqn", "smn-dqn-ent")}
AGENTS["pairing"] = replace(PRESETS["smn-dqn-ent"], model="runs/smn-attention-maze")
UNTRAINED = "random", "oracle"
COLUMNS = {"return_500": "Balls at 500", "return": "Balls at 1,000", "coverage": "Ground covered"}
COMPARISONS = (
    ("smn-dqn", "dqn"),
    ("dqn-ent", "dqn"),
    ("dqn-epi", "dqn"),
    ("smn-dqn-ent", "smn-dqn"),
    ("smn-dqn-ent", "dqn-ent"),
    ("smn-dqn-ent", "dqn-epi"),
    ("pairing", "dqn"),
)
type Scores = list[dict[str, float]]


def scored(player: Player, episodes: int) -> Scores:
    return [each.scores for each in play_episodes(player, episodes)]


def run(folder: Path, config: AgentConfig, episodes: int) -> Scores:
    train_agent(config, folder, make_envs)
    return scored(weights.load(folder), episodes)


def tables(scores: dict[str, list[Scores]]) -> str:
    def values(label: str) -> np.ndarray:
        """By run, episode and column."""
        return np.array([[[each[name] for name in COLUMNS] for each in r] for r in scores[label]])

    def row(label: str, numbers: np.ndarray) -> list[str]:
        early, final, coverage = np.moveaxis(numbers, -1, 0)
        return [label, interval(early, 2), interval(final, 2), interval(100 * coverage, 0) + "%"]

    agents = [row(label, values(label)) for label in scores]
    differences = [
        row(f"{a} less {b}", values(a) - values(b)) for a, b in COMPARISONS if {a, b} <= set(scores)
    ]
    return "\n".join(
        markdown([[title, *COLUMNS.values()], *rows])
        for title, rows in (("Agent", agents), ("Difference", differences))
    )


def main(
    out: Path,
    seeds: int = 3,
    steps: int = 400_000,
    episodes: int = 100,
    jobs: int = 2,
    only: str = "",
) -> None:
    """Write table.md, curves.png and paths.png, of the agents whose runs are all done.

    Args:
        out: The folder for the runs and the results.
        seeds: Runs of each agent.
        steps: Environment steps in each run.
        episodes: Unseen mazes that each run is scored on.
        jobs: Runs at once, on one thread each.
        only: A regular expression for the runs to do now, such as pairing-0.
    """
    runs = {name: [f"{name}-{seed}" for seed in range(seeds)] for name in AGENTS}
    planned = {
        label: partial(run, out / label, replace(AGENTS[name], steps=steps, seed=seed), episodes)
        for name in AGENTS
        for seed, label in enumerate(runs[name])
    }
    planned |= {name: partial(scored, name, episodes) for name in UNTRAINED}
    results = run_jobs(planned, out, jobs, only)
    done = {name: labels for name, labels in runs.items() if set(labels) <= set(results)}
    rows = done | {name: [name] for name in UNTRAINED if name in results}
    text = tables({name: [results[label] for label in labels] for name, labels in rows.items()})
    print(text)
    (out / "table.md").write_text(text, "utf-8")
    if not done:
        return

    curves = {name: [read_curves(out / label) for label in done[name]] for name in done}
    save(figures.returns(curves), out / "curves.png")
    players: dict[str, Player] = {name: weights.load(out / done[name][0]) for name in done}
    players = {"random": "random", **players, "oracle": "oracle"}
    paths = {name: list(play_episodes(player, 3)) for name, player in players.items()}
    save(figures.paths(paths), out / "paths.png")


if __name__ == "__main__":
    tyro.cli(main)
