"""Replay on disk beside a run's checkpoint, in blocks, so that a save writes only what is new."""

import shutil
from pathlib import Path

import torch

from scenemem.agents.off_policy.replay import Replay
from scenemem.files import tensor_files

_BLOCK_TRANSITIONS = 8192


class ReplayFiles:
    def __init__(self, replay: Replay, folder: Path) -> None:
        self._replay, self._folder = replay, folder
        self._block = max(1, min(_BLOCK_TRANSITIONS // replay.worlds, replay.rows // 4))
        self._saved = self._kept_from = 0

    def save(self) -> None:
        """Blocks only grow, and those of the last save stay: a kill before the checkpoint that
        follows leaves the previous checkpoint all that it needs."""
        replay = self._replay
        for path in self._folder.glob("*.safetensors"):
            if path.stem.isdigit() and int(path.stem) < self._kept_from:
                path.unlink()
        self._kept_from = self._first_block(replay.oldest)
        for block in range(max(self._saved // self._block, self._kept_from), self._end_block()):
            rows = self._steps(block) % replay.rows
            tensors = {name: column[rows] for name, column in replay.columns.items()}
            tensor_files.write(self._path(block), "replay", tensors)
        self._saved = replay.added

    def load(self, added: int) -> None:
        """Restore the steps up to `added`, as far back as there are files."""
        replay = self._replay
        replay.oldest = replay.added = added
        self._kept_from, self._saved = self._first_block(added - replay.rows), max(added - 1, 0)
        for block in reversed(range(self._kept_from, self._end_block())):
            if not self._path(block).exists():
                break
            steps, (tensors, _) = self._steps(block), tensor_files.read(self._path(block), "replay")
            for name, column in replay.columns.items():
                column[steps % replay.rows] = tensors[name][: len(steps)]
            replay.oldest = int(steps[0])
        replay.cut()

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _first_block(self, step: int) -> int:
        return max(0, -(-step // self._block))

    def _end_block(self) -> int:
        return self._first_block(self._replay.added)

    def _steps(self, block: int) -> torch.Tensor:
        return torch.arange(block * self._block, min((block + 1) * self._block, self._replay.added))

    def _path(self, block: int) -> Path:
        return self._folder / f"{block}.safetensors"
