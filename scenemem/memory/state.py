"""All that a batch of memories holds. Models hold weights only."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from scenemem.frames import Frames
from scenemem.memory.tiles import Tiles


class State:
    """Cells in tiles. A model that remembers more has a subclass."""

    def __init__(self, tiles: Tiles) -> None:
        self.tiles = tiles
        self.lock = threading.RLock()
        """Scenes share their storage, so threads take turns."""

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "lock"}

    def __setstate__(self, parts: dict[str, Any]) -> None:
        vars(self).update(parts, lock=threading.RLock())

    def kept(self, scene: int) -> Frames | None:
        """The views that a scene keeps whole, if there are any."""
        return None

    def clear(self, scene: int) -> None:
        self.tiles.clear(scene)

    def merge(self, scene: int, other: Any, theirs: int) -> None:
        """Add to `scene` what a state of the same kind holds of its scene `theirs`."""
        self._add_tiles(scene, other.tiles, *other.tiles.contents(theirs))

    def scale(self, repeats: float) -> None:
        """As if each view had been written so many times."""
        self.tiles.values = self.tiles.values * repeats

    def pack(self, scenes: Sequence[int]) -> dict[str, Tensor]:
        coordinates, slots = zip(*map(self.tiles.contents, scenes), strict=True)
        return {
            "counts": torch.tensor([len(each) for each in slots]),
            "tiles": torch.from_numpy(np.concatenate(coordinates)),
            "values": self.tiles.take(np.concatenate(slots)),
        }

    def unpack(self, tensors: dict[str, Tensor]) -> None:
        """Fill an empty state with what `pack` gave."""
        if tensors["counts"].abs().sum() != len(tensors["values"]):
            raise ValueError("its counts of tiles do not add up")
        scenes = np.repeat(np.arange(self.tiles.worlds), tensors["counts"].numpy())
        values = tensors["values"].to(self.tiles.values.device)
        self.tiles.add(scenes, tensors["tiles"].numpy(), values)

    def _add_tiles(
        self, scene: int, source: Tiles, coordinates: np.ndarray, slots: np.ndarray
    ) -> None:
        values = source.take(slots).to(self.tiles.values.device)
        self.tiles.add(np.full(len(slots), scene), coordinates, values)
