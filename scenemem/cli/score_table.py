"""The scores of one or more scene models, as `evaluate` prints them."""

from collections.abc import Iterator, Mapping
from typing import Any

from scenemem.statistics import with_error

type Result = Mapping[str, Any]

_DECIMALS = {"rmse": 2, "mae": 2, "psnr": 2, "ssim": 3, "seen_rmse": 2, "seen_ssim": 3}


def score_table(results: Mapping[str, Result]) -> str:
    first = next(iter(results.values()))
    rows = [row for name, result in results.items() for row in _rows(name, result)]
    # Models that trained on this file are scored on fewer of its scenes.
    for scenes, result in {each["scenes"]: each for each in results.values()}.items():
        among = "" if scenes == first["scenes"] else f", {scenes} scenes"
        rows.append((f"nearest view{among}", result["nearest_view"]))
    columns = {name: places for name, places in _DECIMALS.items() if name in first}
    heading = f"{first['scenes']} scenes"
    width = max(len(heading), *(len(label) for label, _ in rows))
    titles = (name.upper().replace("_", " ") for name in columns)
    lines = [heading.ljust(width) + "".join(f"{title:>16}" for title in titles)]
    for label, row in rows:
        cells = (with_error(row, *each) if each[0] in row else "" for each in columns.items())
        lines.append((label.ljust(width) + "".join(f"{cell:>16}" for cell in cells)).rstrip())
    return "\n".join([*lines, *_notes(results)])


def _rows(name: str, result: Result) -> Iterator[tuple[str, Result]]:
    yield name, result
    if "shuffled" in result:
        yield "  poses shuffled", result["shuffled"]
    for curve in ("context", "noise"):
        for point in result.get(f"{curve}_curve", []):
            yield f"  {curve} {point[curve]}", point
    yield "  mean image", result["mean_image"]


def _notes(results: Mapping[str, Result]) -> Iterator[str]:
    first = next(iter(results.values()))
    if "seen_share" in first:
        yield f"Seen: the {first['seen_share']:.0%} of pixels whose surface some written view shows"
    if first.get("too_short"):
        yield f"Scenes left out as too short: {first['too_short']}"
    turned = [name for name, result in results.items() if result["turned"]]
    if 0 < len(turned) < len(results):
        yield f"Scenes were turned only for {', '.join(turned)}; --no-move treats all alike"
    for name, result in results.items():
        if "elbo_nats" in result:
            yield (
                f"{f'{name}: ' * (len(results) > 1)}ELBO {with_error(result, 'elbo_nats')} nats an "
                f"image (KL {with_error(result, 'kl_nats')}), "
                f"with pixel values on 0..1 and standard deviation {result['pixel_std']}"
            )
