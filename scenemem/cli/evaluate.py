import sys
from json import dumps
from typing import Any

import tyro

from scenemem.statistics import with_error


def evaluate(
    weights: str,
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
    """Score a scene model's renders of views that it was not shown.

    Args:
        weights: A run's folder, a weights file or a shipped name.
        data: An HDF5 dataset, or a simulated set, whose 100 test scenes are used.
        context: Write each scene's first N views and render the rest. By default all but 10.
        hold_out: For recordings: render each stretch of N frames, with four fifths of the
            stretches in memory.
        context_curve: Also score with each of these numbers of context views.
        noise_curve: Also score with each of these errors in the context poses, as a standard
            deviation in x and y (units) and in yaw (radians).
        move: For the SMN models, turn and shift each scene at random first.
        all_scenes: Of the file that the weights trained on, score the training scenes too.
        seed: For the moves, the pose errors and ConvDRAW's samples.
        device: cpu, cuda, or auto for a GPU when there is one.
        json: Print one JSON object.
    """
    from scenemem.models.weights import load
    from scenemem.pretrain import evaluate as scoring

    result = scoring.evaluate(
        load(weights, device),
        data,
        context,
        hold_out=hold_out,
        move=move,
        context_curve=context_curve,
        noise_curve=noise_curve,
        all_scenes=all_scenes,
        seed=seed,
    )
    if "note" in result:
        print(f"WARNING: {result['note']}", file=sys.stderr)
    print(dumps(result) if json else _table(result))


def _table(result: dict[str, Any]) -> str:
    rows = {
        "model": result,
        "mean image": result["mean_image"],
        "nearest view": result["nearest_view"],
    }
    for name in ("context", "noise"):
        rows |= {f"{name} {point[name]}": point for point in result.get(f"{name}_curve", [])}
    decimals = {"rmse": 2, "mae": 2, "psnr": 2, "ssim": 3}
    lines = [
        f"{result['scenes']} scenes".ljust(14) + "".join(f"{name.upper():>16}" for name in decimals)
    ]
    for label, row in rows.items():
        lines.append(
            f"{label:14}" + "".join(f"{with_error(row, *each):>16}" for each in decimals.items())
        )
    if result.get("too_short"):
        lines.append(f"Scenes left out as too short: {result['too_short']}")
    if "elbo_nats" in result:
        lines.append(
            f"ELBO {with_error(result, 'elbo_nats')} nats an image "
            f"(KL {with_error(result, 'kl_nats')}), "
            f"with pixel values on 0..1 and standard deviation {result['pixel_std']}"
        )
    return "\n".join(lines)


def main(arguments: list[str]) -> None:
    tyro.cli(evaluate, args=arguments, prog="scenemem evaluate")
