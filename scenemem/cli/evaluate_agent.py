from json import dumps

import tyro

from scenemem.statistics import with_error


def evaluate_agent(
    weights: str,
    /,
    episodes: int = 100,
    seed: int = 0,
    model: str | None = None,
    device: str = "auto",
    json: bool = False,
) -> None:
    """Score an agent in unseen 17x17 mazes, with 5% random actions.

    Args:
        weights: An agent's folder or weights file.
        episodes: One maze each.
        seed: The first maze's seed.
        model: The scene model, if it is no longer beside the agent's weights.
        device: cpu, cuda, or auto for a GPU when there is one.
        json: Print one JSON object.
    """
    from scenemem.agents import evaluate
    from scenemem.agents.weights import load

    result = evaluate.evaluate_agent(load(weights, model, device), episodes, seed)
    balls, length = with_error(result, "return"), with_error(result, "length", 0)
    print(
        dumps(result) if json else f"{balls} of 15 balls in {length} steps, over {episodes} mazes"
    )


def main(arguments: list[str]) -> None:
    tyro.cli(evaluate_agent, args=arguments, prog="scenemem evaluate-agent")
