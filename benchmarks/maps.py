"""Planning with a map: `mmn`, its rivals and its ablations, on true, wrong and remembered maps.

python benchmarks/maps.py --out runs/maps      (run it again to continue after a stop)
"""

import re
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tyro
from experiments import interval, markdown, run_jobs

import scenemem
from scenemem.agents.config import MAZE_MODEL, AgentConfig
from scenemem.agents.families import presets
from scenemem.agents.train import train_agent
from scenemem.integrations import map_protocol, remembered_maps
from scenemem.integrations.map_protocol import ALL_DIRECT, SETTINGS, Scores
from scenemem.integrations.mazes import load_player
from scenemem.integrations.remembered_maps import Tours
from scenemem.runs.curves import read_curves
from scenemem.sim.map_goal import FARTHEST, Trial
from scenemem.sim.wrappers import make_envs, make_task
from scenemem.viz.figures import save
from scenemem.viz.map_paths import map_paths

MMN, MAH = presets()["mmn"], presets()["mah"]
LEARNERS = {
    "mmn": MMN,
    "mah": MAH,
    "map-dqn": presets()["map-dqn"],
    "mmn-no-relabelling": replace(MMN, relabel=0.0),
    "mmn-no-model-loss": replace(MMN, model_loss=0.0),
    "mmn-no-hypernetwork": replace(MMN, hypernetwork=False),
    "mmn-no-propagation": replace(MMN, propagate=False),
    "mah-no-propagation": replace(MAH, propagate=False),
}
MAPS: dict[str, dict[str, float]] = {
    "true": {},
    "remembered": {},
    "flips-0.02": {"flips": 0.02},
    "flips-0.1": {"flips": 0.1},
    "noise-0.05": {"pose_noise": 0.05},
    "noise-0.2": {"pose_noise": 0.2},
    "none": {},
}
"""What a player is given. The navigator takes no map: it has the tour's memory, or none."""
ROWS = [
    *((name, "true") for name in [*LEARNERS, "random", "oracle"]),
    *((name, maps) for name in ("mmn", "mah") for maps in MAPS if maps not in ("true", "none")),
    ("navigator", "remembered"),
    ("navigator", "none"),
]
DIFFERENCES = [
    (("mmn", "true"), ("mah", "true")),
    (("mmn", "remembered"), ("mmn", "true")),
    (("mmn", "remembered"), ("navigator", "remembered")),
]
PICTURED = {
    "oracle": ("oracle", "true"),
    "mmn": ("mmn", "true"),
    "mah": ("mah", "true"),
    "map-dqn": ("map-dqn", "true"),
    "mmn, remembered": ("mmn", "remembered"),
    "navigator": ("navigator", "remembered"),
}
FAR, GUIDED = f"distance {FARTHEST}", "landmarks 5"
COLUMNS = [
    (setting, score) for setting in (ALL_DIRECT, FAR, GUIDED) for score in ("success", "spl")
]

type Row = tuple[str, str]


class Plan(NamedTuple):
    out: Path
    seeds: int
    mazes: range

    def runs(self, name: str) -> list[str]:
        """A learner's folders; or the name of a player that does not learn."""
        return [f"{name}_{seed}" for seed in range(self.seeds)] if name in LEARNERS else [name]

    def player(self, run: str) -> Any:
        return load_player(self.out / run if "_" in run else run)

    def tours(self) -> Tours:
        return Tours(
            scenemem.load_memory(self.out / "tours.memory"), np.load(self.out / "tours.npy")
        )

    def first_views(self, mazes: range) -> dict[str, np.ndarray]:
        trials = [Trial(maze, FARTHEST) for maze in mazes]
        return make_task("map-goal", len(trials), trials=trials).reset()[0]


def train(config: AgentConfig, folder: Path) -> dict[str, float]:
    budget = train_agent(config, folder, make_envs)
    _, spl = read_curves(folder).get("play/spl", ([], [0]))
    return {"seconds": budget.seconds, "spl": np.mean(spl)}


def tour(plan: Plan, steps: int) -> dict[str, float]:
    tours = remembered_maps.tour(scenemem.load(MAZE_MODEL), plan.mazes, steps=steps)
    tours.memory.save(plan.out / "tours.memory")
    np.save(plan.out / "tours.npy", tours.walls)
    return {"wrong": (tours.walls != plan.first_views(plan.mazes)["map"]).sum((1, 2)).mean()}


def score(plan: Plan, run: str, maps: str, goals: int) -> dict[str, Any]:
    tours, began = plan.tours() if maps == "remembered" else None, time.process_time()
    scores = map_protocol.score(plan.player(run), plan.mazes, goals, tours, **MAPS[maps])
    return {"scores": scores, "seconds": time.process_time() - began}


def draw(plan: Plan, rows: dict[str, Row]) -> None:
    mazes, episodes, shown = plan.mazes[:5], {}, {}
    for label, (name, maps) in rows.items():
        player, tours = plan.player(plan.runs(name)[0]), None
        if maps == "remembered":
            tours = plan.tours()
            shown |= {label: tours.walls} if name in LEARNERS else {}
        episodes[label] = list(map_protocol.play_setting(player, FAR, mazes, 1, tours))
    save(map_paths(episodes, plan.first_views(mazes)["goal"], shown), plan.out / "paths.png")


def tables(scores: dict[Row, list[Scores]], trained: dict[str, list[dict[str, float]]]) -> str:
    def column(row: Row, setting: str, score: str) -> np.ndarray:
        return np.array([run[setting][score] for run in scores[row]])

    heads = [f"{setting}: {score}" for setting, score in COLUMNS]
    main = [[*row, *(interval(column(row, *each), 2) for each in COLUMNS)] for row in scores]
    differences = [
        [", ".join(a), ", ".join(b), *(interval(column(a, *c) - column(b, *c), 2) for c in COLUMNS)]
        for a, b in DIFFERENCES
        if a in scores and b in scores
    ]
    few = {label: row for label, row in PICTURED.items() if row in scores}

    def both(row: Row, setting: str) -> str:
        return ", ".join(
            f"{column(row, setting, score).mean():.2f}" for score in ("success", "spl")
        )

    by_setting = [[name, *(both(row, name) for row in few.values())] for name in SETTINGS]
    learning = [
        [
            name,
            *(
                ", ".join(f"{run[key]:{form}}" for run in runs)
                for key, form in (("spl", ".2f"), ("seconds", ".0f"))
            ),
        ]
        for name, runs in trained.items()
    ]
    return "\n".join(
        [
            markdown([["Player", "Maps", *heads], *main]),
            markdown([["Player", "Less", *heads], *differences]),
            markdown([["Success, SPL", *few], *by_setting]),
            markdown([["Learner", "Mean SPL while it trained", "Seconds"], *learning]),
        ]
    )


def main(
    out: Path,
    only: str = "",
    jobs: int = 2,
    seeds: int = 3,
    steps: int = 128_000,
    mazes: int = map_protocol.MAZES,
    goals: int = map_protocol.GOALS,
    navigator_goals: int = 2,
    tour_steps: int = remembered_maps.TOUR_STEPS,
) -> None:
    """Write table.md and paths.png. Other settings need another folder, but for --only and --seeds.

    Args:
        out: The folder for the runs and the results.
        only: Run the rows whose names, such as mmn:remembered, match this regular expression.
        jobs: Runs at once, on one thread each.
        seeds: Runs of each learner.
        steps: Environment steps in each run.
        mazes: Unseen mazes that each run is scored in.
        goals: In each maze, at each distance.
        navigator_goals: The same for the navigator, whose steps cost far more.
        tour_steps: The length of the tour that a map is remembered from.
    """
    plan = Plan(out, seeds, range(mazes))
    rows = [row for row in ROWS if re.search(only, ":".join(row))]
    preparing: dict[str, Any] = {"tours": partial(tour, plan, tour_steps)} | {
        run: partial(train, replace(config, steps=steps, seed=seed, threads=1), out / run)
        for name, config in LEARNERS.items()
        for seed, run in enumerate(plan.runs(name))
    }
    needed = [run for name, _ in rows for run in plan.runs(name)]
    needed += ["tours"] * any(maps == "remembered" for _, maps in rows)
    prepared = run_jobs(preparing, out, jobs, exactly(needed))

    names = {(name, maps): [f"{run}_on_{maps}" for run in plan.runs(name)] for name, maps in ROWS}
    scoring = {
        job: partial(score, plan, run, maps, navigator_goals if name == "navigator" else goals)
        for (name, maps), own in names.items()
        for job, run in zip(own, plan.runs(name), strict=True)
    }
    scored = run_jobs(scoring, out, jobs, exactly([job for row in rows for job in names[row]]))

    whole = {row: own for row, own in names.items() if scored.keys() >= set(own)}
    scores = {row: [scored[job]["scores"] for job in own] for row, own in whole.items()}
    learners = [name for name in LEARNERS if prepared.keys() >= set(plan.runs(name))]
    text = tables(scores, {name: [prepared[run] for run in plan.runs(name)] for name in learners})
    if "tours" in prepared:
        text += f"\nA remembered map has {prepared['tours']['wrong']:.1f} tiles wrong.\n"
    print(text)
    (out / "table.md").write_text(text, "utf-8")
    if pictured := {label: row for label, row in PICTURED.items() if row in whole}:
        draw(plan, pictured)


def exactly(names: list[str]) -> str:
    return f"^({'|'.join(map(re.escape, names))})$"


if __name__ == "__main__":
    tyro.cli(main)
