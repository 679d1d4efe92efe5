"""The memory that users hold: NumPy arrays or tensors in, the same kind out."""

import copy
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from scenemem import files
from scenemem.files import tensor_files
from scenemem.frames import as_poses
from scenemem.geometry import Poses
from scenemem.memory.arrays import Array, ground_points, host, like
from scenemem.memory.tiles import Tiles
from scenemem.models.pixels import Images, to_signed, to_uint8
from scenemem.queries import locate, maps, routes

if TYPE_CHECKING:
    from scenemem.models.base import SceneModel
    from scenemem.models.smn import RaySmn


MAX_BATCH = 65_536
_CHUNK = 32  # Views at a time: the work stays in cache, and its memory does not grow with a call.


class Sight(NamedTuple):
    image: Any
    depth: Any
    """Along the optical axis, in the units of the poses; infinite in the sky."""
    confidence: Any
    """From 0, where the pixel is a guess, to 1, where views have covered all of its ray."""


class Memory:
    """What a model remembers of one scene, or of `batch` separate scenes.

    Images are uint8 RGB, (..., H, W, 3). Poses are (..., 3) as x, y and yaw, or (..., 4, 4)
    camera-to-world with OpenCV axes. In a batched memory the first axis is the scene.
    Bad input raises ValueError before anything changes.

    With `fade`, each view replaces that share of what the cells that it sees had held, so that
    newer evidence wins. Without it, the order of writes does not matter.
    """

    def __init__(self, model: "SceneModel", batch: int | None = None, fade: float = 0.0) -> None:
        if batch is not None and not (
            isinstance(batch, int | np.integer) and 0 < batch <= MAX_BATCH
        ):
            raise ValueError(f"batch must be a whole number from 1 to {MAX_BATCH:,}, not {batch!r}")
        if not 0 <= fade <= 1:
            raise ValueError(f"fade must be from 0 to 1, not {fade}")
        if fade and model.keeps_views:
            raise ValueError(f"{model.config.kind} keeps every view whole, so it cannot fade")
        self.model: SceneModel = model
        self.tiles: Tiles = model.new_tiles(batch or 1, float(fade))
        self._worlds = np.arange(batch) if batch else np.array(0)

    @property
    def batch(self) -> int | None:
        return len(self._worlds) if self._worlds.ndim else None

    def __getitem__(self, scenes: Any) -> "Memory":
        """Some scenes of a batch, by number, slice or mask. It shares their cells with this one."""
        if self.batch is None:
            raise TypeError("only a batched memory has scenes to pick from")
        part = copy.copy(self)
        part._worlds = np.asarray(self._worlds[scenes if type(scenes) is slice else host(scenes)])
        if part._worlds.ndim > 1 or not 0 < part._worlds.size == len(np.unique(part._worlds)):
            raise ValueError("pick at least one scene, and each of them once")
        return part

    @torch.no_grad()
    def write(self, images: Array, poses: Any) -> Any:
        """Add views. Returns the fall in entropy, in nats: a float, or one for each scene."""
        matrices, worlds, shape = self.flatten(poses)
        pixels = self._pixels(images, shape)
        gain = self.add(lambda views: to_signed(pixels[views], self.model.device), matrices, worlds)
        return like(images, self.model.tensor(gain)) if self.batch else float(gain)

    def add(
        self, images_of: Callable[[slice], Images], poses: Poses, worlds: Int[np.ndarray, " view"]
    ) -> np.ndarray:
        """`write` for checked and flattened input, which keeps gradients when they are on."""
        before = self.tiles.entropy()
        # Fading depends on the order, so each scene then takes its views one at a time.
        turns = len(worlds) // self._worlds.size if self.tiles.fade else 1
        for turn in range(turns):
            for start in range(turn, len(worlds), turns * _CHUNK):
                views = slice(start, start + turns * _CHUNK, turns)
                self.model.write(self.tiles, images_of(views), poses[views], worlds[views])
        return (before - self.tiles.entropy())[self._worlds]

    @torch.no_grad()
    def render(self, poses: Array, generator: torch.Generator | None = None) -> Array:
        """The images seen from `poses`. With ConvDRAW each is a new sample from the prior."""
        matrices, worlds, shape = self.flatten(poses)
        images = self._render(matrices, worlds, generator)
        return like(poses, images.view(*shape, *images.shape[1:]))

    @torch.no_grad()
    def look(self, poses: Array) -> Sight:
        """The images seen from `poses`, with each pixel's depth and confidence."""
        model, (matrices, worlds, shape) = self._mapper(), self.flatten(poses)
        extras = torch.empty(2, len(worlds), *model.config.image_size, device=model.device)
        images = self._render(matrices, worlds, None, extras)
        parts = (part.reshape(*shape, *part.shape[1:]) for part in (images, *extras))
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

    @torch.no_grad()
    def read(self, poses: Array) -> Array:
        """Fixed-size float32 features around each pose, (..., rows, columns, channels)."""
        return like(poses, self.code(poses))

    def code(self, poses: Any) -> Float[Tensor, "*batch row column channel"]:
        """`read` as a tensor, which keeps gradients when they are on."""
        matrices, worlds, shape = self.flatten(poses)
        if not len(worlds):
            raise ValueError("there are no poses to read at")
        parts = _chunks(len(worlds))
        code = torch.cat(
            [self.model.read(self.tiles, matrices[part], worlds[part]) for part in parts]
        )
        return code.reshape(*shape, *code.shape[1:])

    def occupancy(self, points: Array) -> Array:
        """The probability of an obstacle at eye height, for ground points (..., 2).

        Near what was seen it is the model's guess, and far from it 0.5.
        """
        return self._ask(points)[0]

    def seen(self, points: Array) -> Array:
        """Whether views have covered each of the ground points (..., 2)."""
        return self._ask(points)[1]

    @torch.no_grad()
    def floor_plan(self) -> maps.FloorPlan:
        """Occupancy on a grid over all that was seen, with NaN where nothing was."""
        return maps.floor_plan(maps.ground(self._mapper(), self.tiles, self._only_world()))

    @torch.no_grad()
    def locate(self, images: Array, odometry: Any = None, count: int = 5) -> Array:
        """Where an image was taken: up to `count` poses as x, y and yaw, best first.

        For a walk, give its images and their poses in any frame; the answers are for the last.
        """
        model, world = self._mapper(), self._only_world()
        if odometry is None and np.ndim(images) == 4:
            raise ValueError("several images need their odometry: a pose for each, in any frame")
        poses, _, shape = self.flatten(np.zeros(3) if odometry is None else odometry)
        if not (0 < len(poses) <= locate.MAX_FRAMES and 0 < count <= locate.MAX_ANSWERS):
            raise ValueError(
                f"locate takes 1 to {locate.MAX_FRAMES} images, "
                f"and a count up to {locate.MAX_ANSWERS}"
            )
        signed = to_signed(self._pixels(images, shape), model.device)
        found = locate.locate(model, self.tiles, world, signed, poses, count)
        return like(images, torch.from_numpy(found))

    def route(self, start: Any, goal: Any, clearance: float | None = None) -> np.ndarray:
        """Corners (points, 2) of a short way from `start` to `goal`, each x and y or a pose.

        It keeps `clearance` from obstacles where it can, by default 1.2 cells, and crosses unseen
        ground only to save a long way round. If there is no way, it raises ValueError.
        """
        ends = [host(end) for end in (start, goal)]
        first, last = (ground_points(end[:2] if end.shape == (3,) else end) for end in ends)
        if first.shape != (2,) or last.shape != (2,) or not 0 <= (clearance or 0) < np.inf:
            raise ValueError("expected one start, one goal, and a clearance of 0 or more")
        plan = self.floor_plan()
        return routes.route(
            plan, first, last, 1.2 * plan.spacing if clearance is None else clearance
        )

    def merge(self, other: "Memory") -> None:
        """Add all that `other` remembers. Both must have their poses in the same frame."""
        same = other.model is self.model or other.model.digest() == self.model.digest()
        if not same or other.batch != self.batch:
            raise ValueError("only memories of the same weights and the same batch can be merged")
        for world, (coordinates, slots) in zip(
            self._worlds.ravel().tolist(), other._contents(), strict=True
        ):
            if self.model.keeps_views:  # The other's go after those here.
                coordinates = coordinates + np.array([self.tiles.count(world), 0])
            values = other.tiles.take(slots).to(self.model.device)
            self.tiles.add(np.full(len(slots), world), coordinates, values)

    def entropy(self) -> Any:
        """In nats, relative to an empty memory, so 0 or less: a float, or a tensor for a batch."""
        entropy = self.tiles.entropy()[self._worlds]
        return torch.from_numpy(entropy) if self.batch else float(entropy)

    @property
    def keys(self) -> Any:
        """Each cell's place, float64 (cells, 3); None in the GQN models. A list for a batch."""
        places = [self.model.keys(coordinates) for coordinates, _ in self._contents()]
        back = self.model.upright[:3, :3]
        keys = [
            None if each is None else torch.tensor(each @ back).flatten(0, 1) for each in places
        ]
        return keys if self.batch else keys[0]

    @property
    def values(self) -> Any:
        """A copy of each cell's sums, (cells, channels), in the order of `keys`."""
        values = [self.tiles.take(slots).flatten(0, 1) for _, slots in self._contents()]
        return values if self.batch else values[0]

    def reset(self, mask: Any = None) -> None:
        """Forget everything, or only the scenes where the boolean `mask` is true."""
        shape = self._worlds.shape
        mask = np.ones(shape, bool) if mask is None else host(mask)
        if mask.dtype != bool or mask.shape != shape:
            raise ValueError(
                f"expected a boolean mask of shape {shape}, got {mask.dtype} {mask.shape}"
            )
        for world in self._worlds[mask].tolist():
            self.tiles.clear(world)

    def detach(self) -> None:
        """Cut earlier writes out of the gradient's graph, and keep what they stored."""
        self.tiles.values = self.tiles.values.detach()
        self.tiles.cache.clear()

    def save(self, path: files.PathLike) -> None:
        coordinates, slots = zip(*self._contents(), strict=True)
        tensors = {
            "counts": torch.tensor([len(each) for each in slots]),
            "tiles": torch.from_numpy(np.concatenate(coordinates)),
            "values": self.tiles.take(np.concatenate(slots)),
        }
        model = self.model.digest()
        tensor_files.write(
            path, "memory", tensors, model=model, batch=self.batch, fade=self.tiles.fade
        )

    @classmethod
    def load(cls, model: "SceneModel", path: files.PathLike) -> "Memory":
        tensors, header = tensor_files.read(path, "memory")
        if header["model"] != model.digest():
            raise ValueError(f"{path}: this memory was written by a model with other weights")
        memory = cls(model, header["batch"], header.get("fade", 0.0))
        if tensors["counts"].abs().sum() != len(tensors["values"]):
            raise ValueError(f"{path}: damaged (its counts of tiles do not add up)")
        worlds = np.repeat(np.arange(memory.tiles.worlds), tensors["counts"].numpy())
        memory.tiles.add(worlds, tensors["tiles"].numpy(), tensors["values"].to(model.device))
        return memory

    def flatten(self, poses: Any) -> tuple[Poses, Int[np.ndarray, " view"], tuple[int, ...]]:
        """A checked list of matrices, the world of each, and the leading shape they came in."""
        poses = host(poses)
        matrices = as_poses(poses, self.model.eye_height.item())
        if poses.shape[-1] == 4:
            matrices = self.model.upright @ matrices
        shape = matrices.shape[:-2]
        matrices = matrices.reshape(-1, 4, 4)
        if self.batch and shape[:1] != (self.batch,):
            raise ValueError(
                f"this memory holds {self.batch} scenes, so the first axis of poses must have "
                f"that length; got shape {tuple(np.shape(poses))}"
            )
        self.model.check_poses(matrices)
        return matrices, np.repeat(self._worlds, len(matrices) // self._worlds.size), shape

    def _render(
        self, poses: Poses, worlds: np.ndarray, generator: Any, extras: Tensor | None = None
    ) -> Tensor:
        model = self.model
        images = torch.empty(
            len(poses), *model.config.image_shape, dtype=torch.uint8, device=model.device
        )
        # Neighbours go together, because they share the model's work.
        order = np.lexsort((*model.config.lattice.tile_of(poses[:, :3, 3]).T, worlds))
        for views in (order[part] for part in _chunks(len(poses))):
            asked = self.tiles, poses[views], worlds[views]
            decoded, condition = model(*asked, None, generator)
            images[views] = to_uint8(decoded.images)
            if extras is not None:
                extras[:, views] = self._mapper().geometry(*asked, condition)
        return images

    @torch.no_grad()
    def _ask(self, points: Any) -> list[Any]:
        places = ground_points(host(points))
        answers = maps.occupancy(
            self._mapper(), self.tiles, self._only_world(), places.reshape(-1, 2)
        )
        return [like(points, torch.from_numpy(each).view(places.shape[:-1])) for each in answers]

    def _pixels(self, images: Any, shape: tuple[int, ...]) -> np.ndarray:
        pixels, size = host(images), self.model.config.image_shape
        if pixels.dtype != np.uint8 or pixels.shape != (*shape, *size):
            raise ValueError(
                f"expected uint8 RGB images of shape {(*shape, *size)} for these poses, "
                f"got {pixels.dtype} {pixels.shape}"
            )
        return pixels.reshape(-1, *size)

    def _mapper(self) -> "RaySmn":
        if not self.model.maps:
            raise ValueError(
                f"only smn learns depth and a map, and this is {self.model.config.kind}"
            )
        return cast("RaySmn", self.model)

    def _only_world(self) -> int:
        if self.batch:
            raise ValueError("ask one scene of a batched memory at a time, as in memory[0]")
        return int(self._worlds)

    def _contents(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [self.tiles.contents(world) for world in self._worlds.ravel().tolist()]


def _chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, count, _CHUNK))
