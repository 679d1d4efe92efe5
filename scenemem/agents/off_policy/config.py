"""Settings of every learner from replay."""

from dataclasses import dataclass

from scenemem.agents.config import AgentConfig
from scenemem.config import require_positive, require_within


@dataclass(frozen=True, kw_only=True)
class OffPolicyConfig(AgentConfig):
    batch: int = 128
    """Transitions in an update. There is one update for each step in all worlds."""
    learning_rate: float = 7e-4
    discount: float = 0.97
    horizon: int = 5
    """Rewards summed before bootstrapping."""
    target_every: int = 100
    """Updates between copies to the target network."""
    exploration: float = 0.125
    """Share of the run over which random actions fall from all to 5%."""
    replay: int = 200_000
    """Transitions kept, at about 7 kB each."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "learning_rate", "target_every", "exploration")
        require_within(self, 1, 65_536, "batch", "horizon")
        require_within(self, 0, 1, "discount")
        require_within(self, 4 * self.worlds * self.horizon, 10**8, "replay")
