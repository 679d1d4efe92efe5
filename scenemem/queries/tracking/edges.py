"""An image's straight edges, each fitted to a fraction of a pixel."""

from typing import Any

import cv2
import numpy as np
from jaxtyping import Float

from scenemem.kept.sampling import fast
from scenemem.kept.view import Rgba

Edges = Float[np.ndarray, "edge 5"]
"""u and v of both ends, as shares of the image; and how far off each end may be, as a share of
its width."""

_SHORTEST = 6  # Pixels.
_HALF_WIDTH = 2
_FINEST = 0.06  # Pixels: the least scatter that is believed.
_STAIR = 0.3  # Pixels.


def straight_edges(image: Rgba) -> Edges:
    grey = cv2.cvtColor(image, cv2.COLOR_RGBA2GRAY)
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_STD, 1.0).detect(grey)[0]
    return np.zeros((0, 5)) if found is None else _refined(image, found.reshape(-1, 4))


@fast
def _refined(image: Any, rough: Any) -> Any:
    """Column by column, or row by row, where one side's colour gives way to the other's."""
    (height, width), edges, count = image.shape[:2], np.empty((len(rough), 5)), 0
    for x0, y0, x1, y1 in rough:
        if abs(x1 - x0) >= abs(y1 - y0):
            x0, y0, x1, y1, error = _fit(image, x0, y0, x1, y1)
        else:
            y0, x0, y1, x1, error = _fit(image.transpose(1, 0, 2), y0, x0, y1, x1)
        if error > 0:
            edges[count] = x0 / width, y0 / height, x1 / width, y1 / height, error / width
            count += 1
    return edges[:count]


@fast
def _fit(
    image: Any, x0: Any, y0: Any, x1: Any, y1: Any
) -> tuple[float, float, float, float, float]:
    """Of an edge that runs more across than down. An error of 0 means that there is none."""
    first, last = max(int(min(x0, x1) + 1), 0), min(int(max(x0, x1)), image.shape[1] - 1)
    points, count = np.empty((max(last - first + 1, 0), 2)), 0
    for column in range(first, last + 1):
        row = int(y0 + (y1 - y0) * (column - x0) / (x1 - x0) + 0.5)
        if not _HALF_WIDTH <= row < len(image) - _HALF_WIDTH:
            continue
        total = moment = 0.0
        for j in range(row - _HALF_WIDTH, row + _HALF_WIDTH):
            above, below, change = image[j, column], image[j + 1, column], 0.0
            for channel in range(3):
                change += (1.0 * below[channel] - above[channel]) ** 2
            change **= 0.75  # Stronger than a length, so that texture beside the edge pulls less.
            total = total + change if min(above[3], below[3]) == 255 else -1e30  # An overlay.
            moment += change * (j + 1)
        if total > 0:
            points[count, 0], points[count, 1], count = column + 0.5, moment / total, count + 1
    if count < _SHORTEST:
        return 0.0, 0.0, 0.0, 0.0, 0.0
    x, y = points[:count, 0], points[:count, 1]
    middle, height = x.mean(), y.mean()
    slope = ((x - middle) * y).sum() / ((x - middle) ** 2).sum()
    scatter = np.sqrt(((y - height - slope * (x - middle)) ** 2).sum() / (count - 2))
    start, end = height + slope * (x[0] - middle), height + slope * (x[-1] - middle)
    error = np.hypot(scatter, _FINEST) * np.sqrt(12 / count / (1 + slope**2))
    # Without smoothing, an edge that climbs less than a pixel is drawn flat, and fits too well.
    return x[0], start, x[-1], end, np.hypot(error, _STAIR * (abs(end - start) < 0.3))
