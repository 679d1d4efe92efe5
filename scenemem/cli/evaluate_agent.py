from json import dumps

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
        task: collect, point-goal, object-goal or image-goal; by default the agent's own.
        env: In place of a task, a Gymnasium environment: ID, module:ID or FILE.memory.
        options: Arguments of the task or environment, as NAME=VALUE; by default the agent's own.
        size: The side of the mazes; by default the task's.
        pose_noise: The deviation of errors in each x and y (units) and yaw (radians).
        drift: Poses come from odometry, with errors of 2% of each step and 0.5 degrees a step.
        epsilon: The share of random actions; by default 0.05, and 0 for the navigator.
        model: The navigator's scene model, by default smn-maze; or an agent's, if that is no
            longer beside its weights.
        device: cpu, cuda, or auto for a GPU when there is one.
        json: Print one JSON object.
    """
    from scenemem.integrations import any_env, mazes

    player = mazes.load_player(weights, model, device)
    given = parse_options(options) | ({} if size is None else {"size": size})
    given |= {"drift": True} if drift else {}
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


def main(arguments: list[str]) -> None:
    tyro.cli(evaluate_agent, args=arguments, prog="scenemem evaluate-agent")
