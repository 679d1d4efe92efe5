"""What `scenemem plot` draws, from the same names that it takes."""

from pathlib import Path

from scenemem import files
from scenemem.agents.weights import Agent
from scenemem.data.sets import SETS
from scenemem.data.sources import split
from scenemem.integrations.mazes import load_player, play_episodes
from scenemem.models.base import SceneModel
from scenemem.runs.curves import read_curves
from scenemem.runs.folder import LOGS
from scenemem.viz import agents, figures
from scenemem.viz import controller as controllers
from scenemem.viz import memory as memories
from scenemem.viz import subgoals as searches
from scenemem.viz.figure import Figure
from scenemem.viz.panel import render, write
from scenemem.viz.tours import open_scene, open_weights

type Name = files.PathLike
_MAP_VIEWS, _WALK_VIEWS, _QUERIES, _MAZES = 100, 200, 5, 3


def views(
    *weights: Name, data: Name = "maze-local", scene: int = 0, context: int | None = None
) -> Figure:
    """Observations and true views, over each model's renders."""
    models = {_label(name, weights): open_weights(name)[0] for name in weights}
    # All get the same frames, so one that has a camera of its own decides.
    strictest = max(models.values(), key=lambda model: isinstance(model, SceneModel))
    trial = split(open_scene(data, scene, context and context + _QUERIES, strictest)[0], context)
    trial, renders = trial._replace(target=trial.target[:_QUERIES]), {}
    for label, model in models.items():
        remembered = model.new_memory()
        write(remembered, trial.context)
        renders[label] = render(remembered, trial.target)
    return figures.comparison([trial.moved(remembered.upright)], [renders])


def controller(weights: Name) -> Figure:
    return controllers.controller(open_weights(weights)[0])


def memory(
    weights: Name, data: Name = "maze-base", scene: int = 0, context: int | None = None
) -> Figure:
    """The map from a scene's views: by default 100 of a simulated set's, and all of a file's."""
    model, most = open_weights(weights)[0], _MAP_VIEWS if str(data) in SETS else None
    seen, layout = open_scene(data, scene, most if context is None else context, model)
    remembered = model.new_memory()
    write(remembered, seen)
    return memories.memory_map(remembered, seen.poses, layout)


def entropy(
    weights: Name, data: Name = "maze-walk", scene: int = 0, context: int | None = None
) -> Figure:
    model, most = open_weights(weights)[0], _WALK_VIEWS if str(data) in SETS else None
    seen, _ = open_scene(data, scene, most if context is None else context, model)
    return memories.entropy(model, seen)


def paths(*weights: Name, scene: int = 0) -> Figure:
    """Agents side by side in three mazes. "navigator", "random" and "oracle" play too."""
    players = {_label(name, weights): load_player(name) for name in weights}
    task = next((each.task for each in players.values() if isinstance(each, Agent)), None)
    played = {
        name: list(play_episodes(each, _MAZES, scene, task=task)) for name, each in players.items()
    }
    return agents.paths(played)


def subgoals(weights: Name, scene: int = 0) -> Figure:
    """A ForeSIM agent's first success in each of four mazes, and the state that it credits."""
    return searches.subgoals(searches.first_successes(load_player(weights), scene))


def curves(*folders: Name) -> Figure:
    """The learning curves of runs, finished or not."""
    for folder in folders:
        if not (Path(folder) / LOGS).is_dir():
            raise ValueError(f"{folder}: curves need a run's folder, with its {LOGS}")
    return figures.learning_curves(
        {_label(name, folders): read_curves(Path(name)) for name in folders}
    )


def _label(name: Name, among: tuple[Name, ...]) -> str:
    """Short where that tells them apart. A dollar sign would start a formula."""
    short = [Path(each).name for each in among]
    return (Path(name).name if len(set(short)) == len(short) else str(name)).replace("$", r"\$")
