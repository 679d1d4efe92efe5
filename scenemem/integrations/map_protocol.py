"""The scoring of `map-goal` by Zhao and Wong (2024): the same goals in the same unseen mazes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from scenemem.bars import progress_bar
from scenemem.integrations.mazes import Episode, Navigating, Player, play_episodes, start
from scenemem.integrations.remembered_maps import Tours, tour
from scenemem.sim.map_goal import FARTHEST, SIZE, Trial
from scenemem.sim.tasks import TIME_LIMITS
from scenemem.statistics import summarise

MAZES, GOALS = 20, 5
DIRECT = {f"distance {distance}": (distance, 0) for distance in range(1, FARTHEST + 1)}
SETTINGS = DIRECT | {f"landmarks {apart}": (FARTHEST, apart) for apart in range(1, 6)}
"""The distance of the goal, and that between landmarks."""
ALL_DIRECT = f"distances 1 to {FARTHEST}"
SCORES = "success", "spl"

_WORLDS, _MOST_MAZES = 100, 1000

type Scores = dict[str, dict[str, list[float]]]
"""By setting and by score, the mean in each maze."""


def evaluate(
    player: Player,
    episodes: int = MAZES * GOALS,
    seed: int = 0,
    guide: Navigating | None = None,
    **options: Any,
) -> dict[str, dict[str, Any]]:
    """For each setting, means of so many episodes, with their standard errors over mazes.

    A `guide` first tours each maze, and its memory's maps replace the true ones.
    """
    if episodes not in range(GOALS, _MOST_MAZES * GOALS + 1, GOALS):
        most = _MOST_MAZES * GOALS
        raise ValueError(f"episodes must be a multiple of {GOALS} up to {most:,}, not {episodes}")
    mazes = range(seed, seed + episodes // GOALS)
    # Whatever is wrong should show before the tours, which take long.
    start(player, 1, seed, **_options(FARTHEST, 0, options))
    tours = guide and tour(guide.model, mazes, options.get("size", SIZE))
    return {
        name: summarise({s: each[s][maze] for s in SCORES} for maze in range(len(mazes)))
        for name, each in score(player, mazes, GOALS, tours, **options).items()
    }


def score(
    player: Player,
    mazes: Sequence[int] = range(MAZES),
    goals: int = GOALS,
    tours: Tours | None = None,
    **options: Any,
) -> Scores:
    """In every setting. The arguments are those of `play_setting`."""
    scores: Scores = {}
    for name in progress_bar(SETTINGS, desc="playing", unit=" settings"):
        episodes = list(play_setting(player, name, mazes, goals, tours, **options))
        table = np.array([[each.scores[score] for each in episodes] for score in SCORES])
        means = table.reshape(len(SCORES), len(mazes), goals).mean(2)
        scores[name] = dict(zip(SCORES, means.tolist(), strict=True))
    direct = {s: np.mean([scores[name][s] for name in DIRECT], 0).tolist() for s in SCORES}
    return scores | {ALL_DIRECT: direct}


def play_setting(
    player: Player,
    setting: str,
    mazes: Sequence[int],
    goals: int,
    tours: Tours | None = None,
    **options: Any,
) -> Iterator[Episode]:
    """So many goals in each maze in turn. `options` are those of `mazes.start`.

    With `tours` of these mazes, their maps replace the true ones, and the navigator starts each
    episode with their memory.
    """
    distance, landmarks = SETTINGS[setting]
    options = _options(distance, landmarks, options)
    episodes = [(scene, number) for scene in range(len(mazes)) for number in range(goals)]
    for done in range(0, len(episodes), _WORLDS):
        batch = episodes[done : done + _WORLDS]
        trials = [
            Trial(mazes[scene], distance, number, None if tours is None else tours.walls[scene])
            for scene, number in batch
        ]
        prepared = _with_memories(player, tours, [scene for scene, _ in batch])
        yield from play_episodes(prepared, len(batch), mazes[0] + done, trials=trials, **options)


def _options(distance: int, landmarks: int, given: dict[str, Any]) -> dict[str, Any]:
    fixed = {"task": "map-goal", "distance": distance, "landmarks": landmarks}
    if clashing := given.keys() & {*fixed, "trials"}:
        raise ValueError(f"the protocol sets {' and '.join(sorted(clashing))} itself")
    # The options of an agent's training must not carry over.
    usual = {"size": SIZE, "flips": 0, "max_episode_steps": TIME_LIMITS["map-goal"]}
    return usual | given | fixed


def _with_memories(player: Player, tours: Tours | None, scenes: list[int]) -> Player:
    if tours is None or not isinstance(player, Navigating):
        return player
    memory = player.model.new_memory(len(scenes), views=0)
    for world, scene in enumerate(scenes):
        memory[world].merge(tours.memory[scene])
    return player._replace(memory=memory)
