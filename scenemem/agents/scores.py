"""How a learner's play has been going, for its logs."""

from collections import deque
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Any

from scenemem.agents.play import Play

_RECENT_STEPS = 200


def filled(episodes: Iterable[Mapping[str, float]]) -> list[dict[str, float]]:
    """With 0 for what only other episodes report, as a success often is."""
    episodes = list(episodes)
    names = {name: 0.0 for episode in episodes for name in episode}
    return [names | dict(episode) for episode in episodes]


class RecentScores:
    def __init__(self, episodes: int) -> None:
        self._episodes: deque[dict[str, float]] = deque(maxlen=episodes)
        self._rewards: deque[float] = deque(maxlen=_RECENT_STEPS)

    def add(self, play: Play[Any]) -> None:
        """Note the step just played."""
        self._rewards.append(play.now.reward.mean())
        self._episodes.extend(map(play.scores, play.now.ended.nonzero()[0].tolist()))

    def means(self) -> dict[str, float]:
        """Of the latest episodes; and, since the first may take long to end, of recent steps."""
        episodes = filled(self._episodes)
        names = episodes[0] if episodes else ()
        scores = {f"play/{name}": fmean(each[name] for each in episodes) for name in names}
        return scores | {"play/reward": fmean(self._rewards or [0])}
