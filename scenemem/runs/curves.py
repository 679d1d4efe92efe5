"""Read a run's logged scalars back."""

from pathlib import Path

import numpy as np
from jaxtyping import Float
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from scenemem.runs.folder import LOGS


def read_curves(folder: Path) -> dict[str, Float[np.ndarray, "2 point"]]:
    """Steps and values by name. If a continued run logged a step twice, the later one stands."""
    events = EventAccumulator(str(folder / LOGS), size_guidance={"scalars": 0}).Reload()
    curves = {}
    for name in events.Tags()["scalars"]:
        points = {event.step: event.value for event in events.Scalars(name)}
        curves[name] = np.array(sorted(points.items())).T
    return curves
