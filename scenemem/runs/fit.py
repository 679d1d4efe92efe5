"""Run a Lightning module to the end of its budget, continuing from a checkpoint if there is one."""

import os
import signal
from pathlib import Path

import torch
from lightning.pytorch import LightningDataModule, LightningModule, Trainer
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.strategies import DDPStrategy
from lightning.pytorch.utilities.exceptions import SIGTERMException

from scenemem import files
from scenemem.runs.budget import Budget
from scenemem.runs.config import RunConfig, Stopped
from scenemem.runs.folder import CHECKPOINT, LOGS, AtomicCheckpoints
from scenemem.runs.hardware import has_bf16, keep_freed_memory
from scenemem.runs.quiet import quiet_lightning, quiet_log_writer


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
    log_every: int = 10,
) -> Trainer:
    folder = files.as_path(folder).absolute()
    cuda = config.accelerator != "cpu" and torch.cuda.is_available()
    if config.accelerator == "cuda" and not cuda:
        raise ValueError("--accelerator cuda was given, but torch finds no CUDA GPU")
    if cuda and devices > torch.cuda.device_count():
        raise ValueError(
            f"--devices {devices} was given, but torch finds {torch.cuda.device_count()} GPUs"
        )
    precision = config.precision
    if precision == "auto":
        precision = "bf16-mixed" if has_bf16(cuda) else "32-true"
    # No buffer changes in training, so none needs to be sent at every step.
    ddp = DDPStrategy(broadcast_buffers=False, gradient_as_bucket_view=True)
    with quiet_lightning():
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
            plugins=[AtomicCheckpoints(), *_cluster(devices, nodes)],
            default_root_dir=folder,
            logger=[
                _Logger(folder, name=LOGS, version="", default_hp_metric=False),
                CSVLogger(folder, name=LOGS, flush_logs_every_n_steps=1),
            ],
            log_every_n_steps=log_every,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            use_distributed_sampler=False,
        )


def _cluster(devices: int, nodes: int) -> list[LightningEnvironment]:
    """Lightning would take any process within a SLURM job for one rank of a larger run."""
    started_by_srun = devices > 1 and os.environ.get("SLURM_STEP_NUM_TASKS") == str(devices)
    if nodes > 1 or started_by_srun or (devices > 1 and "TORCHELASTIC_RUN_ID" in os.environ):
        return []
    plain = LightningEnvironment()
    if devices == 1:
        plain.set_global_rank(0)
    return [plain]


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
    keep_freed_memory()
    # Saturated sigmoids make denormal gradients, which are many times slower to compute with.
    torch.set_flush_denormal(True)
    try:
        with quiet_lightning(), quiet_log_writer(), files.naming(folder):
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
    every = module.trainer.log_every_n_steps  # type: ignore[attr-defined]
    return every > 0 and (module.global_step + 1) % every == 0


def clip_finite_gradients(module: LightningModule, loss: torch.Tensor, max_norm: float) -> None:
    """Clip, or stop before a bad step reaches the weights, and so any checkpoint."""
    groups = module.trainer.optimizers[0].param_groups
    parameters = [parameter for group in groups for parameter in group["params"]]
    norm = torch.nn.utils.clip_grad_norm_(parameters, max_norm, foreach=True)
    # In float16 a scaler seeks overflows on purpose, and skips those steps itself.
    if not norm.isfinite() and getattr(module.trainer.precision_plugin, "scaler", None) is None:
        raise FloatingPointError(
            f"training diverged at step {module.global_step + 1}: the loss is {loss:.3g} and its "
            f"gradient's norm {norm:.3g}. The last checkpoint is kept; try a lower --learning-rate"
        )
