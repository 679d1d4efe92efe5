"""Settings of every agent that plays from a map."""

from dataclasses import dataclass
from typing import Literal

from scenemem.agents.config import AgentConfig
from scenemem.config import require_positive, require_within

LOOKAHEAD = 32
"""Steps after a state within which hindsight finds it another goal."""


@dataclass(frozen=True, kw_only=True)
class MapConfig(AgentConfig):
    task: str = "map-goal"
    reads: bool = False
    bonus: Literal["none", "entropy", "episodic"] = "none"
    precision: Literal["auto", "32-true", "bf16-mixed"] = "32-true"
    """Values are tens of steps and differ by tenths, which bf16 cannot hold."""
    batch: int = 64
    """Sequences in an update. There is one update for each step in all worlds."""
    horizon: int = 3
    """Steps in a sequence."""
    relabel: float = 0.5
    """The share of sequences whose goal becomes a tile that the agent went on to reach."""
    propagate: bool = True
    """Whether values spread over the map by learned costs. Without it they ignore the walls."""
    width: int = 96
    """Of the two hidden layers that judge a state."""
    learning_rate: float = 8e-3
    target_every: int = 4
    """Updates between copies to the target network."""
    exploration: float = 0.1
    """Share of the run over which random actions fall from all to 5%."""
    replay: int = 100_000
    """Steps kept, each with its map."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "learning_rate", "target_every", "exploration")
        require_within(self, 1, 4096, "batch", "width")
        require_within(self, 1, LOOKAHEAD, "horizon")
        require_within(self, 0, 1, "relabel")
        require_within(self, 2 * LOOKAHEAD * self.worlds, 10**7, "replay")
        if self.env or self.reads or self.bonus != "none":
            raise ValueError("this agent takes no images, so it has no --env, --reads or --bonus")
