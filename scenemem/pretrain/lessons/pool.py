"""Recent examples, kept on the training device so that each is learned from several times."""

from collections import defaultdict, deque

import numpy as np
import torch
from torch import Tensor

_HOST_BYTES = 3 * 2**30
_GPU_SHARE = 0.5  # Of the memory that is free at the start.


class Pool:
    """Examples under one key have the same shapes. The oldest of all make room for new ones."""

    def __init__(self) -> None:
        self._examples: dict[str, deque[dict[str, Tensor]]] = defaultdict(deque)
        self._ages: deque[tuple[str, int]] = deque()
        self._room: float | None = None
        self._rng = np.random.default_rng(0)

    def add(self, key: str, stacked: dict[str, Tensor]) -> None:
        first = next(iter(stacked.values()))
        if self._room is None:
            self._room = (
                _GPU_SHARE * torch.cuda.mem_get_info(first.device)[0]
                if first.is_cuda
                else _HOST_BYTES
            )
        # A worker's tensors each hold a file open for as long as they live.
        parts = [(part if part.is_cuda else part.clone()).unbind() for part in stacked.values()]
        for row in zip(*parts, strict=True):
            self._examples[key].append(dict(zip(stacked, row, strict=True)))
            self._ages.append((key, sum(part.nbytes for part in row)))
            self._room -= self._ages[-1][1]
        while self._room < 0:
            oldest, size = self._ages.popleft()
            self._examples[oldest].popleft()
            self._room += size

    def draw(self, prefix: str, count: int) -> dict[str, Tensor] | None:
        """Examples under one of the keys that start so. Every example has the same chance."""
        groups = [each for key, each in self._examples.items() if key.startswith(prefix) and each]
        if not groups:
            return None
        sizes = np.array([len(group) for group in groups])
        group = groups[self._rng.choice(len(groups), p=sizes / sizes.sum())]
        drawn = [group[index] for index in self._rng.integers(len(group), size=count).tolist()]
        with torch.autocast("cpu", enabled=False):  # It refuses to stack float16.
            return {name: torch.stack([each[name] for each in drawn]) for name in drawn[0]}
