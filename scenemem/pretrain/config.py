"""Settings of a stage 1 run. A recipe, and a run's config.json, hold the same names."""

from dataclasses import dataclass, replace
from typing import Literal

from scenemem.config import require_positive, require_within
from scenemem.models.config import PRESETS as MODELS
from scenemem.models.config import ModelConfig
from scenemem.runs.config import RunConfig

DEFAULT_MINUTES = 10.0
OptimiserName = Literal["muon", "adam", "adam-annealed"]


@dataclass(frozen=True)
class Geometry:
    """In the units of the poses. What is not given is measured from the dataset."""

    up: tuple[float, float, float] | None = None
    """The direction that is up."""
    spacing: float | None = None
    """Distance between neighbouring cells along the ground."""
    levels: int | None = None
    """Cells in a column."""
    floor: float | None = None
    """Height of the lowest cells."""
    top: float | None = None
    """Height that the cells fill up to."""
    reach: float | None = None
    """How far from a camera cells are written and rendered."""


@dataclass(frozen=True, kw_only=True)
class TrainConfig(RunConfig):
    """Train a scene model on posed images: for 10 minutes, unless a budget is given."""

    data: str = "maze-mixed"
    """An HDF5 dataset, or a simulated set: rfc, maze-local, maze-base, maze-large, maze-walk,
    maze-mixed, rfc-walk, rfc-mixed or rooms."""
    init: str | None = None
    """Weights to start from: a run's folder, a file or a shipped name."""
    only: tuple[str, ...] = ()
    """Train only these parts of the model, such as recall or decoder, and freeze the rest."""
    scenes: int = 2
    """Scenes in each process's step. Each fills two memories."""
    context: tuple[int, int] | None = None
    """Fewest and most views written to a memory. The default suits the data."""
    queries: int = 8
    """Views rendered from each memory."""
    learning_rate: float = 3e-3
    optimiser: OptimiserName = "muon"
    """muon suits runs of minutes. adam keeps its rate, as in the SMN paper; adam-annealed lowers it
    to a tenth by 80% of the run, as in the GQN paper."""
    devices: int = 1
    """Processes on each machine: one a GPU, or sharing the CPU's cores."""
    nodes: int = 1
    """Machines, started by SLURM or torchrun."""
    workers: int = 0
    """Extra processes that prepare batches; useful with a GPU."""
    validate_every: int = 500
    """Steps between scores on held-out scenes."""
    geometry: Geometry = Geometry()
    model: ModelConfig = MODELS["smn"]

    def __post_init__(self) -> None:
        super().__post_init__()
        require_positive(self, "learning_rate", "devices", "nodes", "validate_every")
        require_within(self, 1, 4096, "scenes", "queries")
        require_within(self, 0, 256, "workers")
        if self.context and not 1 <= self.context[0] <= self.context[1] <= 4096:
            raise ValueError(
                f"context must be two rising numbers from 1 to 4096, not {self.context}"
            )


# Routing attention saturates at the ray controller's rate, and gains more from steps than scenes.
_BASELINE = TrainConfig(scenes=1, learning_rate=2e-3)
_PAPER = TrainConfig(scenes=16, context=(1, 7), queries=1, learning_rate=5e-4)

PRESETS = {
    name: replace(_PAPER if name.endswith("-paper") else _BASELINE, model=model)
    for name, model in MODELS.items()
} | {
    "smn": TrainConfig(),
    "smn-any": TrainConfig(
        data="rooms", scenes=2, queries=4, learning_rate=2e-3, model=MODELS["smn-any"]
    ),
}
