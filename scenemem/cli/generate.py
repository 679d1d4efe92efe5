from dataclasses import dataclass
from typing import Literal

from scenemem.bars import progress_bar
from scenemem.cli import recipes
from scenemem.config import require_within
from scenemem.data.sets import NAMES
from scenemem.frames import MAX_VIEWS


@dataclass(frozen=True)
class Generate:
    """Write simulated scenes to an HDF5 dataset."""

    set: str
    """The same as NAME."""
    scenes: int = 1000
    views: int | None = None
    """Views of each scene; by default the set's context views and 10 more."""
    split: Literal["train", "test"] = "train"
    """With test and seed 0, the first 100 scenes are those that `evaluate` scores."""
    seed: int = 0
    overwrite: bool = False
    """Replace --out if it exists."""

    def __post_init__(self) -> None:
        if self.set not in NAMES:
            raise ValueError(f"no set {self.set!r}; choose from {', '.join(NAMES)}")
        require_within(self, 1, 10**8, "scenes")
        if self.views is not None:
            require_within(self, 1, MAX_VIEWS, "views")


def main(arguments: list[str]) -> None:
    presets = {name: Generate(name) for name in NAMES}
    job, out = recipes.parse("generate", presets, arguments, "The HDF5 file to write.")

    from scenemem.data.store import write_dataset
    from scenemem.data.streams import Split, stream

    scenes = stream(job.set, Split[job.split.upper()], job.scenes, job.seed, job.views)
    with progress_bar(scenes, total=job.scenes, unit=" scenes") as progress:
        print(f"Wrote {write_dataset(out, progress, job.overwrite):,} scenes to {out}")
