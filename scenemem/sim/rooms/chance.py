"""Random draws that the rest of the package shares."""

import math
from collections.abc import Mapping

import numpy as np
from jaxtyping import Float
from scipy.ndimage import gaussian_filter1d


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def pick[T](rng: np.random.Generator, weights: Mapping[T, float]) -> T:
    left = rng.random() * sum(weights.values())
    for choice, weight in weights.items():
        left -= weight
        if left < 0:
            return choice
    return choice


def drift(rng: np.random.Generator, count: int, span: float) -> Float[np.ndarray, " count"]:
    """A smooth signal between -1 and 1 that changes over about `span` samples."""
    margin = math.ceil(3 * span)
    smooth = gaussian_filter1d(rng.standard_normal(count + 2 * margin), span)
    return np.tanh(smooth[margin : margin + count] * math.sqrt(2 * span))
