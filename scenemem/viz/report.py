"""The demo's report: one HTML file that needs nothing beside it."""

import base64
import io
import math
import shlex
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import jinja2
from PIL import Image

from scenemem import files
from scenemem.agents import weights
from scenemem.data.sources import open_source
from scenemem.exports.fly_through import flight
from scenemem.integrations.mazes import evaluate_agent
from scenemem.models.weights import load
from scenemem.pretrain.evaluate import evaluate, predict
from scenemem.runs.curves import read_curves
from scenemem.statistics import with_error
from scenemem.viz import figures, panel
from scenemem.viz.figure import Figure
from scenemem.viz.memory import memory_map
from scenemem.viz.room import GAP, Room, room_views
from scenemem.viz.tours import MazeTour

REPORT, MEMORY = "report.html", "room.memory"
_SET = "maze-local"
_FLIGHT_FRAMES, _PANEL_SIDE = 90, 340

type Verdict = Literal["higher", "lower", "unclear"]


def verdict(ours: Mapping[str, Any], baseline: Mapping[str, Any], name: str) -> Verdict:
    """A difference counts when it is over twice its standard error."""
    errors, gap = (ours[f"{name}_se"], baseline[f"{name}_se"]), ours[name] - baseline[name]
    if None in errors or abs(gap) <= 2 * math.hypot(*errors):
        return "unclear"
    return "higher" if gap > 0 else "lower"


class Report:
    """It is written again as each part is added, so the first can be read while the rest trains."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / REPORT
        self._parts: dict[str, Any] = {}

    def add_room(self, room: Room) -> str:
        """Also saves its memory. Returns a summary."""
        memory, scores = room.memory, room.scores()
        memory.save(self.folder / MEMORY)
        command = shlex.join(["scenemem", "view", str((self.folder / MEMORY).absolute())])
        flown = memory.render(flight(memory, _FLIGHT_FRAMES))
        part = {
            "written": len(room.trial.context),
            "asked": len(room.trial.target),
            "gap": GAP,
            "seconds": room.seconds,
            "depth_error": room.depth_error(),
            "command": command,
            "flight": _animation(map(Image.fromarray, flown)),
            "views": _png(room_views(room)),
            "plan": _png(memory_map(memory, room.trial.context.poses)),
        }
        self._write(room=scores | part)
        return (
            f"RMSE {scores['memory']['rmse']:.1f} on frames that were held back (the nearest "
            f"written frame has {scores['nearest']['rmse']:.1f}). To fly through it: {command}"
        )

    def add_runs(self, model_budget: str, agent_budget: str, episodes: int) -> str:
        """Scores the runs in the folder's `model` and `agent`. Returns a summary."""
        agent, model = weights.load(self.folder / "agent"), load(self.folder / "model")
        views = evaluate(model, _SET)
        balls, chance = (evaluate_agent(player, episodes) for player in (agent, "random"))  # type: ignore[arg-type]
        trials = list(islice(open_source(_SET).test(), 3))
        renders = [{"rendered": predict(model, trial)} for trial in trials]
        panels = panel.walk(model, MazeTour(agent), every=5, side=_PANEL_SIDE, columns=2)
        curves = {
            run: _png(figures.learning_curves({run: read_curves(self.folder / run)}))
            for run in ("model", "agent")
        }
        self._write(
            model={
                "set": _SET,
                "budget": model_budget,
                "scores": views,
                "verdict": verdict(views, views["mean_image"], "rmse"),
                "comparison": _png(figures.comparison(trials, renders)),
                "curves": curves["model"],
            },
            agent={
                "budget": agent_budget,
                "scores": balls,
                "chance": chance,
                "verdict": verdict(balls, chance, "return"),
                "animation": _animation(panels),
                "curves": curves["agent"],
            },
        )
        return (
            f"RMSE {with_error(views, 'rmse')} on {_SET} (the mean image has "
            f"{views['mean_image']['rmse']:.2f}); the agent takes {with_error(balls, 'return')} "
            f"of 15 balls (random actions take {with_error(chance, 'return')})"
        )

    def _write(self, **parts: Any) -> None:
        self._parts |= parts
        loader = jinja2.PackageLoader("scenemem.viz", ".")
        template = jinja2.Environment(loader=loader, autoescape=True).get_template(REPORT)
        with files.atomic(self.path) as staged:
            staged.write_text(template.render(self._parts, with_error=with_error), "utf-8")


def _animation(pictures: Iterable[Image.Image]) -> str:
    (first, *rest), file = pictures, io.BytesIO()
    first.save(file, "webp", save_all=True, append_images=rest, duration=120, quality=80, method=0)
    return _data_uri(file.getvalue(), "webp")


def _png(figure: Figure) -> str:
    return _data_uri(figure.png(), "png")


def _data_uri(picture: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"
