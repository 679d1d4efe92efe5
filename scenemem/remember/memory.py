"""Writing, rendering, reading and saving."""

from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from scenemem import files
from scenemem.files import tensor_files
from scenemem.frames import Cameras, Frames
from scenemem.kept.album import Keeping
from scenemem.memory import storage
from scenemem.memory.arrays import Array, host, like
from scenemem.memory.isolation import isolated
from scenemem.memory.protocols import Remembering, Sight, Spatial
from scenemem.remember.finding import Finding
from scenemem.remember.maps import Maps
from scenemem.remember.tracking import Tracking

_CHUNK = 32  # Views at a time: the work stays in cache, and its memory does not grow with a call.


class Memory(Maps, Finding, Tracking):
    """What a model remembers of one scene, or of `batch` separate scenes.

    Images are uint8 RGB, (..., H, W, 3). Poses are (..., 3) as x, y and yaw, or (..., 4, 4)
    camera-to-world with OpenCV axes. In a batched memory the first axis is the scene.
    Bad input raises ValueError before anything changes.

    With `fade`, each view replaces that share of what the cells that it sees had held, so that
    newer evidence wins. `views` is the most views that a scene keeps whole, for sharp renders.
    """

    def write(
        self,
        images: Array,
        poses: Any,
        intrinsics: Any = None,
        depth: Any = None,
        mask: Any = None,
        features: Any = None,
    ) -> Any:
        """Add views. Returns the fall in entropy, in nats: a float, or one for each scene.

        `intrinsics` are fx, fy, cx, cy or a 3x3 matrix. `depth` runs along the optical axis, with
        0 for unknown. `mask` is true where the image shows the scene, and false on overlays.
        `features` are (..., rows, columns, channels) at any resolution, for `find`.
        """
        with self.using() as inputs:
            frames = inputs.frames(host(images), poses, intrinsics, depth, mask, features)
            if frames.features is not None:
                self._check_channels([frames.features.shape[3]] * self._scenes.size)
            gain = self.add(frames)
            return like(images, self.model.tensor(gain)) if self.batch else float(gain)

    def render(
        self,
        poses: Array,
        generator: torch.Generator | None = None,
        intrinsics: Any = None,
        size: tuple[int, int] | None = None,
    ) -> Array:
        """The images seen from `poses`. With ConvDRAW each is a new sample from the prior."""
        with self.using() as inputs:
            cameras, shape = inputs.cameras(poses, intrinsics, size)
            (images,) = self._in_chunks(
                cameras, shape, lambda part: [self.model.render(self.state, part, generator)]
            )
            return like(poses, images)

    def look(
        self, poses: Array, intrinsics: Any = None, size: tuple[int, int] | None = None
    ) -> Sight:
        """The images seen from `poses`, with each pixel's depth and confidence."""
        with self.using() as inputs:
            model, (cameras, shape) = self._mapper(), inputs.cameras(poses, intrinsics, size)
            parts = self._in_chunks(cameras, shape, lambda part: model.look(self.state, part))
            return Sight(*(like(poses, part) for part in parts))

    def sample(self, poses: Array, count: int, seed: int | None = None) -> Array:
        """`count` draws of each view, along a new first axis. Needs the ConvDRAW decoder."""
        if self.model.config.decoder != "convdraw":
            raise ValueError("only a model trained with --model.decoder convdraw draws samples")
        if count < 1:
            raise ValueError(f"count must be at least 1, not {count}")
        generator = None if seed is None else torch.Generator(self.model.device).manual_seed(seed)
        draws = [torch.as_tensor(self.render(poses, generator)) for _ in range(count)]
        return like(poses, torch.stack(draws))

    def read(self, poses: Array) -> Array:
        """Fixed-size float32 features around each pose, (..., rows, columns, channels)."""
        with self.using() as inputs:
            return like(poses, self.code(*inputs.cameras(poses)))

    def merge(self, other: "Memory") -> None:
        """Add all that `other` remembers. Both must have their poses in the same frame."""
        same = other.model is self.model or other.model.identity() == self.model.identity()
        if not same or other.batch != self.batch:
            raise ValueError("only memories of the same weights and the same batch can be merged")
        with other.using():  # A copy, since the two may share a state.
            source = self.model.new_state(other._scenes.size, 0.0, other._budget)
            source.unpack(other.state.pack(other._numbers()))
        with self.using():
            if isinstance(source, Keeping) and isinstance(self.state, Keeping):
                self._check_channels(
                    [source.album(i).kept.channels for i in range(self._scenes.size)]
                )
            for theirs, scene in enumerate(self._numbers()):
                self.state.merge(scene, source, theirs)

    def entropy(self) -> Any:
        """In nats, relative to an empty memory, so 0 or less: a float, or a tensor for a batch."""
        with self.using():
            entropy = self.state.tiles.entropy()[self._scenes]
        return torch.from_numpy(entropy) if self.batch else float(entropy)

    @property
    def keys(self) -> Any:
        """Each cell's place, float64 (cells, 3); None in the GQN models. A list for a batch."""
        model, back = self.model, self.model.upright[:3, :3]
        if not isinstance(model, Spatial):
            return self._each(lambda scene: None)
        return self._each(
            lambda scene: torch.tensor(model.keys(self.state, scene) @ back).view(-1, 3)
        )

    @property
    def values(self) -> Any:
        """A copy of each cell's sums, (cells, channels), in the order of `keys`."""
        tiles = self.state.tiles
        return self._each(lambda scene: tiles.take(tiles.contents(scene)[1]).flatten(0, 1), True)

    @property
    def views(self) -> Any:
        """A copy of the views that it keeps whole, as `Frames`, or None. A list for a batch."""
        back = self.model.upright.T
        return self._each(lambda scene: (kept := self.state.kept(scene)) and kept.moved(back))

    def reset(self, mask: Any = None) -> None:
        """Forget everything, or only the scenes where the boolean `mask` is true."""
        shape = self._scenes.shape
        mask = np.ones(shape, bool) if mask is None else host(mask)
        if mask.dtype != bool or mask.shape != shape:
            raise ValueError(
                f"expected a boolean mask of shape {shape}, got {mask.dtype} {mask.shape}"
            )
        with self.using(gradients=True):
            for scene in self._scenes[mask].tolist():
                self.state.clear(scene)

    def detach(self) -> None:
        """Cut earlier writes out of the gradient's graph, and keep what they stored."""
        with self.using():
            self.state.tiles.values = self.state.tiles.values.detach()

    def save(self, path: files.PathLike) -> None:
        settings = {"batch": self.batch, "fade": self.state.tiles.fade, "views": self._budget}
        with self.using():
            storage.save(path, self.model, self.state, self._numbers(), **settings)

    @classmethod
    def load(cls, model: Remembering, path: files.PathLike) -> "Memory":
        with isolated(model.device):
            tensors, header = tensor_files.read(path, "memory")
            if not model.is_identified_by(header["model"]):
                raise ValueError(
                    f"{path}: this memory was written by a model with other weights or geometry"
                )
            try:
                memory = cls(model, header["batch"], header["fade"], header["views"])
                memory.state.unpack(tensors)
            except (ValueError, KeyError, IndexError, RuntimeError) as error:
                raise ValueError(f"{path}: damaged ({error})") from error
            return memory

    def add(self, frames: Frames) -> np.ndarray:
        """`write` for checked frames, within `using`."""
        tiles = self.state.tiles
        before = tiles.entropy()
        # Fading depends on the order, so each scene then takes its views one at a time.
        turns = len(frames) // self._scenes.size if tiles.fade else 1
        for turn in range(turns):
            for start in range(turn, len(frames), turns * _CHUNK):
                self.model.observe(self.state, frames[start : start + turns * _CHUNK : turns])
        return (before - tiles.entropy())[self._scenes]

    def code(self, cameras: Cameras, shape: tuple[int, ...]) -> Float[Tensor, "*batch a b channel"]:
        """`read` for checked cameras, within `using`."""
        if not len(cameras):
            raise ValueError("there are no poses to read at")
        starts = range(0, len(cameras), _CHUNK)
        code = torch.cat([self.model.code(self.state, cameras[i : i + _CHUNK]) for i in starts])
        return code.reshape(*shape, *code.shape[1:])

    def _in_chunks(self, cameras: Cameras, shape: tuple[int, ...], draw: Any) -> list[Tensor]:
        # Scenes share no work, so a few of them already fill the cache.
        chunk = _CHUNK // 4 if len(cameras) < 4 * self._scenes.size else _CHUNK
        if len(cameras) <= chunk:
            results = list(draw(cameras if len(cameras) else cameras.stand_in()))
        else:
            # Neighbours go together, because they share the model's work.
            tiles = self.model.config.lattice.tile_of(cameras.poses[:, :3, 3])
            order, results = np.lexsort((*tiles.T, cameras.scenes)), []
            for start in range(0, len(order), chunk):
                parts = draw(cameras[views := order[start : start + chunk]])
                results = results or [part.new_empty(len(order), *part.shape[1:]) for part in parts]
                for result, part in zip(results, parts, strict=True):
                    if part.shape[1:] != result.shape[1:]:
                        raise ValueError("these scenes have images of several sizes; give a size")
                    result[views] = part
        return [each[: len(cameras)].reshape(*shape, *each.shape[1:]) for each in results]
