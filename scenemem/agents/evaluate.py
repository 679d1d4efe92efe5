"""Score an agent, a random walk or the oracle, on mazes that no training run draws."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int
from tqdm import tqdm

from scenemem.agents.config import EPSILON
from scenemem.agents.rollout import FIRST_TRAINING_SEED, Rollout, Setup
from scenemem.agents.weights import Agent
from scenemem.sim.layouts import FREE, Layout
from scenemem.sim.oracle import Oracle
from scenemem.sim.tasks import Task
from scenemem.statistics import summarise

Player = Agent | Literal["random", "oracle"]

MAX_EPISODES = 100_000
HALF_TIME = 500
_WORLDS = 100


class Episode(NamedTuple):
    scores: dict[str, float]
    layout: Layout
    objects: np.ndarray
    """As at the end, so a ball that was taken has radius 0."""
    path: Float[np.ndarray, "step 2"]


def evaluate_agent(
    player: Player, episodes: int = 100, seed: int = 0, epsilon: float = EPSILON, **options: Any
) -> dict[str, Any]:
    """Means with standard errors. `options` are those of `play`."""
    played = play(player, episodes, seed, epsilon, **options)
    progress = tqdm(played, "playing", episodes, unit=" episodes", leave=False, disable=None)
    scores = summarise(episode.scores for episode in progress)
    return scores | {"episodes": episodes, "epsilon": 1.0 if player == "random" else epsilon}


def play(
    player: Player,
    episodes: int,
    seed: int = 0,
    epsilon: float = EPSILON,
    task: Task | None = None,
    pose_noise: float = 0.0,
    **options: Any,
) -> Iterator[Episode]:
    """Episode i is the first of the environment with seed `seed + i`. `options` go to the task."""
    if not (1 <= episodes <= MAX_EPISODES and 0 <= seed <= FIRST_TRAINING_SEED - episodes):
        raise ValueError(
            f"episodes must be from 1 to {MAX_EPISODES:,}, and the seed from 0 to 2**79"
        )
    if not (0 <= pose_noise < np.inf and 0 <= epsilon <= 1):
        raise ValueError("pose noise must be 0 or more, and epsilon from 0 to 1")
    setup = player.setup if isinstance(player, Agent) else Setup(task or "collect")
    if task not in (None, setup.task):
        raise ValueError(f"this agent was trained on the task {setup.task}, not {task}")
    for start in range(0, episodes, _WORLDS):
        rollout = Rollout(
            setup, min(_WORLDS, episodes - start), seed + start, pose_noise, **options
        )
        yield from _first_episodes(rollout, _policy(player, rollout, epsilon))


def _policy(player: Player, rollout: Rollout, epsilon: float) -> Callable[[], np.ndarray]:
    if isinstance(player, Agent):
        return lambda: rollout.choose(player.network, epsilon)
    if player == "random":
        return lambda: rollout.explore(np.zeros(len(rollout.ended), int), 1)
    oracle = Oracle(rollout.worlds)
    return lambda: rollout.explore(oracle(), epsilon)


def _first_episodes(
    rollout: Rollout, policy: Callable[[], Int[np.ndarray, " world"]]
) -> list[Episode]:
    worlds, finished = rollout.worlds, dict[int, Episode]()
    places, early = [worlds.poses[:, :2].copy()], rollout.returns
    while len(finished) < len(worlds.poses):
        rollout.step(policy())
        places.append(worlds.poses[:, :2].copy())
        if len(places) <= HALF_TIME + 1:
            early = rollout.returns
        for world in set(np.flatnonzero(rollout.ended).tolist()) - finished.keys():
            layout, path = worlds.scenes.layouts[world], np.array([each[world] for each in places])
            scores = {
                "return": rollout.returns[world],
                f"return_{HALF_TIME}": early[world],
                "length": len(path) - 1,
                "coverage": len(np.unique(path.astype(int), axis=0)) / (layout == FREE).sum(),
            } | {name: values[world] for name, values in worlds.scores().items()}
            objects = worlds.scenes.objects[world].copy()
            finished[world] = Episode(scores, layout.copy(), objects, path)
    return [episode for _, episode in sorted(finished.items())]
