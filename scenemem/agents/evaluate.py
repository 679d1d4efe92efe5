"""Score an agent on mazes that no training run draws."""

from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from tqdm import tqdm

from scenemem.agents.config import EPSILON
from scenemem.agents.learner import FIRST_TRAINING_SEED
from scenemem.agents.rollout import TASK, Rollout
from scenemem.agents.weights import Agent
from scenemem.statistics import summarise

MAX_EPISODES = 100_000
_WORLDS = 100


def evaluate_agent(
    agent: Agent, episodes: int = 100, seed: int = 0, epsilon: float = EPSILON
) -> dict[str, Any]:
    """Episode i is the first of the environment with seed `seed + i`."""
    if not (1 <= episodes <= MAX_EPISODES and 0 <= seed <= FIRST_TRAINING_SEED - episodes):
        raise ValueError(
            f"episodes must be from 1 to {MAX_EPISODES:,}, and the seed from 0 to 2**79"
        )
    played = (
        episode
        for start in range(0, episodes, _WORLDS)
        for episode in _play(agent, min(_WORLDS, episodes - start), seed + start, epsilon)
    )
    progress = tqdm(played, "playing", episodes, unit=" episodes", leave=False, disable=None)
    return summarise(progress) | {"episodes": episodes, "epsilon": epsilon}


def evaluate_random_walk(episodes: int = 100, seed: int = 0) -> dict[str, Any]:
    """Uniformly random actions in the same mazes."""
    envs = gymnasium.make_vec(TASK, episodes)
    envs.reset(seed=seed)
    envs.action_space.seed(seed)
    playing, returns = np.ones(episodes, bool), np.zeros(episodes)
    while playing.any():
        _, reward, terminated, truncated, _ = envs.step(envs.action_space.sample())
        returns += reward * playing
        playing &= ~(terminated | truncated)
    return summarise({"return": balls} for balls in returns)


def _play(agent: Agent, worlds: int, seed: int, epsilon: float) -> Iterator[dict[str, float]]:
    rollout = Rollout(agent.model, worlds, seed)
    playing, steps = np.ones(worlds, bool), 0
    while playing.any():
        rollout.step(rollout.choose(agent.network, epsilon))
        steps += 1
        for balls in rollout.returns[playing & rollout.ended]:
            yield {"return": balls, "length": steps}
        playing &= ~rollout.ended
