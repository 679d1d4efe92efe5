"""Cell values for a batch of worlds, stored in tiles that are made on first touch."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from scenemem.memory.entropy import relative_entropy

EMPTY = 0
"""The slot that stands for every tile not made yet. It stays zero."""

MAX_BYTES = 8 * 2**30

type Index = Int[np.ndarray | Tensor, "*batch"]
type Evidence = Callable[[Float[Tensor, "tile cell channel"]], Float[Tensor, "tile cell *logit"]]


def to_float32(array: np.ndarray | Tensor, device: torch.device) -> Tensor:
    if isinstance(array, Tensor):
        return array.to(device, torch.float32)
    return torch.from_numpy(array.astype(np.float32, order="C")).to(device)


class Tiles:
    """A sparse map from a world and a tile's `axes` coordinates to a block of cells.

    Values live on the model's device and carry gradients when what is added does. The index
    lives on the host. `evidence` picks the logits that entropy is measured on.
    """

    def __init__(
        self,
        worlds: int,
        cells: int,
        channels: int,
        evidence: Evidence,
        device: torch.device,
        fade: float = 0.0,
        axes: int = 2,
    ) -> None:
        self.values = torch.zeros(1, cells, channels, device=device)
        self.fade = fade
        """The share of a cell's contents that a model replaces when a view sees it in full."""
        self.cache: dict[Any, Any] = {}
        """For what a model derives from the values; emptied whenever they change."""
        self._evidence, self._axes = evidence, axes
        self._slots: list[dict[tuple[int, ...], int]] = [{} for _ in range(worlds)]
        self._unused: list[int] = []
        self._owner = np.zeros(1, np.int64)
        self._slot_entropy = np.zeros(1)
        self._entropy = np.zeros(worlds)
        self._stale: set[int] = set()

    @property
    def worlds(self) -> int:
        return len(self._slots)

    def find(
        self, worlds: Int[np.ndarray, "*batch"], coordinates: Int[np.ndarray, "*batch axis"]
    ) -> Int[np.ndarray, "*batch"]:
        """Each tile's slot in `values`, or `EMPTY`."""
        shape = coordinates.shape[:-1]
        owners = np.broadcast_to(worlds, shape).ravel().tolist()
        places = zip(*coordinates.reshape(-1, self._axes).T.tolist(), strict=True)
        slots = [
            self._slots[world].get(at, EMPTY) for world, at in zip(owners, places, strict=True)
        ]
        return np.array(slots, np.int64).reshape(shape)

    def touch(
        self, worlds: Int[np.ndarray, " tile"], coordinates: Int[np.ndarray, "tile axis"]
    ) -> Int[np.ndarray, " tile"]:
        """The slots of tiles that are about to be added to; missing tiles are made, all zero."""
        slots = self.find(worlds, coordinates)
        missing = np.flatnonzero(slots == EMPTY)
        # Frames overlap, so one new tile is often asked for many times.
        new = list(map(tuple, np.column_stack([worlds, coordinates])[missing].tolist()))
        self._reserve(len(set(new)))
        for index, row in zip(missing.tolist(), new, strict=True):
            known = self._slots[row[0]]
            slots[index] = known[row[1:]] = known.get(row[1:]) or self._unused.pop()
        self._owner[slots] = worlds
        self.cache.clear()
        self._stale.update(slots.tolist())
        return slots

    def add_to_cells(
        self, slots: Index, cells: Index, amounts: Float[Tensor, "*batch channel"]
    ) -> None:
        """Add to single cells of tiles just touched. What is sent to `EMPTY` is dropped."""
        rows = self._rows(slots, cells).flatten()
        self.values.flatten(0, 1).index_add_(0, rows, amounts.float().flatten(0, -2))
        self.values[EMPTY] = 0

    def add(
        self,
        worlds: Int[np.ndarray, " tile"],
        coordinates: Int[np.ndarray, "tile axis"],
        amounts: Float[Tensor, "tile cell channel"],
    ) -> None:
        """Add to whole tiles."""
        slots = torch.from_numpy(self.touch(worlds, coordinates))
        self.values.index_add_(0, slots.to(self.values.device), amounts.float())

    def take(self, slots: Int[np.ndarray, "*batch"]) -> Float[Tensor, "*batch cell channel"]:
        index = torch.from_numpy(slots.ravel()).to(self.values.device)
        return self.values.index_select(0, index).unflatten(0, slots.shape)

    def take_cells(self, slots: Index, cells: Index) -> Float[Tensor, "*batch channel"]:
        rows = self._rows(slots, cells)
        return self.values.flatten(0, 1).index_select(0, rows.flatten()).unflatten(0, rows.shape)

    def count(self, world: int) -> int:
        return len(self._slots[world])

    def contents(self, world: int) -> tuple[Int[np.ndarray, "tile axis"], Int[np.ndarray, " tile"]]:
        """The coordinates and slots of a world's tiles, in an order that ignores history."""
        places = sorted(self._slots[world])
        slots = [self._slots[world][place] for place in places]
        return np.array(places, np.int64).reshape(-1, self._axes), np.array(slots, np.int64)

    def clear(self, world: int) -> None:
        slots = list(self._slots[world].values())
        self.values[slots] = 0
        self._slot_entropy[slots] = self._entropy[world] = 0
        self._stale.difference_update(slots)
        self._unused += slots
        self._slots[world] = {}
        self.cache.clear()

    def entropy(self) -> Float[np.ndarray, " world"]:
        """Nats relative to an empty memory. Only tiles touched since the last call are read."""
        if self._stale:
            slots = np.array(sorted(self._stale))
            self._stale.clear()
            with torch.no_grad():
                bits = relative_entropy(self._evidence(self.take(slots)))
                entropy = bits.flatten(1).sum(1).cpu().numpy()
            np.add.at(self._entropy, self._owner[slots], entropy - self._slot_entropy[slots])
            self._slot_entropy[slots] = entropy
        return self._entropy.copy()

    def _rows(self, slots: Index, cells: Index) -> Int[Tensor, "*batch"]:
        return torch.as_tensor(slots * self.values.shape[1] + cells, device=self.values.device)

    def _reserve(self, count: int) -> None:
        if count <= len(self._unused):
            return
        size = len(self.values)
        room = MAX_BYTES // self.values[0].nbytes - size
        if count - len(self._unused) > room:
            raise ValueError(f"the memory is full: it holds at most {MAX_BYTES >> 30} GiB of cells")
        extra = min(max(count, size // 2), room)
        self.values = torch.cat([self.values, self.values.new_zeros(extra, *self.values.shape[1:])])
        self._owner = np.pad(self._owner, (0, extra))
        self._slot_entropy = np.pad(self._slot_entropy, (0, extra))
        self._unused += range(size + extra - 1, size - 1, -1)
