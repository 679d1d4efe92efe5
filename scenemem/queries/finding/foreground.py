"""Which pixels of a picture show the thing in its middle."""

import cv2
import numpy as np
from jaxtyping import Bool, Float
from scipy.spatial.distance import cdist

from scenemem.kept.view import Plane

_STANDS_OUT = 0.9  # In tones: with less between its middle and its rim, a picture is all thing.
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def foreground(tones: Float[np.ndarray, "h w 3"]) -> Bool[np.ndarray, "h w"]:
    """The patch near the middle whose colours are least like those around the picture's rim; or,
    where the thing reaches the rim, like those in its corners."""
    height, width = tones.shape[:2]
    rim = np.ones((height, width), bool)
    rim[1:-1, 1:-1] = False
    y, x = np.abs((np.indices((height, width)).T + 0.5) / (height, width) - 0.5).T
    central = np.exp(-(x**2 + y**2) / (2 * 0.2**2))
    corners = rim & (x >= 0.8 * x.max()) & (y >= 0.8 * y.max())
    (inner, worth), (outer, more) = (_unlike(tones, each, central) for each in (rim, corners))
    return outer if more > 4 * worth else inner


def _unlike(
    tones: Float[np.ndarray, "h w 3"], background: Bool[np.ndarray, "h w"], central: Plane
) -> tuple[Bool[np.ndarray, "h w"], float]:
    """The patch that stands out most, and by how much; or else the whole picture, and 0."""
    few = int(0.03 * background.sum())
    apart = np.partition(cdist(tones.reshape(-1, 3), tones[background]), few)[:, few]
    novelty = apart.reshape(background.shape).astype(np.float32)
    solid = cv2.medianBlur(novelty, 5)  # An edge's blended colours are new too, but thin.
    peak = solid.ravel()[(solid * central).argmax()]
    shown = cv2.morphologyEx((novelty > 0.45 * peak).astype(np.uint8), cv2.MORPH_OPEN, _CROSS)
    if peak < _STANDS_OUT or not shown.any():
        return np.ones_like(background), 0.0
    labels = cv2.connectedComponents(shown, connectivity=4)[1].astype(int)
    worth = np.bincount(labels.ravel(), (solid * central).ravel())[1:]
    return labels == 1 + worth.argmax(), float(worth.max())


def bulk(mask: Bool[np.ndarray, "h w"]) -> Bool[np.ndarray, "h w"]:
    """Its thickest part, without whatever background clings to it."""
    inward = cv2.distanceTransform(np.pad(mask, 1).astype(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1]
    radius = 0.75 * inward.max()
    outward = cv2.distanceTransform((inward < radius).astype(np.uint8), cv2.DIST_L2, 5)
    return mask & (outward <= 1.2 * radius)
