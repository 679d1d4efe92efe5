"""The memory that users hold: NumPy arrays or tensors in, the same kind out."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor

from scenemem import files, geometry
from scenemem.files import tensor_files
from scenemem.frames import MAX_VIEWS, Cameras, Frames
from scenemem.memory import storage
from scenemem.memory.arrays import Array, as_points, host, like
from scenemem.memory.inputs import Inputs, is_whole
from scenemem.memory.isolation import isolated
from scenemem.memory.plan import FloorPlan
from scenemem.memory.protocols import Mapping, Remembering, SceneMap, Sight, Spatial
from scenemem.queries import routes

MAX_BATCH = 65_536
MAX_LOCATED, MAX_ANSWERS = 1000, 32
_CHUNK = 32  # Views at a time: the work stays in cache, and its memory does not grow with a call.


class Memory:
    """What a model remembers of one scene, or of `batch` separate scenes.

    Images are uint8 RGB, (..., H, W, 3). Poses are (..., 3) as x, y and yaw, or (..., 4, 4)
    camera-to-world with OpenCV axes. In a batched memory the first axis is the scene.
    Bad input raises ValueError before anything changes.

    With `fade`, each view replaces that share of what the cells that it sees had held, so that
    newer evidence wins. `views` is the most views that a scene keeps whole, for sharp renders.
    """

    def __init__(
        self,
        model: Remembering,
        batch: int | None = None,
        fade: float = 0.0,
        views: int | None = None,
    ) -> None:
        if batch is not None and not is_whole(batch, 1, MAX_BATCH):
            raise ValueError(f"batch must be a whole number from 1 to {MAX_BATCH:,}, not {batch!r}")
        if views is not None and not is_whole(views, 0, MAX_VIEWS):
            raise ValueError(f"views must be a whole number from 0 to {MAX_VIEWS:,}, not {views!r}")
        if not 0 <= fade <= 1:
            raise ValueError(f"fade must be from 0 to 1, not {fade}")
        self.model: Any = model
        self._budget = None if views is None else int(views)
        with isolated(model.device):
            self.state = model.new_state(int(batch or 1), float(fade), self._budget)
        self._scenes = np.arange(batch) if batch else np.array(0)

    @property
    def batch(self) -> int | None:
        return len(self._scenes) if self._scenes.ndim else None

    def __getitem__(self, scenes: Any) -> "Memory":
        """Some scenes of a batch, by number, slice or mask. It shares their cells with this one."""
        if self.batch is None:
            raise TypeError("only a batched memory has scenes to pick from")
        part = copy.copy(self)
        part._scenes = np.asarray(self._scenes[scenes if type(scenes) is slice else host(scenes)])
        if part._scenes.ndim > 1 or not 0 < part._scenes.size == len(np.unique(part._scenes)):
            raise ValueError("pick at least one scene, and each of them once")
        return part

    def write(
        self, images: Array, poses: Any, intrinsics: Any = None, depth: Any = None, mask: Any = None
    ) -> Any:
        """Add views. Returns the fall in entropy, in nats: a float, or one for each scene.

        `intrinsics` are fx, fy, cx, cy or a 3x3 matrix. `depth` runs along the optical axis, with
        0 for unknown. `mask` is true where the image shows the scene, and false on overlays.
        """
        with self.using() as inputs:
            gain = self.add(inputs.frames(host(images), poses, intrinsics, depth, mask))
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

    def occupancy(self, points: Array) -> Array:
        """The probability of an obstacle, at ground points (..., 2) or points in space (..., 3).

        Far from all that was seen it is 0.5.
        """
        return self._ask(points)[0]

    def seen(self, points: Array) -> Array:
        """Whether views have covered each point, on the ground (..., 2) or in space (..., 3)."""
        return self._ask(points)[1]

    def floor_plan(self, height: float | None = None) -> FloorPlan:
        """Occupancy on a grid over all that was seen, with NaN where nothing was.

        It is of the storey where a camera stands at `height`; by default, the last one written.
        """
        if height is not None and not abs(height) <= geometry.MAX_DISTANCE:
            raise ValueError(f"height must be a finite number, not {height}")
        with self.using():
            return self._map().floor_plan(height)

    def surface(self) -> tuple[Float[np.ndarray, "point 3"], UInt8[np.ndarray, "point 3"]]:
        """Points on the surfaces that were seen, and their colours."""
        with self.using():
            points, colours = self._map().surface()
            return points @ self.model.upright[:3, :3], colours

    def locate(
        self,
        images: Array,
        odometry: Any = None,
        count: int = 5,
        full: bool = False,
        intrinsics: Any = None,
        mask: Any = None,
    ) -> Array:
        """Where an image was taken: up to `count` poses, best first, as x, y and yaw, or with
        `full` as 4x4 matrices.

        For a walk, give its images and their poses in any frame; the answers are for the last.
        """
        with self.using() as inputs:
            scene_map = self._map()
            if odometry is None and np.ndim(images) == 4:
                raise ValueError(
                    "several images need their odometry: a pose for each, in any frame"
                )
            frames = inputs.walk(host(images), odometry, intrinsics, mask)
            if not (0 < len(frames) <= MAX_LOCATED and is_whole(count, 1, MAX_ANSWERS)):
                raise ValueError(
                    f"locate takes 1 to {MAX_LOCATED} images, and a count up to {MAX_ANSWERS}"
                )
            found = scene_map.locate(frames, count)
            if full:
                return like(images, torch.from_numpy(self.model.upright.T @ found))
            ground = geometry.matrix_to_ground(scene_map.upright @ found)
            return like(images, torch.from_numpy(ground))

    def route(self, start: Any, goal: Any, clearance: float | None = None) -> np.ndarray:
        """Corners (points, 2) of a short way from `start` to `goal`, each x and y or a pose.

        It keeps `clearance` from obstacles where it can, by default 1.2 cells, and crosses unseen
        ground only to save a long way round. If there is no way, it raises ValueError.
        """
        (first, height), (last, _) = (
            routes.as_end(host(end), self.upright) for end in (start, goal)
        )
        if not 0 <= (clearance or 0) < np.inf:
            raise ValueError(f"expected a clearance of 0 or more, not {clearance}")
        plan = self.floor_plan(height)
        return routes.route(
            plan, first, last, 1.2 * plan.spacing if clearance is None else clearance
        )

    def merge(self, other: "Memory") -> None:
        """Add all that `other` remembers. Both must have their poses in the same frame."""
        same = other.model is self.model or other.model.identity() == self.model.identity()
        if not same or other.batch != self.batch:
            raise ValueError("only memories of the same weights and the same batch can be merged")
        with other.using():  # A copy, since the two may share a state.
            source = self.model.new_state(other._scenes.size, 0.0, other._budget)
            source.unpack(other.state.pack(other._numbers()))
        with self.using():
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

    @property
    def upright(self) -> geometry.Poses:
        """The turn from the poses' frame to the one with z up, in which ground points lie."""
        turn = self.model.upright
        with self.using():
            return self._map().upright @ turn if isinstance(self.model, Mapping) else turn.copy()

    @property
    def spacing(self) -> float:
        """The distance between neighbouring cells."""
        with self.using():
            return self._map().spacing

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

    @contextmanager
    def using(self, gradients: bool = False) -> Iterator[Inputs]:
        """Sole use of the state, whatever torch's global settings, and a checker of input."""
        with self.state.lock, isolated(self.model.device, gradients):
            yield Inputs(self.model, self.state, self._scenes)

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

    def _ask(self, points: Any) -> list[Any]:
        places = as_points(host(points))
        if places.shape[-1] == 3:
            places = places @ self.model.upright[:3, :3].T
        with self.using():
            answers = self._map().occupancy(places.reshape(-1, places.shape[-1]))
        return [like(points, torch.from_numpy(each).view(places.shape[:-1])) for each in answers]

    def _mapper(self) -> Mapping:
        if not isinstance(self.model, Mapping):
            raise ValueError(
                f"only smn and smn-any learn depth and a map, and this is {self.model.config.kind}"
            )
        return self.model

    def _map(self) -> SceneMap:
        model = self._mapper()
        if self.batch:
            raise ValueError("ask one scene of a batched memory at a time, as in memory[0]")
        return model.scene_map(self.state, int(self._scenes))

    def _numbers(self) -> list[int]:
        return self._scenes.ravel().tolist()

    def _each(self, answer: Any, gradients: bool = False) -> Any:
        with self.using(gradients):
            answers = [answer(scene) for scene in self._numbers()]
        return answers if self.batch else answers[0]
