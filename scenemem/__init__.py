"""Neural scene memory: learn it from posed images, render from it, and feed it to agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scenemem.sim import tasks as _tasks

if TYPE_CHECKING:
    from scenemem.agents.navigator.policy import Navigator
    from scenemem.agents.play import Play
    from scenemem.agents.policy import Policy
    from scenemem.data.importers.convert import import_arrays, import_files
    from scenemem.integrations.memory_env.envs import MemoryEnv, MemoryVectorEnv
    from scenemem.integrations.recorder import record
    from scenemem.integrations.wrappers import SceneMemoryWrapper
    from scenemem.models.modules import Encode, Read, Render, Write
    from scenemem.models.weights import load, load_memory, register_model
    from scenemem.odometry import Drift
    from scenemem.pretrain.data_module import SceneDataModule
    from scenemem.pretrain.module import SceneModule
    from scenemem.queries.finding.search import Found
    from scenemem.remember import Memory
    from scenemem.remember.tracking import Reckoner
    from scenemem.sim.drifting import DriftingPose

__all__ = [
    "Drift",
    "DriftingPose",
    "Encode",
    "Found",
    "Memory",
    "MemoryEnv",
    "MemoryVectorEnv",
    "Navigator",
    "Play",
    "Policy",
    "Read",
    "Reckoner",
    "Render",
    "SceneDataModule",
    "SceneMemoryWrapper",
    "SceneModule",
    "Write",
    "import_arrays",
    "import_files",
    "load",
    "load_memory",
    "record",
    "register_model",
]

_tasks.register()

# torch takes seconds to import, and neither the simulator nor `--help` needs it.
_LAZY = {
    "Drift": "odometry",
    "DriftingPose": "sim.drifting",
    "Encode": "models.modules",
    "Found": "queries.finding.search",
    "Memory": "remember",
    "MemoryEnv": "integrations.memory_env.envs",
    "MemoryVectorEnv": "integrations.memory_env.envs",
    "Navigator": "agents.navigator.policy",
    "Play": "agents.play",
    "Policy": "agents.policy",
    "Read": "models.modules",
    "Reckoner": "remember.tracking",
    "Render": "models.modules",
    "SceneMemoryWrapper": "integrations.wrappers",
    "SceneDataModule": "pretrain.data_module",
    "SceneModule": "pretrain.module",
    "Write": "models.modules",
    "import_arrays": "data.importers.convert",
    "import_files": "data.importers.convert",
    "load": "models.weights",
    "load_memory": "models.weights",
    "record": "integrations.recorder",
    "register_model": "models.weights",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"scenemem.{_LAZY[name]}"), name)
