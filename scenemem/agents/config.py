"""Settings that every learner has. Like each family's own, they need no torch."""

from dataclasses import dataclass
from typing import Literal

from scenemem.config import require_within
from scenemem.runs.config import RunConfig

DEFAULT_STEPS = 400_000
EPSILON = 0.05
"""The share of random actions once exploration is over, and in scoring."""
FIRST_TRAINING_SEED = 2**80
"""Scoring takes seeds below this, so it never meets a training episode."""


@dataclass(frozen=True, kw_only=True)
class AgentConfig(RunConfig):
    task: str = "collect"
    """collect, point-goal or object-goal."""
    model: str = "smn-maze"
    """The frozen scene model: a run's folder, a weights file or a shipped name."""
    reads: bool = True
    """Whether the agent reads the scene memory."""
    fade: float = 0.0
    """The share of a cell's contents that each new view of it replaces."""
    bonus: Literal["none", "entropy", "episodic"] = "entropy"
    """What curiosity pays for: the fall in the memory's entropy, or a frame new to the episode."""
    curiosity: float = 0.003
    """Reward for each unit of that bonus. Entropy is scaled to 10 units in a mean step."""
    curiosity_cap: float = 0.3
    """Largest curiosity reward in one step."""
    worlds: int = 32
    """Environments played at once."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within(self, 1, 65_536, "worlds")
        require_within(self, 0, 1, "fade")
        require_within(self, 0, 1000, "curiosity", "curiosity_cap")

    @property
    def needs_model(self) -> bool:
        return self.reads or self.bonus == "entropy"

    @property
    def steps_per_batch(self) -> int:
        """Environment steps for each of Lightning's batches."""
        return self.worlds
