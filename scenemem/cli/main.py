"""Pick a command, and turn its errors into one line and an exit status."""

import re
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from scenemem.runs.config import Stopped

COMMANDS = {
    "demo": "Remember a building, train a model and an agent, and write report.html.",
    "remember": "Fill a memory from a capture, with no training.",
    "export": "Write a memory as a point cloud, a ROS map, a floor plan or a fly-through.",
    "generate": "Write simulated scenes to an HDF5 dataset.",
    "import": "Convert posed images from other programs to an HDF5 dataset.",
    "check": "Describe and draw a dataset, and test whether its poses fit its images.",
    "train": "Train a scene model.",
    "evaluate": "Score a scene model's renders.",
    "train-agent": "Train an agent on a frozen scene model.",
    "evaluate-agent": "Score an agent in unseen mazes.",
    "plot": "Draw a picture of a model, a memory or an agent.",
    "view": "Serve a page to fly through a saved memory, or to watch one grow.",
}
_USAGE = "\n".join(
    [
        "usage: scenemem COMMAND [--help] ...\n",
        *(f"  {name:16}{summary}" for name, summary in COMMANDS.items()),
    ]
)


def main(arguments: Sequence[str] | None = None) -> None:
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help", "--version"):
        print(version("scenemem") if command == "--version" else _USAGE)
        return
    if command not in COMMANDS:
        _fail(f"no command {command!r}; choose from {', '.join(COMMANDS)}", 2)
    module = {"import": "import_"}.get(command, command.replace("-", "_"))
    try:
        import_module(f"scenemem.cli.{module}").main([_at_home(each) for each in rest])
    except (ValueError, OSError, FloatingPointError, ModuleNotFoundError) as error:
        _fail(error, 1)
    except Stopped as stop:
        _fail(stop, stop.exit_code)
    except KeyboardInterrupt:
        _fail("interrupted", 130)


def _at_home(argument: str) -> str:
    """Shells leave the ~ in `--out=~/a` as it is."""
    return re.sub(
        r"^(--[\w.-]+=)?~(?=/|$)", lambda found: f"{found[1] or ''}{Path.home()}", argument
    )


def _fail(message: object, status: int) -> NoReturn:
    print("scenemem:", *str(message).split(), file=sys.stderr)
    sys.exit(status)
