"""A vector for each patch of an image, from a network or a segmentation of the user's."""

from typing import Any

import numpy as np
from jaxtyping import Float

MAX_CHANNELS = 4096
MAX_NUMBERS = 2**26
"""Limit on the features of one image: rows x columns x channels."""

Features = Float[np.ndarray, "view row column channel"]


def as_features(features: Any, views: tuple[int, ...]) -> Features:
    """Checked maps, one for each view. Each spans its whole image, at any resolution."""
    given = np.asarray(features)
    if given.dtype.kind not in "fb" or given.ndim != len(views) + 3 or given.shape[:-3] != views:
        wanted = ", ".join(map(str, (*views, "rows", "columns", "channels")))
        raise ValueError(
            f"expected features as floats or booleans of shape ({wanted}), with labels as one-hot "
            f"vectors; got {given.dtype} {given.shape}"
        )
    rows, columns, channels = given.shape[-3:]
    if channels > MAX_CHANNELS or not 0 < rows * columns * channels <= MAX_NUMBERS:
        raise ValueError(
            f"features take 1 to {MAX_CHANNELS:,} channels and up to {MAX_NUMBERS:,} numbers for "
            f"each image; got {rows} x {columns} x {channels}"
        )
    if not np.isfinite(given).all():
        raise ValueError("features hold NaN or infinity")
    return given.reshape(-1, rows, columns, channels)
