"""Score an agent, the navigator, a random walk or the oracle in mazes that no training draws."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from scenemem import files
from scenemem.agents import weights
from scenemem.agents.config import EPSILON, FIRST_TRAINING_SEED
from scenemem.agents.navigator.policy import Navigator
from scenemem.agents.play import Play, play_rng
from scenemem.agents.policy import Policy, RandomPolicy
from scenemem.agents.weights import Agent
from scenemem.bars import progress_bar
from scenemem.models import weights as model_weights
from scenemem.models.model import MemoryModel
from scenemem.remember import Memory
from scenemem.sim.layouts import FREE, Layout
from scenemem.sim.oracle import Oracle
from scenemem.sim.worlds import Worlds
from scenemem.sim.wrappers import AgentView, PoseNoise, make_task
from scenemem.statistics import summarise

MAX_EPISODES = 100_000
HALF_TIME = 500
_WORLDS = 100


class Navigating(NamedTuple):
    """The navigator, which is made anew for each task."""

    model: MemoryModel
    track: bool = True
    """Whether it corrects poses that drift."""
    memory: Memory | None = None
    """What it knows at the start of each episode."""


type Player = Agent | Navigating | Literal["random", "oracle"]

_NAVIGATED: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "collect": ({"with_example": True}, {"thing": "example"}),
    "point-goal": ({}, {"point": "goal"}),
    "object-goal": ({"with_example": True}, {"thing": "example"}),
    "image-goal": ({}, {"picture": "picture"}),
    "map-goal": ({"camera": True}, {"point": "goal"}),
}
"""For each task, its options, and which of its observations is the navigator's goal."""


class Episode(NamedTuple):
    scores: dict[str, float]
    layout: Layout
    objects: np.ndarray
    """As at the end, so a ball that was taken has radius 0."""
    path: Float[np.ndarray, "step 2"]


def load_player(name: files.PathLike, model: str | None = None, device: str = "cpu") -> Player:
    if name == "navigator":
        return Navigating(model_weights.load(model or "smn-maze", device))
    if name != "random" and name != "oracle":
        return weights.load(name, model, device)
    if model is not None:
        raise ValueError(f"{name} uses no scene model, so it takes no --model")
    return "random" if name == "random" else "oracle"


def usual_epsilon(player: Player) -> float:
    """The share of random actions, unless one is asked for."""
    return 0.0 if isinstance(player, Navigating) else EPSILON


def evaluate_agent(
    player: Player, episodes: int = 100, seed: int = 0, epsilon: float | None = None, **options: Any
) -> dict[str, Any]:
    """Means with standard errors. `options` are those of `start`."""
    epsilon = usual_epsilon(player) if epsilon is None else epsilon
    played = play_episodes(player, episodes, seed, epsilon, **options)
    progress = progress_bar(played, desc="playing", total=episodes, unit=" episodes")
    scores = summarise(episode.scores for episode in progress)
    return scores | {"episodes": episodes, "epsilon": 1.0 if player == "random" else epsilon}


def play_episodes(
    player: Player, episodes: int, seed: int = 0, epsilon: float | None = None, **options: Any
) -> Iterator[Episode]:
    """Episode i is the first of the environment with seed `seed + i`."""
    if not 1 <= episodes <= MAX_EPISODES:
        raise ValueError(f"episodes must be from 1 to {MAX_EPISODES:,}")
    for done in range(0, episodes, _WORLDS):
        worlds = min(_WORLDS, episodes - done)
        yield from _first_episodes(start(player, worlds, seed + done, epsilon, **options))


def start(
    player: Player,
    worlds: int,
    seed: int,
    epsilon: float | None = None,
    task: str | None = None,
    pose_noise: float = 0.0,
    **options: Any,
) -> Play[Any]:
    """Play in the mazes of seeds `seed` onward. `options` go to the task."""
    if not 0 <= seed <= FIRST_TRAINING_SEED - worlds:
        raise ValueError(f"a maze's number must be from 0 to 2**79, not {seed}")
    if isinstance(player, Agent) and (task := task or player.task) != player.task:
        raise ValueError(f"this agent was trained on the task {player.task}, not {task}")
    task, epsilon = task or "collect", usual_epsilon(player) if epsilon is None else epsilon
    if isinstance(player, Agent):
        options = {**player.options, **options}
    elif isinstance(player, Navigating):
        if task not in _NAVIGATED:
            raise ValueError(f"the navigator plays {', '.join(_NAVIGATED)}, and not {task}")
        options = _NAVIGATED[task][0] | options
    envs, rng = make_task(task, worlds, **options), play_rng(seed)
    policy: Policy[Any]
    if isinstance(player, Agent):
        policy = player.policy
    elif isinstance(player, Navigating):
        goal, track = _NAVIGATED[task][1], player.track and bool(options.get("drift"))
        views = 0 if "point" in goal and not track else None
        space = envs.single_action_space
        policy = Navigator(
            player.model, space, memory=player.memory, track=track, views=views, **goal
        )
    elif player == "oracle":
        policy = Oracle(envs.worlds)  # type: ignore[attr-defined]
    else:
        policy, epsilon = RandomPolicy(envs.single_action_space), 0.0
    if pose_noise:
        envs = PoseNoise(envs, pose_noise, rng)
    return Play(AgentView(envs) if isinstance(player, Agent) else envs, policy, seed, epsilon, rng)


def true_worlds(play: Play[Any]) -> Worlds:
    return play.envs.unwrapped.worlds  # type: ignore[attr-defined]


def _first_episodes(play: Play[Any]) -> list[Episode]:
    worlds, finished = true_worlds(play), dict[int, Episode]()
    places, early = [worlds.poses[:, :2].copy()], play.returns
    while len(finished) < len(worlds.poses):
        ended = play.step().ended
        places.append(worlds.poses[:, :2].copy())
        if len(places) <= HALF_TIME + 1:
            early = play.returns
        for world in set(np.flatnonzero(ended).tolist()) - finished.keys():
            layout, path = worlds.scenes.layouts[world], np.array([each[world] for each in places])
            scores = {
                "return": play.returns[world],
                f"return_{HALF_TIME}": early[world],
                "length": len(path) - 1,
                "coverage": len(np.unique(path.astype(int), axis=0)) / (layout == FREE).sum(),
            } | play.scores(world)
            objects = worlds.scenes.objects[world].copy()
            finished[world] = Episode(scores, layout.copy(), objects, path)
    return [episode for _, episode in sorted(finished.items())]
