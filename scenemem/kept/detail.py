"""Renders larger than the working size: the networks' image, plus what the originals have more."""

from typing import Any

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from scenemem.kept.evidence import Gathered
from scenemem.kept.sampling import between, corner, f32, fast, project
from scenemem.kept.view import Plane, Size, resized


def enlarged(
    image: UInt8[np.ndarray, "height width 3"],
    size: Size,
    gathered: Gathered,
    nearness: Plane,
    shares: Float[np.ndarray, "layer row column"],
    shifts: Float[np.ndarray, "layer 2 row column"],
) -> UInt8[np.ndarray, "height width 3"]:
    """Each pixel takes its detail from the view that the networks favoured there."""
    evidence, sources = gathered.evidence, gathered.sources
    result = resized(image, size)
    if size[0] * size[1] < 1.2 * image.shape[0] * image.shape[1]:
        return result
    layer = shares.argmax(0)[None]
    which = np.take_along_axis(evidence.which, layer, 0)[0]
    sides = np.array(evidence.images.shape[2:0:-1], np.float32)[:, None, None]
    shift = np.take_along_axis(shifts, layer[None], 0)[0] / sides
    strength = shares.sum(0) * (np.take_along_axis(evidence.cues[:, 0], layer, 0)[0] > 1e-4)
    depth, result = resized(nearness, size), np.array(result)
    for number, view in enumerate(sources):
        if view.original is not None and (which == number).any():
            shrink = min(1.0, 1.5 * max(size) / max(view.original.shape))  # Or it would alias.
            sharp = resized(
                view.original,
                tuple(max(2, round(shrink * side)) for side in view.original.shape[:2]),
            )
            soft = resized(view.image, sharp.shape[:2])
            extra = cv2.addWeighted(sharp, 0.5, soft, -0.5, 128)
            _add(extra, evidence.warps[number], depth, shift, strength * (which == number), result)
    return result


@fast
def _add(extra: Any, warp: Any, nearness: Any, shift: Any, strength: Any, image: Any) -> None:
    (height, width), (rows, columns) = nearness.shape, strength.shape
    for row in range(rows):
        for column in range(columns):
            gain = strength[row, column] * np.float32(2)
            if gain == 0:
                continue
            for j in range(row * height // rows, (row + 1) * height // rows):
                for i in range(column * width // columns, (column + 1) * width // columns):
                    u, v, _ = project(
                        warp,
                        np.float32((i + 0.5) / width),
                        np.float32((j + 0.5) / height),
                        nearness[j, i],
                    )
                    x, right = corner(u + shift[0, row, column], extra.shape[1])
                    y, down = corner(v + shift[1, row, column], extra.shape[0])
                    for channel in range(3):
                        a, b = f32(extra[y, x, channel]), f32(extra[y, x + 1, channel])
                        c, d = f32(extra[y + 1, x, channel]), f32(extra[y + 1, x + 1, channel])
                        added = gain * (between(a, b, c, d, right, down) - f32(128)) + f32(0.5)
                        image[j, i, channel] = min(
                            max(f32(image[j, i, channel]) + added, f32(0)), f32(255)
                        )
