import sys
from json import dumps

import tyro

from scenemem.cli.score_table import score_table


def evaluate(
    weights: tuple[str, ...],
    /,
    data: str,
    context: int | None = None,
    hold_out: int | None = None,
    context_curve: tuple[int, ...] = (),
    noise_curve: tuple[float, ...] = (),
    move: bool = True,
    all_scenes: bool = False,
    seed: int = 0,
    device: str = "auto",
    json: bool = False,
) -> None:
    """Score scene models' renders of views that they were not shown.

    Args:
        weights: One or more runs' folders, weights files or shipped names.
        data: An HDF5 dataset, or a simulated set, whose 100 test scenes are used.
        context: Write each scene's first N views and render the rest. By default all but 10.
        hold_out: For recordings: render each stretch of N frames, with four fifths of the
            stretches in memory.
        context_curve: Also score with each of these numbers of context views.
        noise_curve: Also score with each of these errors in the context poses, as a standard
            deviation in x and y (units) and in yaw (radians).
        move: First turn and shift each scene at random, as the model's were in training.
        all_scenes: Of the file that the weights trained on, score the training scenes too.
        seed: For the moves, the pose errors and ConvDRAW's samples.
        device: cpu, cuda, or auto for a GPU when there is one.
        json: Print one JSON object; for several models, an object of those by name.
    """
    from scenemem.models.weights import load
    from scenemem.pretrain import evaluate as scoring

    if not weights:
        raise ValueError("name the weights to score, such as smn-maze")
    models = {name: load(name, device) for name in weights}
    results = {
        name: scoring.evaluate(
            model,
            data,
            context,
            hold_out=hold_out,
            move=move,
            context_curve=context_curve,
            noise_curve=noise_curve,
            all_scenes=all_scenes,
            seed=seed,
        )
        for name, model in models.items()
    }
    several = len(results) > 1
    for name, result in results.items():
        if "note" in result:
            print(f"WARNING: {f'{name}: ' * several}{result['note']}", file=sys.stderr)
    if json:
        print(dumps(results if several else results[weights[0]]))
    else:
        print(score_table(results if several else {"model": results[weights[0]]}))


def main(arguments: list[str]) -> None:
    tyro.cli(evaluate, args=arguments, prog="scenemem evaluate")
