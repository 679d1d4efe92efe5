"""The memory that users hold: NumPy arrays or tensors in, the same kind out."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from scenemem import files, tensor_files
from scenemem.geometry import Poses
from scenemem.memory.tiles import Tiles
from scenemem.models.pixels import to_signed, to_uint8
from scenemem.views import as_poses

if TYPE_CHECKING:
    from scenemem.models.base import SceneModel

Array = TypeVar("Array", bound=np.ndarray | Tensor)

MAX_BATCH = 65_536
_CHUNK = 32  # Views at a time: the work stays in cache, and its memory does not grow with a call.


class Memory:
    """What a model remembers of one scene, or of `batch` separate scenes.

    Images are uint8 RGB, (..., H, W, 3). Poses are (..., 3) as x, y and yaw, or (..., 4, 4)
    camera-to-world with OpenCV axes. In a batched memory the first axis is the scene.
    Bad input raises ValueError before anything changes.
    """

    def __init__(self, model: "SceneModel", batch: int | None = None) -> None:
        if batch is not None and not (
            isinstance(batch, int | np.integer) and 0 < batch <= MAX_BATCH
        ):
            raise ValueError(f"batch must be a whole number from 1 to {MAX_BATCH:,}, not {batch!r}")
        self.model: SceneModel = model
        self.batch: int | None = batch and int(batch)
        self._image_shape: tuple[int, ...] = (*model.config.image_size, 3)
        self._tiles: Tiles = model.new_tiles(batch or 1)

    @torch.no_grad()
    def write(self, images: Array, poses: Any) -> Any:
        """Add views. Returns the fall in entropy, in nats: a float, or one for each scene."""
        matrices, worlds, shape = self._flatten(poses)
        pixels, size = _to_numpy(images), self._image_shape
        if pixels.dtype != np.uint8 or pixels.shape != (*shape, *size):
            raise ValueError(
                f"expected uint8 RGB images of shape {(*shape, *size)} for these poses, "
                f"got {pixels.dtype} {pixels.shape}"
            )
        pixels, before = pixels.reshape(-1, *size), self._tiles.entropy()
        for part in _chunks(len(worlds)):
            signed = to_signed(pixels[part], self.model.device)
            self.model.write(self._tiles, signed, matrices[part], worlds[part])
        gain = before - self._tiles.entropy()
        return _like(images, self.model.tensor(gain)) if self.batch else float(gain[0])

    @torch.no_grad()
    def render(self, poses: Array, generator: torch.Generator | None = None) -> Array:
        """The images seen from `poses`. With ConvDRAW each is a new sample from the prior."""
        matrices, worlds, shape = self._flatten(poses)
        size = self._image_shape
        images = torch.empty(len(worlds), *size, dtype=torch.uint8, device=self.model.device)
        # Neighbours go together, because they share the model's work.
        order = np.lexsort((*self.model.config.lattice.tile_of(matrices[:, :3, 3]).T, worlds))
        for part in _chunks(len(worlds)):
            views = order[part]
            decoded, _ = self.model(self._tiles, matrices[views], worlds[views], None, generator)
            images[views] = to_uint8(decoded.images)
        return _like(poses, images.view(*shape, *size))

    def sample(self, poses: Array, count: int, seed: int | None = None) -> Array:
        """`count` draws of each view, along a new first axis. Needs the ConvDRAW decoder."""
        if self.model.config.decoder != "convdraw":
            raise ValueError("only a model trained with --model.decoder convdraw draws samples")
        if count < 1:
            raise ValueError(f"count must be at least 1, not {count}")
        generator = None if seed is None else torch.Generator(self.model.device).manual_seed(seed)
        draws = [torch.as_tensor(self.render(poses, generator)) for _ in range(count)]
        return _like(poses, torch.stack(draws))

    @torch.no_grad()
    def read(self, poses: Array) -> Array:
        """Fixed-size float32 features around each pose, (..., rows, columns, channels)."""
        matrices, worlds, shape = self._flatten(poses)
        if not len(worlds):
            raise ValueError("there are no poses to read at")
        parts = _chunks(len(worlds))
        code = torch.cat(
            [self.model.read(self._tiles, matrices[part], worlds[part]) for part in parts]
        )
        return _like(poses, code.reshape(*shape, *code.shape[1:]))

    def entropy(self) -> Any:
        """In nats, relative to an empty memory, so 0 or less: a float, or a tensor for a batch."""
        entropy = self._tiles.entropy()
        return torch.from_numpy(entropy) if self.batch else float(entropy[0])

    @property
    def keys(self) -> Any:
        """Each cell's place, float64 (cells, 3); None in the GQN models. A list for a batch."""
        places = [self.model.keys(coordinates) for coordinates, _ in self._contents()]
        keys = [None if each is None else torch.from_numpy(each).flatten(0, 1) for each in places]
        return keys if self.batch else keys[0]

    @property
    def values(self) -> Any:
        """A copy of each cell's sums, (cells, channels), in the order of `keys`."""
        values = [self._tiles.take(slots).flatten(0, 1) for _, slots in self._contents()]
        return values if self.batch else values[0]

    def reset(self, mask: Any = None) -> None:
        """Forget everything, or only the scenes where the boolean `mask` is true."""
        shape = (self.batch,) if self.batch else ()
        mask = np.ones(shape, bool) if mask is None else _to_numpy(mask)
        if mask.dtype != bool or mask.shape != shape:
            raise ValueError(
                f"expected a boolean mask of shape {shape}, got {mask.dtype} {mask.shape}"
            )
        for world in np.flatnonzero(mask).tolist():
            self._tiles.clear(world)

    def save(self, path: files.PathLike) -> None:
        coordinates, slots = zip(*self._contents(), strict=True)
        tensors = {
            "counts": torch.tensor([len(each) for each in slots]),
            "tiles": torch.from_numpy(np.concatenate(coordinates)),
            "values": self._tiles.take(np.concatenate(slots)),
        }
        model = tensor_files.digest(self.model.state_dict())
        tensor_files.write(path, "memory", tensors, model=model, batch=self.batch)

    @classmethod
    def load(cls, model: "SceneModel", path: files.PathLike) -> "Memory":
        tensors, header = tensor_files.read(path, "memory")
        if header["model"] != tensor_files.digest(model.state_dict()):
            raise ValueError(f"{path}: this memory was written by a model with other weights")
        memory = cls(model, header["batch"])
        worlds = np.repeat(np.arange(memory._tiles.worlds), tensors["counts"].numpy())
        memory._tiles.add(worlds, tensors["tiles"].numpy(), tensors["values"].to(model.device))
        return memory

    def _contents(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [self._tiles.contents(world) for world in range(self._tiles.worlds)]

    def _flatten(self, poses: Any) -> tuple[Poses, np.ndarray, tuple[int, ...]]:
        """A checked list of matrices, the scene of each, and the leading shape they came in."""
        matrices = as_poses(_to_numpy(poses), self.model.eye_height.item())
        shape = matrices.shape[:-2]
        matrices = matrices.reshape(-1, 4, 4)
        if self.batch and shape[:1] != (self.batch,):
            raise ValueError(
                f"this memory holds {self.batch} scenes, so the first axis of poses must have "
                f"that length; got shape {tuple(np.shape(poses))}"
            )
        self.model.check_poses(matrices)
        scenes = self._tiles.worlds
        return matrices, np.repeat(np.arange(scenes), len(matrices) // scenes), shape


def _chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, count, _CHUNK))


def _to_numpy(array: Any) -> np.ndarray:
    return array.numpy(force=True) if isinstance(array, Tensor) else np.asarray(array)


def _like(given: Any, result: Float[Tensor, "..."]) -> Any:
    return result if isinstance(given, Tensor) else result.cpu().numpy()
