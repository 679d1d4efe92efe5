"""Settings that every learner has. Like each family's own, they need no torch."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from scenemem.config import require_within
from scenemem.runs.config import RunConfig

DEFAULT_STEPS = 400_000
EPSILON = 0.05
"""The share of random actions once exploration is over, and in scoring."""
FIRST_TRAINING_SEED = 2**80
"""Scoring takes seeds below this, so it never meets a training episode."""
MAZE_MODEL = "smn-maze"


def parse_options(options: Iterable[str]) -> dict[str, Any]:
    """From NAME=VALUE. A value is JSON, Python's True, False or None, or else text."""
    parsed = {}
    for option in options:
        name, equals, value = option.partition("=")
        if not (equals and name.isidentifier()):
            raise ValueError(f"an option must be NAME=VALUE, not {option!r}")
        try:
            parsed[name] = json.loads(value)
        except json.JSONDecodeError:
            parsed[name] = {"True": True, "False": False, "None": None}.get(value, value)
    return parsed


@dataclass(frozen=True, kw_only=True)
class AgentConfig(RunConfig):
    task: str = "collect"
    """collect, point-goal, object-goal or map-goal."""
    env: str | None = None
    """In place of a task, any Gymnasium environment with an image and a pose: ID, or module:ID.
    Or FILE.memory, to seek points in that remembered place."""
    image: str = "image"
    """With --env, the image's key in the observation."""
    pose: str = "pose"
    """With --env, the pose's key in the observation or the info."""
    resize: tuple[int, int] | None = None
    """With --env, a height and a width for the images. Smaller ones are quicker to remember."""
    options: tuple[str, ...] = ()
    """Arguments of the task or the environment, as in --options size=7 continuous=true."""
    model: str = "auto"
    """The frozen scene model: a run's folder, a weights file or a shipped name. auto takes
    smn-maze, or with --env smn-any."""
    reads: bool = True
    """Whether the agent reads the scene memory."""
    fade: float = 0.0
    """The share of a cell's contents that each new view of it replaces."""
    bonus: Literal["none", "entropy", "episodic"] = "entropy"
    """What curiosity pays for: the fall in the memory's entropy, or a frame new to the episode."""
    curiosity: float = 0.003
    """Reward for each unit of that bonus. Entropy is scaled to 10 units in a mean step."""
    curiosity_cap: float = 0.3
    """Largest curiosity reward in one step."""
    worlds: int = 32
    """Environments played at once."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within(self, 1, 65_536, "worlds")
        require_within(self, 0, 1, "fade")
        require_within(self, 0, 1000, "curiosity", "curiosity_cap")
        parse_options(self.options)
        if self.resize is not None:
            require_within(self, 8, 1024, "resize")
        if self.env and self.task != type(self).task:
            raise ValueError("give --task or --env, not both")

    @property
    def model_name(self) -> str:
        if self.model != "auto":
            return self.model
        return "smn-any" if self.env else MAZE_MODEL

    @property
    def view(self) -> tuple[str, str, tuple[int, int] | None]:
        return self.image, self.pose, self.resize

    @property
    def processes(self) -> int:
        """How many share the worlds."""
        return 1

    @property
    def needs_model(self) -> bool:
        return self.reads or self.bonus == "entropy"

    @property
    def steps_per_batch(self) -> int:
        """Environment steps for each of Lightning's batches."""
        return self.worlds
