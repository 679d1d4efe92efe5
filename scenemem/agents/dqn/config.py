"""The DQN's settings, and the paper's five agents."""

from dataclasses import dataclass

from scenemem.agents.off_policy.config import OffPolicyConfig


@dataclass(frozen=True, kw_only=True)
class DqnConfig(OffPolicyConfig):
    """Train an agent: for 400,000 environment steps, unless a budget is given."""


PRESETS = {
    "smn-dqn-ent": DqnConfig(),
    "smn-dqn": DqnConfig(bonus="none"),
    "dqn-ent": DqnConfig(reads=False, discount=0.985),
    "dqn-epi": DqnConfig(reads=False, bonus="episodic", curiosity=0.001),
    "dqn": DqnConfig(reads=False, bonus="none", discount=0.985),
}
