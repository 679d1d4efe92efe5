"""What `agents.py` compares: each entry's settings and tuning, and how it is run and scored."""

import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from scenemem.agents import weights
from scenemem.agents.config import AgentConfig, parse_options
from scenemem.agents.families import presets
from scenemem.agents.train import train_agent
from scenemem.config import override, read_json
from scenemem.integrations import any_env, mazes
from scenemem.runs.budget import Budget
from scenemem.runs.curves import read_curves
from scenemem.sim.wrappers import make_envs

ROOT = Path(__file__).parents[1]

type Result = dict[str, Any]
"""`episodes`, with the scores of each; `curves`; and the `steps` and `seconds` of training."""


def result(budget: Budget, folder: Path, episodes: Iterable[Mapping[str, float]]) -> Result:
    curves = {name: each.tolist() for name, each in read_curves(folder).items() if "play/" in name}
    spent = {"steps": budget.steps, "seconds": budget.seconds}
    return spent | {"curves": curves, "episodes": list(episodes)}


def in_mazes(config: AgentConfig, folder: Path, episodes: int, seed: int) -> Result:
    budget = train_agent(config, folder, make_envs)
    played = mazes.play_episodes(weights.load(folder), episodes, seed)
    return result(budget, folder, (each.scores for each in played))


def in_example(config: AgentConfig, folder: Path, episodes: int, seed: int) -> Result:
    sys.path.append(str(ROOT))
    budget = any_env.train(config, folder)
    played = any_env.play_episodes(weights.load(folder), config.env, episodes, seed)
    return result(budget, folder, played)


def by_peer(config: Any, folder: Path, episodes: int, seed: int) -> Result:
    from speed.peers import PeerPolicy, peer_ppo

    learner, start = peer_ppo(config), time.monotonic()
    spent = {
        "steps": learner.learn(config.steps).num_timesteps,
        "seconds": time.monotonic() - start,
    }
    agent = weights.Agent(PeerPolicy(learner), "", config.task, parse_options(config.options))
    played = mazes.play_episodes(agent, episodes, seed)
    return spent | {"curves": {}, "episodes": [each.scores for each in played]}


class Entry(NamedTuple):
    config: AgentConfig
    candidates: Sequence[dict[str, Any]] = ()
    """Changes to the settings, of which the best in a short trial is taken."""
    tuned_as: str | None = None
    """Another entry, whose best candidate it takes."""
    run: Callable[[Any, Path, int, int], Result] = in_mazes
    """Takes the settings, a folder, the number of episodes to score, and the first one's seed."""


class Comparison(NamedTuple):
    name: str
    rivals: Sequence[str]
    score: str
    target: str


STEPS = 200 * 1024
TASKS = {
    "collect": ("size=9", "balls=5", "max_episode_steps=150"),
    "object-goal": ("size=9", "objects=3", "goals=3", "max_episode_steps=200"),
}
# A learned memory may need its gradients to reach further back.
CANDIDATES = {}, {"learning_rate": 1e-3}, {"entropy": 0.03}, {"sequence": 32, "worlds": 8}
SAC_X_CANDIDATES = {}, {"learning_rate": 3e-4}, {"discount": 0.95}, {"horizon": 12}
RIVALS = "ppo", "frmqn", "neural-map"
DOOM = read_json(ROOT / "train" / "agents" / "my-way-home.json") | {
    "env": "examples.doom:MyWayHome-v0"
}
del DOOM["preset"]


def on(task: str, preset: str, **settings: Any) -> AgentConfig:
    settings = {"task": task, "options": TASKS[task], "steps": STEPS} | settings
    return replace(presets()[preset], **settings)


ENTRIES: dict[str, Entry] = {
    "collect_no-core": Entry(on("collect", "ppo", core="none"), CANDIDATES),
    "collect_stable-baselines3": Entry(on("collect", "ppo"), (), "collect_no-core", by_peer),
    **{
        f"{task}_{preset}": Entry(on(task, preset), CANDIDATES)
        for task in TASKS
        for preset in (*RIVALS, "smn-ppo")
    },
    **{
        f"{task}_smn-ppo-half": Entry(on(task, "smn-ppo", steps=STEPS // 2), (), f"{task}_smn-ppo")
        for task in TASKS
    },
    "object-goal_foresim": Entry(on("object-goal", "foresim"), CANDIDATES),
    "object-goal_smn-foresim": Entry(on("object-goal", "smn-foresim"), CANDIDATES),
    **{
        f"object-goal_sac-x-{scheduler}": Entry(
            on("object-goal", "sac-x", scheduler=scheduler), SAC_X_CANDIDATES
        )
        for scheduler in ("learned", "uniform", "none")
    },
    "doom_dqn": Entry(override(presets()["dqn"], DOOM), run=in_example),
    "doom_smn-dqn-ent": Entry(override(presets()["smn-dqn-ent"], DOOM), run=in_example),
}
"""Named TASK_AGENT."""

COMPARISONS = [
    Comparison("collect_no-core", ["collect_stable-baselines3"], "return", "0, at twice the speed"),
    *(
        Comparison(f"{task}_{ours}", [f"{task}_{rival}" for rival in RIVALS], "return", target)
        for task in TASKS
        for ours, target in (("smn-ppo", ""), ("smn-ppo-half", "0"))
    ),
    Comparison("object-goal_foresim", ["object-goal_ppo"], "success", "4"),
    Comparison("object-goal_smn-foresim", ["object-goal_smn-ppo"], "success", "4"),
    Comparison("object-goal_sac-x-learned", ["object-goal_sac-x-none"], "success", "above 0"),
    Comparison("object-goal_sac-x-learned", ["object-goal_sac-x-uniform"], "success", ""),
    Comparison("doom_smn-dqn-ent", ["doom_dqn"], "success", "90% itself, and sooner"),
]
