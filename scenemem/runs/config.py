"""Settings that every run has, and how a run says that it was stopped. Neither needs torch."""

import signal
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from scenemem import files
from scenemem.config import read_json, require_positive

CONFIG = "config.json"


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    minutes: float | None = None
    """Train for this long."""
    steps: int | None = None
    """Train for this many steps, in place of --minutes."""
    seed: int = 0
    accelerator: Literal["auto", "cpu", "cuda"] = "auto"
    """auto takes a CUDA GPU when there is one."""
    precision: Literal["auto", "32-true", "bf16-mixed"] = "auto"
    """auto takes bf16 where the hardware has instructions for it."""
    threads: int | None = None
    """CPU threads in each process. By default the processes share all cores."""
    checkpoint_seconds: float = 60
    """Time between checkpoints."""

    def __post_init__(self) -> None:
        require_positive(self, "minutes", "steps", "threads", "checkpoint_seconds")
        if self.minutes is not None and self.steps is not None:
            raise ValueError("give --minutes or --steps, not both")
        if not 0 <= self.seed < 2**32:
            raise ValueError(f"seed must be from 0 to 2**32 - 1, not {self.seed}")


FREE_TO_CHANGE = ("accelerator", "precision", "threads", "checkpoint_seconds", "workers")
"""Settings that may differ when a run is continued."""


def read_record(path: files.PathLike) -> tuple[dict[str, Any], dict[str, str]]:
    """The settings in a run's config.json, and the fingerprints of its inputs."""
    settings = files.upgrade("run", path, read_json(path))
    del settings["format"], settings["version"]
    return settings, settings.pop("inputs", {})


class Stopped(Exception):
    """A signal ended the run early. Its checkpoint is saved."""

    def __init__(self, folder: Path, number: int) -> None:
        name = signal.Signals(number).name
        super().__init__(f"stopped by {name}; the same command continues the run in {folder}")
        self.exit_code = 128 + number
