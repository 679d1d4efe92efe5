"""Connected patches of an image that are like an example, and their outlines."""

from typing import Any

import numpy as np
from jaxtyping import Float

from scenemem.kept.sampling import bilinear, fast
from scenemem.kept.view import Plane

U, V, AREA, PIXELS, CUT, NEARNESS, CONFIDENCE, MATCH, AROUND, OUTLINE = range(10)
"""A blob's columns: its centre and area as shares of the image; its pixels; how many of the image's
sides cut it; its depth; its mean likeness, and that of the pixels around it; and from `OUTLINE`
on, the moments of `outline`."""
COLUMNS = OUTLINE + 4

Blobs = Float[np.ndarray, "blob column"]

_SEED = 0.3  # The least likeness from which a blob grows.
_GROWTH = 0.55  # It takes in pixels down to this share of its seed's likeness.
_MOST = 64  # For each view.


def find_blobs(
    likeness: Plane, nearness: Plane, confidence: Plane, fewest: int
) -> tuple[Blobs, np.ndarray]:
    """Blobs of at least `fewest` pixels, and for each pixel its blob's row, or a negative number.

    Likeness is NaN on overlays, which cut a blob as the image's sides do.
    """
    cut = np.isnan(likeness)
    likeness = np.where(cut, np.float32(-1), likeness)
    seeds = np.flatnonzero(likeness > _SEED)
    seeds = seeds[np.argsort(-likeness.ravel()[seeds], kind="stable")]
    labels = np.full(likeness.shape, -1, np.int32)
    return _grow(likeness, seeds, nearness, confidence, fewest, labels), labels


@fast
def outline(rows: Any, columns: Any) -> tuple[float, float, float, float]:
    """Moments of a set of pixels that its size does not change: the log of its aspect, how it
    tapers upward, how square its corners are, and how fully it covers its ellipse."""
    x, y = columns - columns.mean(), rows - rows.mean()
    wide, high = np.sqrt((x * x).mean() + 1 / 12), np.sqrt((y * y).mean() + 1 / 12)
    across, y = (x * x + 1 / 12) / wide**2, y / high
    corners = (across * (y * y + 1 / 12 / high**2)).mean()
    return np.log(wide / high), (across * y).mean(), corners, len(x) / (4 * np.pi * wide * high)


@fast
def _grow(
    likeness: Any, seeds: Any, nearness: Any, confidence: Any, fewest: int, labels: Any
) -> Any:
    height, width = likeness.shape
    blobs, count = np.zeros((_MOST, COLUMNS)), 0
    rows, columns = np.empty(likeness.size, np.int64), np.empty(likeness.size, np.int64)
    for seed in seeds:
        row, column = divmod(seed, width)
        if labels[row, column] != -1:
            continue
        least, size, done, fringe = _GROWTH * likeness[row, column], 1, 0, 0
        rows[0], columns[0], labels[row, column], overlaid = row, column, count, False
        while done < size:
            for down, right in ((-1, 0), (1, 0), (0, -1), (0, 1)):
                j, i = rows[done] + down, columns[done] + right
                if not (0 <= j < height and 0 <= i < width):
                    continue
                overlaid |= likeness[j, i] < 0
                fringe += 0 <= labels[j, i] < count
                if labels[j, i] == -1 and likeness[j, i] >= least:
                    rows[size], columns[size], labels[j, i] = j, i, count
                    size += 1
            done += 1
        if size < fewest or fringe:  # Too small, or only the rim of a better blob.
            for pixel in range(size):
                labels[rows[pixel], columns[pixel]] = -2
            continue
        _describe(blobs[count], rows[:size], columns[:size], likeness, nearness, confidence)
        blobs[count, CUT] = max(blobs[count, CUT], overlaid)
        count += 1
        if count == _MOST:
            break
    return blobs[:count].copy()


@fast
def _describe(
    blob: Any, rows: Any, columns: Any, likeness: Any, nearness: Any, confidence: Any
) -> None:
    (height, width), size = likeness.shape, len(rows)
    top, bottom, left, right = rows.min(), rows.max(), columns.min(), columns.max()
    blob[U], blob[V] = (columns.mean() + 0.5) / width, (rows.mean() + 0.5) / height
    blob[AREA], blob[PIXELS] = size / likeness.size, size
    blob[CUT] = (top == 0) + (left == 0) + (bottom == height - 1) + (right == width - 1)
    blob[OUTLINE], blob[OUTLINE + 1], blob[OUTLINE + 2], blob[OUTLINE + 3] = outline(rows, columns)
    near, inside = np.empty(size), 0.0
    for pixel in range(size):
        u, v = (columns[pixel] + 0.5) / width, (rows[pixel] + 0.5) / height
        near[pixel] = bilinear(nearness, u, v)
        blob[CONFIDENCE] += bilinear(confidence, u, v) / size
        inside += likeness[rows[pixel], columns[pixel]]
    blob[NEARNESS], blob[MATCH] = np.sort(near)[size // 2], inside / size
    rim = 2 + int(np.sqrt(size) / 2)
    box = likeness[max(top - rim, 0) : bottom + rim + 1, max(left - rim, 0) : right + rim + 1]
    blob[AROUND] = (np.maximum(box, 0).sum() - inside) / max(box.size - size, 1)
