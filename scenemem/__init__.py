"""Neural scene memory: learn it from posed images, render from it, and feed it to agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scenemem.sim import tasks as _tasks

if TYPE_CHECKING:
    from scenemem.agents.recorder import record
    from scenemem.agents.wrappers import SceneMemoryWrapper
    from scenemem.data.importers.convert import import_arrays, import_files
    from scenemem.models.memory import Memory
    from scenemem.models.modules import Encode, Read, Write
    from scenemem.models.weights import load, register_model

__all__ = [
    "Encode",
    "Memory",
    "Read",
    "SceneMemoryWrapper",
    "Write",
    "import_arrays",
    "import_files",
    "load",
    "record",
    "register_model",
]

_tasks.register()

# torch takes seconds to import, and neither the simulator nor `--help` needs it.
_LAZY = {
    "Encode": "models.modules",
    "Memory": "models.memory",
    "Read": "models.modules",
    "SceneMemoryWrapper": "agents.wrappers",
    "Write": "models.modules",
    "import_arrays": "data.importers.convert",
    "import_files": "data.importers.convert",
    "load": "models.weights",
    "record": "agents.recorder",
    "register_model": "models.weights",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"scenemem.{_LAZY[name]}"), name)
