"""A run's folder: config.json, checkpoint.ckpt, logs/ and, once finished, the weights."""

import dataclasses
import io
import json
import pickle
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import filelock
import torch
from lightning.pytorch.plugins import TorchCheckpointIO

from scenemem import files
from scenemem.config import read_json, restore
from scenemem.runs.config import CONFIG, FREE_TO_CHANGE, RunConfig, read_record

CHECKPOINT = "checkpoint.ckpt"
LOGS = "logs"


class Identified(Protocol):
    """A dataset or a model, which also knows the names that earlier versions gave it."""

    def identity(self) -> str: ...

    def is_identified_by(self, text: str) -> bool: ...


type Inputs = Mapping[str, Identified | str]
"""The files that a run's settings only name, or fingerprints of them."""


@contextmanager
def claim(folder: Path, config: RunConfig, inputs: Inputs) -> Iterator[None]:
    """Hold `folder` for one run. It must be new, or hold this same run."""
    folder = files.as_path(folder)
    _check_same_run(folder, config, inputs)
    named = {
        key: each if isinstance(each, str) else each.identity() for key, each in inputs.items()
    }
    record = files.stamp("run") | {"inputs": named} | dataclasses.asdict(config)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(f"{folder} is in use by a run that is still going") from None
    with lock:
        for leftover in folder.glob(f".*{files.PARTIAL}"):
            if leftover.name.startswith((f".{CHECKPOINT}.", f".{CONFIG}.")):
                leftover.unlink()
        if not (folder / CONFIG).exists():
            with files.atomic(folder / CONFIG) as staged:
                staged.write_text(json.dumps(record, indent=2) + "\n", "utf-8")
        yield


def stored_config[Config](folder: Path, example: Config) -> Config | None:
    """The settings of the run in `folder`, if it holds one of the same kind as `example`."""
    if not (folder / CONFIG).exists():
        return None
    settings, _ = read_record(folder / CONFIG)
    try:
        return restore(example, settings)
    except ValueError:
        return None


def as_begun[Config](folder: Path, config: Config, preset: Config) -> Config:
    """`config`, without what `preset` has gained since the run in `folder` began.

    So the command that began a run under an earlier version still continues it.
    """
    begun = stored_config(folder, config)
    return config if begun is None else _as_begun(config, preset, begun, read_json(folder / CONFIG))


def _as_begun(asked: Any, usual: Any, begun: Any, written: Any) -> Any:
    if not (all(map(dataclasses.is_dataclass, (asked, usual, begun))) and type(written) is dict):
        return asked
    changes = {}
    for name in (field.name for field in dataclasses.fields(asked)):
        ours, preset, theirs = (getattr(each, name) for each in (asked, usual, begun))
        if name in written:
            changes[name] = _as_begun(ours, preset, theirs, written[name])
        elif ours == preset:
            changes[name] = theirs
    return dataclasses.replace(asked, **changes)


def _check_same_run(folder: Path, config: RunConfig, inputs: Inputs) -> None:
    if not (folder / CONFIG).exists():
        if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
            raise ValueError(f"{folder} is not empty and holds no run; choose another --out")
        return
    stored = stored_config(folder, config)
    if stored is None:
        raise ValueError(f"{folder} holds a different run, of another kind; choose another --out")
    changed = [
        name
        for name in (field.name for field in dataclasses.fields(config))
        if name not in FREE_TO_CHANGE and getattr(stored, name) != getattr(config, name)
    ]
    noted = read_record(folder / CONFIG)[1]
    if not all(_is_same(inputs.get(name, ""), text) for name, text in noted.items()):
        changed.insert(0, "inputs")
    if changed:
        raise ValueError(
            f"{folder} holds a different run (it differs in {', '.join(changed)}); "
            "choose another --out"
        )


def _is_same(given: Identified | str, text: str) -> bool:
    return given == text if isinstance(given, str) else given.is_identified_by(text)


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
