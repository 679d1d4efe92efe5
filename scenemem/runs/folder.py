"""A run's folder: config.json, checkpoint.ckpt, logs/ and, once finished, the weights."""

import dataclasses
import io
import json
import pickle
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import torch
from lightning.pytorch.plugins import TorchCheckpointIO

from scenemem import files
from scenemem.config import Config, override, read_json
from scenemem.runs.config import FREE_TO_CHANGE, RunConfig

CONFIG = "config.json"
CHECKPOINT = "checkpoint.ckpt"
LOGS = "logs"


@contextmanager
def claim(folder: Path, config: RunConfig, inputs: Mapping[str, str]) -> Iterator[None]:
    """Hold `folder` for one run. It must be new, or hold this same run.

    `inputs` are fingerprints of the files that the settings only name.
    """
    record = files.stamp("run") | {"inputs": dict(inputs)} | dataclasses.asdict(config)
    text = json.dumps(record, indent=2) + "\n"
    _check_same_run(folder, json.loads(text))
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(f"{folder} is in use by a run that is still going") from None
    with lock:
        for leftover in folder.glob(f".*{files.PARTIAL}"):
            if leftover.name.startswith((f".{CHECKPOINT}.", f".{CONFIG}.")):
                leftover.unlink()
        with files.atomic(folder / CONFIG) as staged:
            staged.write_text(text, "utf-8")
        yield


def stored_settings(folder: Path, example: Config, name: str) -> Config | None:
    """One group of the settings of the run in `folder`, if there is one."""
    stored = read_json(folder / CONFIG).get(name) if (folder / CONFIG).is_file() else None
    return override(example, stored) if isinstance(stored, dict) else None


def _check_same_run(folder: Path, record: dict[str, Any]) -> None:
    if (folder / CONFIG).exists():
        stored = files.upgrade("run", folder / CONFIG, read_json(folder / CONFIG))
        changed = [
            key for key in record if key not in FREE_TO_CHANGE and stored.get(key) != record[key]
        ]
        if changed:
            raise ValueError(
                f"{folder} holds a different run (it differs in {', '.join(changed)}); "
                "choose another --out"
            )
    elif folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise ValueError(f"{folder} is not empty and holds no run; choose another --out")


class AtomicCheckpoints(TorchCheckpointIO):
    """Lightning stages checkpoints in the system's temporary folder, which is not atomic."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        # Writing to a file, torch would hide a full disk behind an error of its own.
        torch.save(checkpoint | files.stamp("checkpoint"), data := io.BytesIO())
        with files.atomic(path) as staged:
            staged.write_bytes(data.getbuffer())

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        try:
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        except (RuntimeError, OSError, EOFError, pickle.UnpicklingError) as error:
            raise ValueError(f"{path}: cut, damaged or not a checkpoint") from error
        return files.upgrade("checkpoint", path, checkpoint)
