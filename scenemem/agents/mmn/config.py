"""The settings of `mmn`."""

from dataclasses import dataclass

from scenemem.agents.maps.config import MapConfig
from scenemem.config import require_within


@dataclass(frozen=True, kw_only=True)
class MmnConfig(MapConfig):
    """Train an agent to plan on a map: for 400,000 environment steps, unless a budget is given."""

    simulations: int = 11
    """Of each search, in play and for each replayed state. Every action gets at least one."""
    model_loss: float = 3.0
    """The weight of the error in predicted states."""
    hypernetwork: bool = True
    """Whether the map gives the transition network its weights, or is only an input to it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within(self, 1, 1000, "simulations")
        require_within(self, 0, 1000, "model_loss")


PRESETS = {"mmn": MmnConfig()}
