"""Frames to show, one after another: play in a maze, or the views of a dataset's scene."""

from typing import NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, UInt8

from scenemem import files, geometry
from scenemem.agents import weights as agent_weights
from scenemem.agents.weights import Agent
from scenemem.data.sets import QUERIES, ROOMS, SETS
from scenemem.data.sources import open_file
from scenemem.data.store import SceneFile
from scenemem.data.streams import Split, generator, simulate, simulate_scene
from scenemem.files import tensor_files
from scenemem.frames import MAX_VIEWS, Frames
from scenemem.integrations import mazes
from scenemem.models import weights as model_weights
from scenemem.models.base import SceneModel
from scenemem.models.model import MemoryModel
from scenemem.remember import Memory
from scenemem.sim.layouts import Layout
from scenemem.sim.renderer import EYE_HEIGHT

_ROOM_VIEWS = 200


class Moment(NamedTuple):
    frame: Frames
    """One view."""
    layout: Layout | None = None
    targets: Float[np.ndarray, "target 2"] = np.zeros((0, 2))
    remark: str = ""

    @property
    def image(self) -> UInt8[np.ndarray, "height width 3"]:
        return self.frame.images[0]

    @property
    def pose(self) -> Float[np.ndarray, "4 4"]:
        return self.frame.poses[0]


class Tour(Protocol):
    fade: float

    def start(self, number: int) -> Moment:
        """The first frame of this maze or scene."""

    def advance(self, action: int | None = None) -> Moment | None:
        """The next frame, or None after the last. Without an action, the tour leads."""


class MazeTour:
    def __init__(self, player: mazes.Player) -> None:
        self._player = player
        self.fade = player.senses.fade if isinstance(player, Agent) else 0.0

    def start(self, number: int) -> Moment:
        self._play = mazes.start(self._player, 1, number)
        return self._moment()

    def advance(self, action: int | None = None) -> Moment | None:
        if self._play.now.ended[0]:
            return None
        self._play.step(None if action is None else np.array([action]))
        return self._moment()

    def _moment(self) -> Moment:
        worlds = mazes.true_worlds(self._play)
        return Moment(
            Frames(
                self._play.now.observation["image"],
                geometry.ground_to_matrix(worlds.poses, EYE_HEIGHT),
            ),
            worlds.scenes.layouts[0],
            worlds.targets(0)[0],
            f"return {self._play.returns[0]:.3g}",
        )


class DataTour:
    fade = 0.0

    def __init__(
        self, data: files.PathLike, views: int | None = None, model: MemoryModel | None = None
    ) -> None:
        self._data, self._views, self._model = data, views, model

    def start(self, number: int) -> Moment:
        scene, layout = open_scene(self._data, number, self._views, self._model)
        self._left = (Moment(scene[view : view + 1], layout) for view in range(len(scene)))
        return next(self._left)

    def advance(self, action: int | None = None) -> Moment | None:
        return next(self._left, None)


def open_scene(
    data: files.PathLike, number: int, views: int | None = None, model: MemoryModel | None = None
) -> tuple[Frames, Layout | None]:
    """A scene of a file or a test scene of a set, with at most `views` views; and its true plan.

    A `model` with no camera of its own gets a file's views as they were recorded.
    """
    if number < 0 or (views is not None and not 0 < views <= MAX_VIEWS):
        raise ValueError(f"the scene's number must be 0 or more, and its views 1 to {MAX_VIEWS:,}")
    if (name := str(data)) in SETS:
        count, rng = views or SETS[name].context + QUERIES, generator(Split.TEST, 0, number)
        true, scene = simulate_scene(name, Split.TEST, rng, count)
        return scene, true.layouts[0]
    if name == ROOMS:
        rng = generator(Split.TEST, 0, number)
        return simulate(name, Split.TEST, rng, views or _ROOM_VIEWS), None
    file = open_file(data)
    if model is not None and not isinstance(model, SceneModel):
        file = SceneFile(file.path)
    if number >= len(file):
        raise ValueError(f"{data}: its scenes are numbered 0 to {len(file) - 1}")
    return file.read(number, np.arange(file.view_counts[number])[:views]), None


def format_of(weights: files.PathLike) -> str:
    if weights == "navigator":
        return "agent"
    header = tensor_files.read_header(tensor_files.find_weights(weights), "weights or memory")
    return str(header.get("format")).removeprefix("scenemem-")


def open_memory(path: files.PathLike, model: files.PathLike | None, scene: int) -> Memory:
    memory = model_weights.load_memory(path, model)
    if not 0 <= scene < (memory.batch or 1):
        raise ValueError(f"{path}: its scenes are numbered 0 to {(memory.batch or 1) - 1}")
    return memory[scene] if memory.batch else memory


def open_weights(weights: files.PathLike) -> tuple[MemoryModel, mazes.Player | None]:
    """A scene model; or a player, with its own model or else the shipped one."""
    if format_of(weights) != "agent":
        return model_weights.load(weights), None
    player = mazes.load_player(weights)
    model = player.senses.model if isinstance(player, Agent) else getattr(player, "model", None)
    return model or model_weights.load("smn-maze"), player


def open_tour(
    weights: files.PathLike, data: files.PathLike | None, views: int | None = None
) -> tuple[MemoryModel, Tour]:
    """Without data, the agent plays; the shipped one, if the weights are a scene model's."""
    model, agent = open_weights(weights)
    if data:
        return model, DataTour(data, views, model)
    return model, MazeTour(agent or agent_weights.load("collector"))
