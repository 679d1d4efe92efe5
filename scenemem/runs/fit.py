"""Run a Lightning module to the end of its budget, continuing from a checkpoint if there is one."""

import ctypes
import logging
import platform
import signal
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import llvmlite.binding
import torch
from lightning.pytorch import LightningDataModule, LightningModule, Trainer
from lightning.pytorch.loggers import TensorBoardLogger
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities.exceptions import SIGTERMException

from scenemem.runs.budget import Budget
from scenemem.runs.config import RunConfig, Stopped
from scenemem.runs.folder import CHECKPOINT, LOGS, AtomicCheckpoints

_LOG_EVERY = 10


class _Logger(TensorBoardLogger):
    @property
    def log_dir(self) -> str:
        """Lightning's own would expand a $ or a ~ in the folder's name."""
        return self.root_dir


def make_trainer(
    config: RunConfig,
    budget: Budget,
    folder: Path,
    devices: int = 1,
    nodes: int = 1,
    validate_every: int | None = None,
) -> Trainer:
    cuda = config.accelerator != "cpu" and torch.cuda.is_available()
    if config.accelerator == "cuda" and not cuda:
        raise ValueError("--accelerator cuda was given, but torch finds no CUDA GPU")
    if cuda and devices > torch.cuda.device_count():
        raise ValueError(
            f"--devices {devices} was given, but torch finds {torch.cuda.device_count()} GPUs"
        )
    precision = config.precision
    if precision == "auto":
        precision = "bf16-mixed" if _has_bf16(cuda) else "32-true"
    # No buffer changes in training, so none needs to be sent at every step.
    ddp = DDPStrategy(broadcast_buffers=False, gradient_as_bucket_view=True)
    with _quiet_lightning():
        return Trainer(
            accelerator="cuda" if cuda else "cpu",
            devices=devices,
            num_nodes=nodes,
            strategy=ddp if devices * nodes > 1 else "auto",
            precision=precision,
            max_epochs=-1,
            val_check_interval=validate_every,
            check_val_every_n_epoch=None if validate_every else 1,
            num_sanity_val_steps=0,
            callbacks=[budget],
            plugins=[AtomicCheckpoints()],
            default_root_dir=folder,
            logger=_Logger(folder, name=LOGS, version="", default_hp_metric=False),
            log_every_n_steps=_LOG_EVERY,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            use_distributed_sampler=False,
        )


def fit(
    trainer: Trainer,
    module: LightningModule,
    budget: Budget,
    data: LightningDataModule | None = None,
    lanes: int = 1,
) -> None:
    """`lanes` is how many threads of each process compute at once, and so share its cores."""
    folder = Path(trainer.default_root_dir)
    checkpoint = folder / CHECKPOINT if (folder / CHECKPOINT).exists() else None
    if checkpoint:
        state = AtomicCheckpoints().load_checkpoint(checkpoint)
        if state["callbacks"][budget.state_key]["progress"] == 1:
            budget.load_state_dict(state["callbacks"][budget.state_key])
            module.load_state_dict(state["state_dict"])
            return
    threads = torch.get_num_threads()
    torch.set_num_threads(max(1, cpu_threads(trainer, budget.config) // lanes))
    _keep_freed_memory()
    # Saturated sigmoids make denormal gradients, which are many times slower to compute with.
    torch.set_flush_denormal(True)
    try:
        with _quiet_lightning():
            trainer.fit(module, datamodule=data, ckpt_path=checkpoint, weights_only=True)
    except SIGTERMException:
        # It came before the budget's own handler was in place, and would exit with status 0.
        raise Stopped(folder, signal.SIGTERM) from None
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
    if budget.progress < 1:
        raise Stopped(folder, budget.stop_signal)


def cpu_threads(trainer: Trainer, config: RunConfig) -> int:
    """For each process."""
    return config.threads or max(1, torch.get_num_threads() // trainer.num_devices)


def logs_this_step(module: LightningModule) -> bool:
    """Logging costs milliseconds, even on the steps that Lightning then throws away."""
    return (module.global_step + 1) % _LOG_EVERY == 0


def clip_finite_gradients(module: LightningModule, loss: torch.Tensor, max_norm: float) -> None:
    """Clip, or stop before a bad step reaches the weights, and so any checkpoint."""
    parameters = [parameter for parameter in module.parameters() if parameter.grad is not None]
    norm = torch.nn.utils.clip_grad_norm_(parameters, max_norm, foreach=True)
    if not norm.isfinite():
        raise FloatingPointError(
            f"training diverged at step {module.global_step + 1}: the loss is {loss:.3g} and its "
            f"gradient's norm {norm:.3g}. The last checkpoint is kept; try a lower --learning-rate"
        )


def _keep_freed_memory() -> None:
    """glibc hands each step's tensors back to the system, and the next step faults them in."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, mallopt = -1, -3, ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**28)
        mallopt(mmap_threshold, 2**25)


def _has_bf16(cuda: bool) -> bool:
    if cuda:
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = llvmlite.binding.get_host_cpu_features()
    return bool(features.get("avx512bf16") or features.get("amx-bf16"))


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    """Hide tips about choices that are deliberate here, such as having no loader workers."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
