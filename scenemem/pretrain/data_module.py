"""Training batches. Each is a pure function of seed, process and step, so runs resume exactly."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from lightning.pytorch import Callback, LightningDataModule
from torch.utils.data import DataLoader, Dataset

from scenemem import geometry
from scenemem.data.sources import Source
from scenemem.data.streams import Split, generator
from scenemem.frames import Batch, Frames, concatenate

_PILE_UP_SHARE, _PILE_UP_MAX = 0.1, 50


@dataclass(frozen=True)
class Batches(Dataset[Batch]):
    """Each scene fills two memories with different views, and asks each for views it lacks."""

    source: Source
    seed: int
    scenes: int
    context: tuple[int, int]
    queries: int
    upright: geometry.Poses
    """The turn that puts z up."""
    mirror_about: float
    """x of the plane that half the scenes are reflected in."""
    moves: bool
    """Turn and shift every scene, so that a model cannot learn where walls lie on its lattice."""
    piles_up: bool
    """Now and then write views many times over, as a slow walk does."""

    def __getitem__(self, position: tuple[int, int]) -> Batch:
        rng = generator(Split.TRAIN, self.seed, *position)
        memories = [memory for _ in range(self.scenes) for memory in self._two_memories(rng)]
        contexts, queries = zip(*memories, strict=True)
        piled = self.piles_up and rng.random() < _PILE_UP_SHARE
        repeats = _PILE_UP_MAX ** rng.random() if piled else 1.0
        return Batch(*_stack(contexts), *_stack(queries), repeats)

    def _two_memories(self, rng: np.random.Generator) -> Iterator[tuple[Frames, Frames]]:
        low, high = self.context
        views = self.source.draw(rng, max(low + high, high + self.queries)).moved(self.upright)
        if rng.random() < 0.5:
            views = views.mirrored(self.mirror_about)
        if self.moves:
            views = views.moved(geometry.random_ground_motion(rng, reach=100))
        # The two sizes add up to a constant, and so does the cost of a step.
        total = min(low + high, len(views))
        first = max(1, int(rng.integers(low, high + 1)) * total // (low + high))
        for start, size in ((0, first), (first, total - first)):
            order = np.roll(np.arange(len(views)), -start)
            yield views[order[:size]], views[order[size : size + self.queries]]


def _stack(parts: tuple[Frames, ...]) -> tuple[Frames, np.ndarray]:
    return concatenate(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts])


def _unchanged(batch: Any) -> Any:
    return batch


class DrawnAhead(Dataset[Batch], Callback):
    """Draws the next batch in a thread during each optimiser step, when a core is idle."""

    def __init__(self, batches: Batches) -> None:
        self._batches, self._helper = batches, ThreadPoolExecutor(1)
        self._next, self._coming = (0, 0), dict[tuple[int, int], Future[Batch]]()

    def __getitem__(self, position: tuple[int, int]) -> Batch:
        self._next, coming = (position[0], position[1] + 1), self._coming.pop(position, None)
        return coming.result() if coming else self._batches[position]

    def on_before_optimizer_step(self, *args: Any) -> None:
        self._coming = {self._next: self._helper.submit(self._batches.__getitem__, self._next)}

    def on_train_end(self, *args: Any) -> None:
        self._helper.shutdown()


class SceneData(LightningDataModule):
    def __init__(self, batches: Batches, workers: int) -> None:
        super().__init__()
        self.batches, self.workers = batches, workers

    def train_dataloader(self) -> DataLoader[Batch]:
        assert self.trainer is not None
        rank, first = self.trainer.global_rank, self.trainer.global_step
        ahead = DrawnAhead(self.batches)
        if not self.workers:
            self.trainer.callbacks.append(ahead)  # type: ignore[attr-defined]
        return DataLoader(
            self.batches if self.workers else ahead,
            batch_size=None,
            sampler=((rank, step) for step in count(first)),
            collate_fn=_unchanged,
            num_workers=self.workers,
        )

    def val_dataloader(self) -> DataLoader[Batch]:
        rng, batches = np.random.default_rng(0), []
        for trial in self.batches.source.validation():
            motion = geometry.random_ground_motion(rng, 100) if self.batches.moves else np.eye(4)
            context, queries = trial.moved(motion @ self.batches.upright)
            batches.append(Batch(*_stack((context,)), *_stack((queries,))))
        return DataLoader(batches, batch_size=None, collate_fn=_unchanged)  # type: ignore[arg-type]

    def transfer_batch_to_device(self, batch: Batch, *args: Any) -> Batch:
        """Poses stay on the host in float64; the model moves the images."""
        return batch
