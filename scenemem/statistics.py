"""Means with their standard errors."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np


def summarise(samples: Iterable[Mapping[str, float]]) -> dict[str, Any]:
    """The mean of each name over independent samples, and `name_se` (None for one sample)."""
    rows = list(samples)
    summary: dict[str, Any] = {}
    for name in rows[0]:
        values = np.array([row[name] for row in rows], np.float64)
        summary[name] = float(values.mean())
        summary[f"{name}_se"] = (
            float(values.std(ddof=1) / len(rows) ** 0.5) if len(rows) > 1 else None
        )
    return summary


def with_error(summary: Mapping[str, Any], name: str, decimals: int = 2) -> str:
    error = summary[f"{name}_se"]
    return f"{summary[name]:.{decimals}f}" + ("" if error is None else f" ± {error:.{decimals}f}")
