"""Batches for a SceneModule: each a function of seed, process and step, so runs resume exactly."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from lightning.pytorch import LightningDataModule, Trainer
from lightning.pytorch.utilities import rank_zero_warn
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from scenemem import files
from scenemem.config import require_positive
from scenemem.data.sources import Source, open_source, unseen_part
from scenemem.data.streams import Split, generator
from scenemem.pretrain.config import TrainConfig
from scenemem.pretrain.lesson import Draw, Sampling
from scenemem.pretrain.module import SceneModule

# Linux's default, forkserver, would run the user's script again, and refuse a drawer that
# cannot be pickled.
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"


class SceneDataModule(LightningDataModule):
    """Endless training batches, and held-out scenes, from a simulated set or an HDF5 dataset.

    Args:
        data: A set's name, such as "maze-local", or a dataset's path.
        scenes: Scenes in each process's batch.
        context: Fewest and most views written to a memory. The default suits the data.
        queries: Views rendered from each memory.
        steps_per_epoch: Batches in each process that count as an epoch.
        workers: Extra processes that prepare batches.
        seed: For the choice of scenes and views.
    """

    def __init__(
        self,
        data: files.PathLike = TrainConfig.data,
        *,
        scenes: int = TrainConfig.scenes,
        context: tuple[int, int] | None = None,
        queries: int = TrainConfig.queries,
        steps_per_epoch: int = TrainConfig.validate_every,
        workers: int = 0,
        seed: int = 0,
    ) -> None:
        super().__init__()
        TrainConfig(scenes=scenes, context=context, queries=queries, workers=workers, seed=seed)
        self.source = open_source(data)
        self.sampling = Sampling(scenes, context or self.source.context_range, queries)
        self.steps_per_epoch, self.workers, self.seed = steps_per_epoch, workers, seed
        require_positive(self, "steps_per_epoch")

    def train_dataloader(self) -> DataLoader[Any]:
        trainer, module, source = self._attached()
        source.check_trainable()
        return DataLoader(
            _Drawn(module.lesson.drawer(source, self.sampling), self.seed),
            batch_size=None,
            sampler=_Positions(trainer, self.steps_per_epoch),
            num_workers=self.workers,
            multiprocessing_context=_START_METHOD if self.workers else None,
            persistent_workers=self.workers > 0,
            worker_init_fn=_leave_signals_to_parent,
            pin_memory=self.workers > 0 and trainer.strategy.root_device.type == "cuda",
        )

    def val_dataloader(self) -> DataLoader[Any]:
        _, module, source = self._attached()
        batches: Any = list(module.lesson.held_out(source.validation()))
        return DataLoader(batches, batch_size=None)

    def test_dataloader(self) -> Iterable[Any]:
        """Every process takes all the test scenes, one at a time."""
        _, module, source = self._attached()
        source, note = unseen_part(source, module.trained_on)
        if note:
            rank_zero_warn(note)
        return _Again(lambda: module.lesson.held_out(source.test()))

    def predict_dataloader(self) -> Iterable[Any]:
        _, module, source = self._attached()
        return _Again(lambda: module.lesson.held_out(source.test()))

    def _attached(self) -> tuple[Trainer, SceneModule, Source]:
        module = self.trainer and self.trainer.lightning_module
        if self.trainer is None or not isinstance(module, SceneModule):
            raise ValueError("its batches depend on the model: give a Trainer both modules")
        return self.trainer, module, module.lesson.reading(self.source)


class _Drawn(Dataset[Any]):
    def __init__(self, draw: Draw, seed: int) -> None:
        self.draw, self.seed = draw, seed

    def __getitem__(self, position: tuple[int, int]) -> Any:
        return self.draw(generator(Split.TRAIN, self.seed, *position))


class _Positions(DistributedSampler[tuple[int, int]]):
    """The process and the batch's number in the run. Lightning leaves this class unwrapped."""

    def __init__(self, trainer: Trainer, count: int) -> None:
        super().__init__(range(count), num_replicas=1, rank=0)  # type: ignore[arg-type]
        self.trainer = trainer

    def __iter__(self) -> Iterator[tuple[int, int]]:
        first = self.trainer.global_step * self.trainer.accumulate_grad_batches
        return ((self.trainer.global_rank, first + each) for each in range(len(self)))


class _Again:
    """An iterable that starts afresh each time, and so holds one scene at once."""

    def __init__(self, start: Callable[[], Iterable[Any]]) -> None:
        self.start = start

    def __iter__(self) -> Iterator[Any]:
        return iter(self.start())


def _leave_signals_to_parent(worker: int) -> None:
    """Schedulers and terminals signal every process. The parent saves, then ends its workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """After a kill, a worker would wait for ever to hand over its last batch."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
