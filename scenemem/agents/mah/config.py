"""The settings of `mah`, and of the plain DQN that it is without hindsight."""

from dataclasses import dataclass

from scenemem.agents.maps.config import MapConfig


@dataclass(frozen=True, kw_only=True)
class MahConfig(MapConfig):
    """Train a DQN to play from a map: for 400,000 environment steps, unless a budget is given."""


PRESETS = {"mah": MahConfig(), "map-dqn": MahConfig(relabel=0.0)}
