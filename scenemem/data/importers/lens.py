"""Real cameras, and how to redraw their images as the centred pinhole that models assume."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image
from scipy.ndimage import map_coordinates

Plane = Float[np.ndarray, "*point"]


@dataclass(frozen=True)
class Lens:
    """Lengths are in pixels of an image `width` by `height`, whose corner is at (0, 0)."""

    width: float
    height: float
    fx: float
    fy: float
    cx: float
    cy: float
    radial: tuple[float, float, float, float] = (0, 0, 0, 0)
    tangential: tuple[float, float] = (0, 0)
    fisheye: bool = False

    def __post_init__(self) -> None:
        numbers = self.width, self.height, self.fx, self.fy, *self.radial, *self.tangential
        inside = 0 < self.cx < self.width and 0 < self.cy < self.height
        if not (np.isfinite(numbers).all() and min(self.fx, self.fy) > 0 and inside):
            raise ValueError(f"the intrinsics make no camera: {self}")

    def project(self, x: Plane, y: Plane) -> tuple[Plane, Plane]:
        """From the plane at depth 1 to the image, by OpenCV's models of distortion."""
        square, scale = x * x + y * y, 1.0
        if self.fisheye:
            radius = np.sqrt(square) + 1e-12
            square, scale = np.arctan(radius) ** 2, np.arctan(radius) / radius
        scale = scale * np.polynomial.polynomial.polyval(square, (1, *self.radial))
        p1, p2 = self.tangential
        bent_x = x * scale + 2 * p1 * x * y + p2 * (square + 2 * x * x)
        bent_y = y * scale + 2 * p2 * x * y + p1 * (square + 2 * y * y)
        return self.fx * bent_x + self.cx, self.fy * bent_y + self.cy


@lru_cache(maxsize=64)
def shortest_focal(lens: Lens, size: tuple[int, int]) -> float:
    """The focal length of the widest pinhole image of `size` that the lens fills."""
    along = np.linspace(-0.5, 0.5, 17)
    x, y = np.meshgrid(along * size[1], along * size[0])
    # Widened from within, since far outside the image a distortion polynomial folds back.
    plain = max(size[1] * lens.fx / lens.width, size[0] * lens.fy / lens.height)
    focals = plain * 1.002 ** np.arange(1500.0, -150, -1)[:, None, None]
    u, v = lens.project(x / focals, y / focals)
    fits = (np.abs(u / lens.width - 0.5) <= 0.500001) & (np.abs(v / lens.height - 0.5) <= 0.500001)
    return focals.item(max(0, int(np.append(fits.all((1, 2)), False).argmin()) - 1))


def redraw(
    image: Image.Image, lens: Lens, size: tuple[int, int], focal: float
) -> UInt8[np.ndarray, "height width 3"]:
    """`image` may be a scaled copy of what the lens took."""
    if abs(image.width / image.height * lens.height / lens.width - 1) > 0.02:
        raise ValueError(
            f"it is {image.width}x{image.height}, but its intrinsics are for "
            f"{lens.width:g}x{lens.height:g}"
        )
    # Sample at twice the size from a copy of about that resolution, so that nothing aliases.
    shrink = min(1, 2 * focal / lens.fx * lens.width / image.width)
    image = image.resize(
        (max(1, round(image.width * shrink)), max(1, round(image.height * shrink))),
        Image.Resampling.BOX,
    )
    y, x = (np.indices((2 * size[0], 2 * size[1])) + 0.5 - np.reshape(size, (2, 1, 1))) / focal / 2
    u, v = lens.project(x, y)
    where = v * image.height / lens.height - 0.5, u * image.width / lens.width - 0.5
    bands = [
        map_coordinates(np.asarray(band), where, np.float32, order=1, mode="nearest")
        for band in image.split()
    ]
    return np.asarray(Image.fromarray(np.stack(bands, -1).round().astype(np.uint8)).reduce(2))
