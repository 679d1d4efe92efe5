"""Train and score agents in any Gymnasium environment with an image and a pose."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import count
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv

from scenemem import files
from scenemem.agents.config import EPSILON, AgentConfig
from scenemem.agents.play import Play
from scenemem.agents.policy import Policy, RandomPolicy
from scenemem.agents.scores import filled
from scenemem.agents.train import train_agent
from scenemem.agents.weights import Agent
from scenemem.bars import progress_bar
from scenemem.integrations import environments
from scenemem.integrations.environments import SCORING_SEEDS, Environment
from scenemem.runs.budget import Budget
from scenemem.statistics import summarise

MAX_EPISODES = 100_000
_WORLDS = 10
_ENDLESS = 20_000  # Steps.


def train(config: AgentConfig, out: files.PathLike, env: Environment | None = None) -> Budget:
    """Train in `env`, or else in `config.env`; or continue the same run in `out`."""
    if (env := env or config.env) is None:
        raise ValueError("give an environment: an ID, or a function that makes one")

    def make_envs(_: str, worlds: int, **options: Any) -> VectorEnv:
        return environments.make_envs(env, worlds, *config.view, **options)

    return train_agent(replace(config, env=environments.name_of(env)), out, make_envs)


def evaluate(
    player: Agent | Literal["random"],
    env: Environment | None = None,
    episodes: int = 100,
    seed: int = 0,
    epsilon: float = EPSILON,
    **options: Any,
) -> dict[str, Any]:
    """Means with standard errors. The arguments are those of `play_episodes`."""
    played = play_episodes(player, env, episodes, seed, epsilon, **options)
    scores = summarise(filled(progress_bar(played, desc="playing", total=episodes)))
    return scores | {"episodes": episodes, "epsilon": 1.0 if player == "random" else epsilon}


def play_episodes(
    player: Agent | Literal["random"],
    env: Environment | None = None,
    episodes: int = 100,
    seed: int = 0,
    epsilon: float = EPSILON,
    **options: Any,
) -> Iterator[dict[str, float]]:
    """The scores of the first episode of each seed from `seed` on.

    `options` go to the environment, beside those that the agent had in the same one.
    """
    if not (1 <= episodes <= MAX_EPISODES and 0 <= seed <= SCORING_SEEDS - episodes - _WORLDS):
        raise ValueError(f"episodes must be from 1 to {MAX_EPISODES:,}, and seed from 0 to 2**29")
    if not (isinstance(player, Agent) or (player == "random" and env)):
        raise ValueError("another environment takes an agent, or random with --env")
    env = env or _own_environment(player)
    view: Sequence[Any] = ()
    if isinstance(player, Agent):
        if player.senses.goal_keys and not player.senses.scales:
            raise ValueError(f"this agent knows its goal only as the task {player.task} gives it")
        # The same environment may be named with or without its module.
        same = environments.name_of(env).split(":")[-1] == player.task.split(":")[-1]
        view, options = player.view, dict(player.options if same else {}) | options
    limit = max(_ENDLESS, options.get("max_episode_steps") or 0)
    with closing(environments.open_envs(env, min(episodes, _WORLDS), *view, **options)) as envs:
        policy: Policy[Any] = RandomPolicy(envs.single_action_space)
        if isinstance(player, Agent):
            player.senses.check(envs)
            policy = player.policy
        for done in range(0, episodes, envs.num_envs):
            play = Play(envs, policy, seed + done, epsilon)
            yield from _first_episodes(play, min(envs.num_envs, episodes - done), limit)


def _own_environment(agent: Any) -> str:
    """A file may pick one that is registered. It may import none, even by way of an option."""
    name = agent.task.split(":")[-1]
    if name not in gymnasium.registry or agent.options:
        raise ValueError(f"this agent was trained in {agent.task!r}; name that with --env")
    return name


def _first_episodes(play: Play[Any], worlds: int, limit: int) -> list[dict[str, float]]:
    finished: dict[int, dict[str, float]] = {}
    for length in count(1):
        for world in np.flatnonzero(play.step().ended[:worlds]).tolist():
            finished.setdefault(world, play.scores(world) | {"length": length})
        if len(finished) == worlds:
            break
        if length == limit:
            raise ValueError(
                f"an episode has not ended in {limit:,} steps; give the environment a time "
                "limit, as with --options max_episode_steps=1000"
            )
    return [scores for _, scores in sorted(finished.items())]
