"""Colour as light leaves it: a hue and a saturation that stay, and a brightness that varies."""

from typing import Any

import numpy as np
from jaxtyping import Float, UInt8
from scipy.cluster.vq import vq

from scenemem.kept.sampling import fast
from scenemem.kept.view import Plane, Rgba

Tones = Float[np.ndarray, "*pixel 3"]
"""Two coordinates of chromaticity, and the log of brightness, each in units of how much it varies
on one surface."""
Palette = Float[np.ndarray, "colour 3"]

_CHROMA, _BRIGHTNESS = 0.04, 0.6
_BLACK = 12.0  # Added to each channel, since the hue of a dark pixel is mostly noise.
_MOST_COLOURS, _RARE = 6, 0.04


@fast
def _tone(red: Any, green: Any, blue: Any) -> tuple[float, float, float]:
    total = 3 * _BLACK + red + green + blue
    unit = 1 / (total * _CHROMA)
    return (
        (1.0 * red - green) * unit * 0.5**0.5,
        (2.0 * blue - red - green) * unit / 6**0.5,
        np.log(total) / _BRIGHTNESS,
    )


@fast
def tones(pixels: UInt8[np.ndarray, "pixel channel"]) -> Tones:
    found = np.empty((len(pixels), 3))
    for index, pixel in enumerate(pixels):
        found[index] = _tone(pixel[0], pixel[1], pixel[2])
    return found


def palette(points: Tones) -> tuple[Palette, Float[np.ndarray, " colour"]]:
    """The few colours that most of the points are close to, and the share of each."""
    colours, left = list[np.ndarray](), points[:: 1 + len(points) // 512]
    enough = _RARE * len(left)
    while len(left) and len(colours) < _MOST_COLOURS:
        close = np.square(left[:, None] - left).sum(2) < 1
        members = close[close.sum(1).argmax()]
        if colours and members.sum() < enough:
            break
        colours.append(left[members].mean(0))
        left = left[np.square(left - colours[-1]).sum(1) > 1.5]
    nearest = vq(points, np.array(colours))[0]
    return np.array(colours), np.bincount(nearest, minlength=len(colours)) / len(points)


@fast
def likeness(image: Rgba, colours: Palette) -> tuple[Plane, np.ndarray]:
    """How like the nearest colour each pixel is, from 0 to 1, and which colour that is."""
    height, width = image.shape[:2]
    alike, which = np.zeros((height, width), np.float32), np.zeros((height, width), np.int8)
    for row in range(height):
        for column in range(width):
            pixel, least = image[row, column], 20.0
            a, b, c = _tone(pixel[0], pixel[1], pixel[2])
            for index, colour in enumerate(colours):
                apart = (a - colour[0]) ** 2 + (b - colour[1]) ** 2 + (c - colour[2]) ** 2
                if apart < least:
                    least, which[row, column] = apart, index
            alike[row, column] = 1 / (1 + (least / 3) ** 2)
    return alike, which
