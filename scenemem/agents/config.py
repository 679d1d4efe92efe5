"""Settings of a stage 2 run, and the paper's five agents."""

from dataclasses import dataclass
from typing import Literal

from scenemem.config import require_positive, require_within
from scenemem.runs.config import RunConfig
from scenemem.sim.tasks import Task

DEFAULT_STEPS = 400_000
EPSILON = 0.05
"""The share of random actions once exploration is over, and in scoring."""


@dataclass(frozen=True, kw_only=True)
class AgentConfig(RunConfig):
    """Train an agent: for 400,000 environment steps, unless a budget is given."""

    task: Task = "collect"
    model: str = "smn-maze"
    """The frozen scene model: a run's folder, a weights file or a shipped name."""
    reads: bool = True
    """Whether the agent reads the scene memory."""
    fade: float = 0.0
    """The share of a cell's contents that each new view of it replaces."""
    bonus: Literal["none", "entropy", "episodic"] = "entropy"
    """What curiosity pays for: the fall in the memory's entropy, or a frame new to the episode."""
    curiosity: float = 0.003
    """Reward for each unit of that bonus."""
    curiosity_cap: float = 0.3
    """Largest curiosity reward in one step."""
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
    replay: int = 200_000
    """Transitions kept, at about 7 kB each."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "learning_rate", "target_every", "exploration")
        require_within(self, 1, 65_536, "worlds", "batch", "horizon")
        require_within(self, 0, 1, "discount", "fade")
        require_within(self, 0, 1000, "curiosity", "curiosity_cap")
        require_within(self, 4 * self.worlds * self.horizon, 10**8, "replay")

    @property
    def needs_model(self) -> bool:
        return self.reads or self.bonus == "entropy"


PRESETS = {
    "smn-dqn-ent": AgentConfig(),
    "smn-dqn": AgentConfig(bonus="none"),
    "dqn-ent": AgentConfig(reads=False, discount=0.985),
    "dqn-epi": AgentConfig(reads=False, bonus="episodic", curiosity=0.001),
    "dqn": AgentConfig(reads=False, bonus="none", discount=0.985),
}
