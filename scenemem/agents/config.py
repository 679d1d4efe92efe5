"""Settings of a stage 2 run."""

from dataclasses import dataclass

from scenemem.config import require_positive, require_within
from scenemem.runs.config import RunConfig

DEFAULT_STEPS = 400_000
EPSILON = 0.05
"""The share of random actions once exploration is over, and in scoring."""


@dataclass(frozen=True, kw_only=True)
class AgentConfig(RunConfig):
    """Train an agent to collect balls: for 400,000 environment steps, unless a budget is given."""

    model: str = "smn-maze"
    """The frozen scene model: a run's folder, a weights file or a shipped name."""
    worlds: int = 32
    """Mazes played at once. There is one update for each step in all of them."""
    batch: int = 128
    learning_rate: float = 7e-4
    discount: float = 0.97
    horizon: int = 5
    """Rewards summed before bootstrapping."""
    target_every: int = 100
    """Updates between copies to the target network."""
    exploration: float = 0.125
    """Share of the run over which random actions fall from all to 5%."""
    curiosity: float = 0.003
    """Reward for each nat that the memory's entropy falls."""
    curiosity_cap: float = 0.3
    """Largest curiosity reward in one step."""
    replay: int = 200_000
    """Transitions kept, at about 7 kB each."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "learning_rate", "target_every", "exploration")
        require_within(self, 1, 65_536, "worlds", "batch", "horizon")
        require_within(self, 0, 1, "discount")
        require_within(self, 0, 1000, "curiosity", "curiosity_cap")
        require_within(self, 4 * self.worlds * self.horizon, 10**8, "replay")


PRESETS = {"smn-dqn-ent": AgentConfig()}
