"""The actor-critics' settings, and the agents that they make."""

from dataclasses import dataclass, replace
from typing import Literal

from scenemem.agents.config import AgentConfig
from scenemem.config import require_positive, require_within

_MOST_STEPS = 2**18  # In a rollout, at up to 8 kB each.


@dataclass(frozen=True, kw_only=True)
class ActorCriticConfig(AgentConfig):
    """Train an agent: for 400,000 environment steps, unless a budget is given."""

    reads: bool = False
    """Whether the agent reads the scene memory."""
    bonus: Literal["none", "entropy"] = "none"
    """Whether curiosity pays for the fall in the memory's entropy."""
    core: Literal["lstm", "frmqn", "neural-map", "none"] = "lstm"
    """The memory that it learns from reward, beside any scene memory."""
    worlds: int = 32
    """Environments played at once, in all processes together."""
    sequence: int = 8
    """Steps that a gradient passes through. An update has one such sequence from each world."""
    minibatches: int = 4
    """Sequences that each world plays before the agent learns from them."""
    epochs: int = 3
    """Times that it learns from each."""
    learning_rate: float = 5e-4
    discount: float = 0.98
    trace: float = 0.9
    """The lambda of generalised advantage estimation."""
    clip: float = 0.2
    """How far an action's probability is pushed, as a share of what it was when played."""
    entropy: float = 0.01
    """The weight of the policy's entropy."""
    devices: int = 1
    """Processes, or GPUs, that share the worlds and average their gradients."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "learning_rate", "clip")
        require_within(self, 1, 1024, "sequence", "minibatches", "epochs", "devices")
        require_within(self, 0, 1, "discount", "trace", "entropy")
        if self.bonus not in ("none", "entropy"):
            raise ValueError(f"an actor-critic's bonus is none or entropy, not {self.bonus}")
        if self.worlds % self.devices:
            raise ValueError(f"{self.devices} devices cannot share {self.worlds} worlds evenly")
        if self.steps_per_batch > _MOST_STEPS:
            raise ValueError(f"worlds x sequence x minibatches must be at most {_MOST_STEPS:,}")

    @property
    def processes(self) -> int:
        return self.devices

    @property
    def steps_per_batch(self) -> int:
        return self.worlds * self.sequence * self.minibatches


@dataclass(frozen=True, kw_only=True)
class ForesimConfig(ActorCriticConfig):
    """Train ForeSIM: for 400,000 environment steps, unless a budget is given."""

    task: str = "object-goal"
    """One of our tasks, whose goals pay 1."""
    core: Literal["lstm"] = "lstm"
    """ForeSIM adds to the LSTM."""
    success: float = 0.5
    """A step whose reward is at least this has reached a goal."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "success")


def _with_memory[Config: ActorCriticConfig](name: str, config: Config) -> dict[str, Config]:
    return {
        name: config,
        f"smn-{name}": replace(config, reads=True),
        f"smn-{name}-ent": replace(config, reads=True, bonus="entropy"),
    }


PRESETS = {
    **_with_memory("ppo", ActorCriticConfig()),
    # With one update on fresh steps nothing is clipped, and PPO's gradient is A2C's.
    **_with_memory(
        "a2c", ActorCriticConfig(minibatches=1, epochs=1, trace=1.0, learning_rate=1e-3)
    ),
    "frmqn": ActorCriticConfig(core="frmqn"),
    "neural-map": ActorCriticConfig(core="neural-map"),
}
FORESIM_PRESETS = _with_memory("foresim", ForesimConfig())
