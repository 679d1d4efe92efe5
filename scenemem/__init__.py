"""Neural scene memory: learn it from posed images, render from it, and feed it to agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from scenemem.models.memory import Memory
    from scenemem.models.weights import load

__all__ = ["Memory", "load"]

gymnasium.register(
    "scenemem/Collect-v0",
    entry_point="scenemem.sim.envs:CollectEnv",
    vector_entry_point="scenemem.sim.envs:CollectVectorEnv",
    max_episode_steps=1000,
)

# torch takes seconds to import, and neither the simulator nor `--help` needs it.
_LAZY = {"Memory": "scenemem.models.memory", "load": "scenemem.models.weights"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
