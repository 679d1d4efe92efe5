"""The demo's report: one HTML file that needs nothing beside it."""

import base64
import io
from itertools import islice
from pathlib import Path

import jinja2

from scenemem import files
from scenemem.agents import weights
from scenemem.data.sources import open_source
from scenemem.integrations.mazes import evaluate_agent
from scenemem.models.weights import load
from scenemem.pretrain.evaluate import evaluate, predict
from scenemem.runs.curves import read_curves
from scenemem.statistics import with_error
from scenemem.viz import figures, panel
from scenemem.viz.figure import Figure
from scenemem.viz.tours import MazeTour

_SET = "maze-local"


def write_report(folder: Path, model_budget: str, agent_budget: str, episodes: int) -> str:
    """Score the runs in `folder`/model and `folder`/agent into report.html. Returns a summary."""
    agent = weights.load(folder / "agent")
    model = load(folder / "model")
    views = evaluate(model, _SET)
    balls = evaluate_agent(agent, episodes)
    trials = list(islice(open_source(_SET).test(), 3))
    renders = [{"rendered": predict(model, trial)} for trial in trials]
    first, *frames = panel.walk(model, MazeTour(agent), every=4)
    animation = io.BytesIO()
    first.save(
        animation, "webp", save_all=True, append_images=frames, duration=120, quality=80, method=0
    )

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("scenemem.viz", "."), autoescape=True
    )
    page = templates.get_template("report.html").render(
        with_error=with_error,
        set=_SET,
        views=views,
        balls=balls,
        random_walk=evaluate_agent("random", episodes),
        model_budget=model_budget,
        agent_budget=agent_budget,
        animation=_data_uri(animation, "webp"),
        comparison=_png(figures.comparison(trials, renders)),
        curves=_png(
            figures.learning_curves({run: read_curves(folder / run) for run in ("model", "agent")})
        ),
    )
    with files.atomic(folder / "report.html") as staged:
        staged.write_text(page, "utf-8")
    return (
        f"RMSE {with_error(views, 'rmse')} on {_SET} (the mean image has "
        f"{views['mean_image']['rmse']:.2f}); "
        f"the agent takes {with_error(balls, 'return')} of 15 balls"
    )


def _png(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return _data_uri(picture, "png")


def _data_uri(picture: io.BytesIO, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(picture.getvalue()).decode()}"
