"""The sub-goals that ForeSIM's critic picks from its successes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from scenemem.agents.actor_critic.cores.foresight import Foresight, Search
from scenemem.agents.weights import Agent
from scenemem.frames import Pixels
from scenemem.integrations import mazes
from scenemem.sim.layouts import Layout
from scenemem.viz.figure import Figure
from scenemem.viz.figures import BLUE, GREEN, ORANGE, draw_layout, framed

_SHOWN, _TRIED = 4, 8
_SHORTEST = 10  # Steps. A goal that is reached sooner was in plain sight.


class Success(NamedTuple):
    """From the start of a search to the state whose action reached the goal."""

    maze: int
    layout: Layout
    path: Float[np.ndarray, "step 2"]
    frames: Pixels
    attention: Float[np.ndarray, " step"]


def first_successes(agent: mazes.Player, first_maze: int = 0) -> list[Success]:
    core = getattr(agent.policy.network, "core", None) if isinstance(agent, Agent) else None
    if not isinstance(core, Foresight):
        raise ValueError("only a foresim agent picks sub-goals")
    play = mazes.start(agent, _TRIED, first_maze, epsilon=0)
    layouts, playing = mazes.true_worlds(play).scenes.layouts.copy(), np.ones(_TRIED, bool)
    seen, successes = [], []
    while playing.any():
        seen.append(play.now.observation)
        now, search = play.step(), Search(*(part.cpu() for part in play.state.before))
        succeeded = playing & (now.reward >= core.success) & (search.length.numpy() >= _SHORTEST)
        for world in np.flatnonzero(succeeded).tolist():
            steps = seen[-search.length[world] :]
            path, frames = (
                np.stack([each[key][world] for each in steps]) for key in ("pose", "image")
            )
            attention = np.pad(search.attention[world], (len(steps), 0))[-len(steps) :]
            successes.append(
                Success(first_maze + world, layouts[world], path[:, :2], frames, attention)
            )
        playing &= ~(succeeded | now.ended)
    if not successes:
        raise ValueError(f"this agent found no goal after a search, in {_TRIED} mazes")
    return sorted(successes, key=lambda success: success.maze)[:_SHOWN]


def subgoals(successes: Sequence[Success]) -> Figure:
    """A row for each: its path, the critic's attention over its steps, and three of its frames."""
    figure = Figure(figsize=(11, 2.1 * len(successes)), layout="constrained")
    grid = figure.subplots(len(successes), 5, squeeze=False, width_ratios=(1, 1.5, 1, 1, 1))
    for (plan, weights, *views), success in zip(grid, successes, strict=True):
        draw_layout(plan, success.layout, wall="0.8")
        plan.plot(*success.path.T, color="0.3", lw=1)
        plan.set_title(f"maze {success.maze}", fontsize=9)
        weights.plot(success.attention, color="0.3", lw=1)
        weights.set(xlabel="step of the search", ylabel="attention")
        weights.spines[["top", "right"]].set_visible(False)
        moments = (
            ("start", 0, BLUE, "^"),
            ("sub-goal", int(success.attention.argmax()), ORANGE, "*"),
            ("last", len(success.path) - 1, GREEN, "."),
        )
        for view, (name, step, colour, marker) in zip(views, moments, strict=True):
            plan.plot(*success.path[step], marker, color=colour, ms=9)
            weights.plot(step, success.attention[step], marker, color=colour, ms=9)
            framed(view, success.frames[step], colour, "")
            view.set_title(f"{name}, step {step}", fontsize=9)
    return figure
