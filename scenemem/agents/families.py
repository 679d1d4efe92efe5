"""The list of learners. A family is a folder with settings, a policy and a Lightning module."""

import pkgutil
from collections.abc import Mapping
from typing import Any, NamedTuple

from scenemem.agents.actor_critic import config as actor_critic
from scenemem.agents.config import AgentConfig
from scenemem.agents.dqn import config as dqn
from scenemem.agents.mah import config as mah
from scenemem.agents.mmn import config as mmn
from scenemem.agents.sac_x import config as sac_x


class Family(NamedTuple):
    presets: Mapping[str, AgentConfig]
    module: str
    """Where its `AgentModule` is. That needs torch, which `--help` should not wait for."""


FAMILIES = {
    "dqn": Family(dqn.PRESETS, "scenemem.agents.dqn.module:DqnModule"),
    "actor-critic": Family(
        actor_critic.PRESETS, "scenemem.agents.actor_critic.module:ActorCriticModule"
    ),
    "foresim": Family(
        actor_critic.FORESIM_PRESETS, "scenemem.agents.actor_critic.foresim:ForesimModule"
    ),
    "mmn": Family(mmn.PRESETS, "scenemem.agents.mmn.module:MmnModule"),
    "mah": Family(mah.PRESETS, "scenemem.agents.mah.module:MahModule"),
    "sac-x": Family(sac_x.PRESETS, "scenemem.agents.sac_x.module:SacXModule"),
}


def presets() -> dict[str, AgentConfig]:
    return {name: each for family in FAMILIES.values() for name, each in family.presets.items()}


def family_of(config: AgentConfig) -> str:
    for name, family in FAMILIES.items():
        if any(type(config) is type(each) for each in family.presets.values()):
            return name
    raise ValueError(f"no learner takes a {type(config).__name__}")


def module_class(family: str) -> Any:
    if family not in FAMILIES:
        raise ValueError(f"no family of agents is called {family!r}; upgrade scenemem")
    return pkgutil.resolve_name(FAMILIES[family].module)
