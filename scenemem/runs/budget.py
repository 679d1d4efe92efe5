"""The clock of a run: how far along it is, when it saves, and when it stops."""

import signal
import threading
import time
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, LightningModule, Trainer

from scenemem.bars import progress_bar
from scenemem.runs.config import RunConfig
from scenemem.runs.folder import CHECKPOINT


class Budget(Callback):
    """`progress` goes from 0 to 1 over the run's minutes or steps, and schedules follow it.

    Processes agree on it, and on whether one of them was told to stop, after every batch.
    """

    def __init__(self, config: RunConfig, steps_per_batch: int = 1) -> None:
        self.config, self.steps_per_batch = config, steps_per_batch
        self.steps, self.seconds, self.progress = 0, 0.0, 0.0
        self.stop_signal = 0
        self._requested = 0

    def __str__(self) -> str:
        rate = self.steps / self.seconds
        return f"{self.steps:,} steps in {self.seconds / 60:.1f} minutes ({rate:,.1f} a second)"

    def _request_stop(self, number: int, frame: object) -> None:
        """Save and stop after the current batch. A second Ctrl-C does not wait."""
        if self._requested == number == signal.SIGINT:
            raise KeyboardInterrupt
        self._requested = number

    def state_dict(self) -> dict[str, Any]:
        return {"steps": self.steps, "seconds": self.seconds, "progress": self.progress}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update({name: state_dict[name] for name in self.state_dict()})

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # These replace Lightning's handlers, which exit 0 without saving; it restores the old ones.
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGINT, self._request_stop)
            signal.signal(signal.SIGTERM, self._request_stop)
        self._start, self._saved_at = time.monotonic() - self.seconds, self.seconds
        self._bar = progress_bar(
            total=1,
            initial=self.progress,
            bar_format="{percentage:3.0f}%|{bar:24}| {elapsed}<{remaining} {desc}",
            disable=not trainer.is_global_zero,
            leave=True,
        )

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:
        self.steps += self.steps_per_batch
        seconds = time.monotonic() - self._start
        state = torch.tensor([seconds, self._requested], device=trainer.strategy.root_device)
        self.seconds, stop_signal = trainer.strategy.reduce(state, reduce_op="max").tolist()
        self.stop_signal = int(stop_signal)
        if self.config.steps:
            self.progress = min(self.steps / self.config.steps, 1)
        else:
            self.progress = min(self.seconds / (60 * (self.config.minutes or 0)), 1)

        trainer.should_stop = self.progress == 1 or self.stop_signal != 0
        if trainer.should_stop or self.seconds - self._saved_at >= self.config.checkpoint_seconds:
            self._saved_at = self.seconds
            trainer.save_checkpoint(Path(trainer.default_root_dir) / CHECKPOINT, weights_only=False)
        shown = (f"{name} {value:.3g}" for name, value in trainer.progress_bar_metrics.items())
        self._bar.set_description_str(", ".join([f"step {self.steps:,}", *shown]), refresh=False)
        self._bar.update(self.progress - self._bar.n)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._bar.close()

    def on_exception(self, *args: Any) -> None:
        if hasattr(self, "_bar"):
            self._bar.close()
