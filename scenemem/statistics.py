"""Means with their standard errors."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np


def summarise(samples: Iterable[Mapping[str, float]]) -> dict[str, Any]:
    """The mean of each name over the samples that have it, and `name_se` (None for one sample)."""
    rows = list(samples)
    summary: dict[str, Any] = {}
    for name in dict.fromkeys(chain(*rows)):
        values = np.array([row[name] for row in rows if name in row], np.float64)
        summary[name] = float(values.mean())
        summary[f"{name}_se"] = (
            float(values.std(ddof=1) / len(values) ** 0.5) if len(values) > 1 else None
        )
    return summary


def with_error(summary: Mapping[str, Any], name: str, decimals: int = 2) -> str:
    error = summary[f"{name}_se"]
    return f"{summary[name]:.{decimals}f}" + ("" if error is None else f" ± {error:.{decimals}f}")
