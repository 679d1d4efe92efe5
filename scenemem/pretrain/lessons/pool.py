"""Recent examples, kept on the training device so that each is learned from several times."""

import numpy as np
import torch
from torch import Tensor

_HOST_BYTES = 400 * 2**20
_GPU_SHARE = 0.15
_MOST = 20_000


class Pool:
    """A ring of examples for each key. Those under one key have the same shapes."""

    def __init__(self) -> None:
        self._rings: dict[str, dict[str, Tensor]] = {}
        self._added: dict[str, int] = {}
        self._rng = np.random.default_rng(0)

    def add(self, key: str, examples: dict[str, Tensor]) -> None:
        first, added = next(iter(examples.values())), self._added.get(key, 0)
        if key not in self._rings:
            room = (
                _GPU_SHARE * torch.cuda.mem_get_info(first.device)[0]
                if first.is_cuda
                else _HOST_BYTES
            )
            size = int(np.clip(room // sum(part[0].nbytes for part in examples.values()), 1, _MOST))
            self._rings[key] = {
                name: part.new_empty(size, *part.shape[1:]) for name, part in examples.items()
            }
        for name, ring in self._rings[key].items():
            newest = examples[name][-len(ring) :]
            start = added % len(ring)
            fits = min(len(newest), len(ring) - start)
            ring[start : start + fits] = newest[:fits]
            if fits < len(newest):
                ring[: len(newest) - fits] = newest[fits:]
        self._added[key] = added + len(newest)

    def draw(self, prefix: str, count: int) -> dict[str, Tensor] | None:
        """Examples under one of the keys that start so, each key as often as it was added to."""
        keys = [key for key in self._rings if key.startswith(prefix)]
        if not keys:
            return None
        added = np.array([self._added[key] for key in keys])
        key = keys[self._rng.choice(len(keys), p=added / added.sum())]
        first = next(iter(self._rings[key].values()))
        rows = torch.from_numpy(self._rng.integers(min(self._added[key], len(first)), size=count))
        rows = rows.to(first.device, non_blocking=True)
        return {name: ring[rows] for name, ring in self._rings[key].items()}
