from json import dumps
from typing import Any, Literal

import tyro

from scenemem.agents.config import EPSILON, parse_options
from scenemem.cli.train_agent import look_here_for_modules
from scenemem.statistics import with_error


def evaluate_agent(
    weights: str,
    /,
    episodes: int = 100,
    seed: int = 0,
    task: str | None = None,
    env: str | None = None,
    options: tuple[str, ...] = (),
    size: int | None = None,
    pose_noise: float = 0.0,
    drift: bool = False,
    protocol: Literal["true-maps", "remembered-maps"] | None = None,
    epsilon: float | None = None,
    model: str | None = None,
    device: str = "auto",
    json: bool = False,
) -> None:
    """Score an agent in unseen mazes.

    Args:
        weights: An agent's folder, its weights file or a shipped name; or navigator, random or
            oracle.
        episodes: One maze each.
        seed: The first maze's seed.
        task: collect, point-goal, object-goal, image-goal or map-goal; by default the agent's own.
        env: In place of a task, a Gymnasium environment: ID, module:ID or FILE.memory.
        options: Arguments of the task or environment, as NAME=VALUE; by default the agent's own.
        size: The side of the mazes; by default the task's.
        pose_noise: The deviation of errors in each x and y (units) and yaw (radians).
        drift: Poses come from odometry, with errors of 2% of each step and 0.5 degrees a step.
        protocol: Score map-goal at each distance and through landmarks, with five episodes to a
            maze. Remembered maps are those of the navigator's tour.
        epsilon: The share of random actions; by default 0.05, and 0 for the navigator.
        model: The navigator's scene model, by default smn-maze; or an agent's, if that is no
            longer beside its weights.
        device: cpu, cuda, or auto for a GPU when there is one.
        json: Print one JSON object.
    """
    from scenemem.integrations import any_env, mazes

    given = parse_options(options) | ({} if size is None else {"size": size})
    given |= {"drift": True} if drift else {}
    if protocol:
        if env or task not in (None, "map-goal"):
            raise ValueError("--protocol is for the task map-goal")
        given |= {"epsilon": epsilon, "pose_noise": pose_noise}
        remembered = protocol == "remembered-maps"
        return _by_protocol(weights, remembered, episodes, seed, model, device, json, given)
    player = mazes.load_player(weights, model, device)
    if outside := env or getattr(player, "view", None):
        if task or pose_noise or drift:
            raise ValueError("--task, --pose-noise and --drift are for our tasks, not for an --env")
        look_here_for_modules()
        epsilon = EPSILON if epsilon is None else epsilon
        result = any_env.evaluate(player, env, episodes, seed, epsilon, **given)  # type: ignore[arg-type]
    else:
        result = mazes.evaluate_agent(
            player, episodes, seed, epsilon, task=task, pose_noise=pose_noise, **given
        )
    names = [name for name in result if f"{name}_se" in result]
    heading = f"{episodes} {'episodes' if outside else 'mazes'}"
    lines = [heading, *(f"{name:12}{with_error(result, name)}" for name in names)]
    print(dumps(result) if json else "\n".join(lines))


def _by_protocol(
    weights: str,
    remembered: bool,
    episodes: int,
    seed: int,
    model: str | None,
    device: str,
    json: bool,
    options: dict[str, Any],
) -> None:
    from scenemem.integrations import map_protocol, mazes

    guide = mazes.load_player("navigator", model, device) if remembered else None
    player = mazes.load_player(weights, None if guide and weights != "navigator" else model, device)
    table = map_protocol.evaluate(player, episodes, seed, guide, **options)  # type: ignore[arg-type]
    lines = [f"{'':20}{'success':16}spl"] + [
        f"{name:20}{with_error(row, 'success'):16}{with_error(row, 'spl')}"
        for name, row in table.items()
    ]
    print(dumps(table) if json else "\n".join(lines))


def main(arguments: list[str]) -> None:
    tyro.cli(evaluate_agent, args=arguments, prog="scenemem evaluate-agent")
