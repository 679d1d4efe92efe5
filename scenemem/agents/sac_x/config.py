"""The settings of SAC-X."""

from dataclasses import dataclass
from typing import Literal, get_args

from scenemem.agents.off_policy.config import OffPolicyConfig
from scenemem.config import require_within

Auxiliary = Literal["move", "turn", "entropy", "novelty"]
TASK = "task"


@dataclass(frozen=True, kw_only=True)
class SacXConfig(OffPolicyConfig):
    """Train SAC-X: for 400,000 environment steps, unless a budget is given."""

    scheduler: Literal["learned", "uniform", "none"] = "learned"
    """What picks the intention that acts. With none there is only the task's."""
    auxiliaries: tuple[Auxiliary, ...] = get_args(Auxiliary)
    """Rewards that each have an intention of their own."""
    period: int = 30
    """Steps for which an intention acts."""
    bonus: Literal["none"] = "none"
    """Nothing is added to the task's reward: curiosity is among the auxiliaries."""
    discount: float = 0.98
    auxiliary_discount: float = 0.95
    horizon: int = 6
    """Steps in each stretch of a batch, and so the most rewards summed before bootstrapping."""
    batch: int = 144
    """Transitions in an update. There is one update for each step in all worlds."""
    exploration: float = 0.05
    """Share of the run over which random actions fall from all to 5%."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within(self, 1, 10**6, "period")
        require_within(self, 0, 0.999, "auxiliary_discount")
        if self.bonus != "none":
            raise ValueError("sac-x adds no bonus; its curiosity is among the auxiliaries")
        known = get_args(Auxiliary)
        if len(set(self.auxiliaries) & set(known)) < len(self.auxiliaries):
            raise ValueError(f"auxiliaries must be among {', '.join(known)}, and each come once")

    @property
    def intentions(self) -> tuple[str, ...]:
        return (TASK,) if self.scheduler == "none" else (TASK, *self.auxiliaries)

    @property
    def needs_model(self) -> bool:
        return self.reads or "entropy" in self.intentions


PRESETS = {"sac-x": SacXConfig()}
