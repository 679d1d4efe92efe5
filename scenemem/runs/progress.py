"""How far along a fit is, for schedules that work under any Trainer."""

from lightning.pytorch import Trainer
from lightning.pytorch.callbacks import Timer

from scenemem.runs.budget import Budget


def progress(trainer: Trainer) -> float:
    """The share of the fit that is done, from 0 to 1: by whichever of its limits is nearest.

    A fit with no limit stays at 0. With `max_time` and several processes, they agree on the time
    here, so all of them must call it.
    """
    shares = [0.0]
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        if isinstance(callback, Budget):
            return callback.progress
        if isinstance(callback, Timer) and (left := callback.time_remaining()) is not None:
            spent = callback.time_elapsed()
            shares.append(trainer.strategy.broadcast(spent / (spent + left or 1)))
    if trainer.max_steps > 0:
        shares.append(trainer.global_step / trainer.max_steps)
    if (trainer.max_epochs or 0) > 0:
        batches = trainer.fit_loop.epoch_loop.batch_progress.current.completed
        epochs = trainer.current_epoch + batches / (trainer.num_training_batches or 1)
        shares.append(epochs / (trainer.max_epochs or 1))
    return min(max(shares), 1.0)
