"""Real cameras, and how to redraw their images as a pinhole's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
from jaxtyping import Float

from scenemem.frames import MAX_SIDE

type Plane = Float[np.ndarray, "*point"]
type Size = tuple[int, int]
"""Height and width."""

_DEFAULT_SIDE, _LARGEST_KEPT, _MULTIPLE = 64, 128, 16


@dataclass(frozen=True)
class Lens:
    """Lengths are in pixels of an image `width` by `height`, whose corner is at (0, 0)."""

    width: float
    height: float
    fx: float
    fy: float
    cx: float
    cy: float
    radial: tuple[float, ...] = ()
    """The factors of r², r⁴ and so on."""
    tangential: tuple[float, float] = (0, 0)
    fisheye: bool = False
    divisor: tuple[float, ...] = ()
    """As `radial`, below the line of OpenCV's rational model."""

    def __post_init__(self) -> None:
        numbers = self.width, self.height, self.fx, self.fy, *self._bends
        inside = 0 < self.cx < self.width and 0 < self.cy < self.height
        if not (np.isfinite(numbers).all() and min(self.fx, self.fy) > 0 and inside):
            raise ValueError(
                f"the intrinsics {list(self.intrinsics)} make no camera for an image of "
                f"{self.width:g}x{self.height:g}"
            )

    @classmethod
    def from_opencv(
        cls,
        width: float,
        height: float,
        intrinsics: Sequence[float] | np.ndarray,
        distortion: Sequence[float] | np.ndarray = (),
        fisheye: bool = False,
    ) -> "Lens":
        """From fx, fy, cx and cy or a camera matrix, which count from the first pixel's centre."""
        given = np.asarray(intrinsics, np.float64)
        fx, fy, cx, cy = (given if given.ndim == 1 else given[[0, 1, 0, 1], [0, 1, 2, 2]]).tolist()
        return cls(width, height, fx, fy, cx + 0.5, cy + 0.5).distorted(distortion, fisheye)

    @classmethod
    def centred(cls, size: Size, focal: float) -> "Lens":
        return cls(size[1], size[0], focal, focal, size[1] / 2, size[0] / 2)

    def distorted(self, factors: Sequence[float] | np.ndarray, fisheye: bool = False) -> "Lens":
        """By OpenCV's factors: k1 to k4 of a fisheye, or else k1, k2, p1, p2 and k3 to k6."""
        if np.any(factors[8:]):
            raise ValueError(
                "thin-prism and tilted lenses cannot be imported; undistort the images"
            )
        k1, k2, p1, p2, k3, *rest = map(float, [*factors, *[0] * 8][:8])
        if fisheye:
            return replace(self, radial=(k1, k2, p1, p2), fisheye=True)
        return replace(self, radial=(k1, k2, k3), tangential=(p1, p2), divisor=tuple(rest))

    @property
    def intrinsics(self) -> tuple[float, float, float, float]:
        return self.fx, self.fy, self.cx, self.cy

    @property
    def size(self) -> Size:
        return round(self.height), round(self.width)

    @property
    def is_pinhole(self) -> bool:
        return not (self.fisheye or any(self._bends))

    @property
    def _bends(self) -> tuple[float, ...]:
        return *self.radial, *self.tangential, *self.divisor

    def resized(self, size: Size) -> "Lens":
        x, y = size[1] / self.width, size[0] / self.height
        fx, fy, cx, cy = self.fx * x, self.fy * y, self.cx * x, self.cy * y
        return replace(self, width=size[1], height=size[0], fx=fx, fy=fy, cx=cx, cy=cy)

    def has_shape(self, size: Size) -> bool:
        """Whether an image of this size can be a scaled copy of this lens's."""
        slack = max(0.02, 1 / min(size))
        return abs(size[1] / size[0] * self.height / self.width - 1) <= slack

    def project(self, x: Plane, y: Plane) -> tuple[Plane, Plane]:
        """From the plane at depth 1 to the image, by OpenCV's models of distortion."""
        square, scale = x * x + y * y, 1.0
        if self.fisheye:
            radius = np.sqrt(square) + 1e-12
            square, scale = np.arctan(radius) ** 2, np.arctan(radius) / radius
        polynomial = np.polynomial.polynomial.polyval
        scale *= polynomial(square, (1, *self.radial)) / polynomial(square, (1, *self.divisor))
        p1, p2 = self.tangential
        bent_x = x * scale + 2 * p1 * x * y + p2 * (square + 2 * x * x)
        bent_y = y * scale + 2 * p2 * x * y + p1 * (square + 2 * y * y)
        return self.fx * bent_x + self.cx, self.fy * bent_y + self.cy


def training_size(size: Size, side: int | None = None) -> Size:
    """Multiples of 16 with the shorter one `side`: by default 64, unless `size` suits as it is."""
    if not (side or size[0] % _MULTIPLE or size[1] % _MULTIPLE or max(size) > _LARGEST_KEPT):
        return size
    scale = (side or _DEFAULT_SIDE) / min(size) + 1e-9
    rows, columns = (min(int(each * scale) // _MULTIPLE * _MULTIPLE, MAX_SIDE) for each in size)
    return rows, columns


@lru_cache(maxsize=64)
def own_pinhole(lens: Lens, size: Size) -> Lens:
    """The lens without its distortion, at this size, and zoomed until it has no empty edge."""
    scale = max(size[1] / lens.width, size[0] / lens.height)
    x, y = size[1] / lens.width, size[0] / lens.height
    if max(lens.width * scale - size[1], lens.height * scale - size[0]) <= 1.5:
        plain = Lens(*size[::-1], lens.fx * x, lens.fy * y, lens.cx * x, lens.cy * y)
        return plain if lens.is_pinhole else _widest(lens, plain)
    return _widest(
        lens, Lens(*size[::-1], lens.fx * scale, lens.fy * scale, lens.cx * x, lens.cy * y)
    )


@lru_cache(maxsize=64)
def centred_pinhole(lens: Lens, size: Size) -> Lens:
    """The widest with square pixels that the lens fills."""
    focal = max(size[1] * lens.fx / lens.width, size[0] * lens.fy / lens.height)
    if lens.is_pinhole:
        x, y = min(lens.cx, lens.width - lens.cx), min(lens.cy, lens.height - lens.cy)
        return Lens.centred(size, max(size[1] * lens.fx / x, size[0] * lens.fy / y) / 2)
    return _widest(lens, Lens.centred(size, focal))


def _widest(lens: Lens, pinhole: Lens) -> Lens:
    along = np.linspace(0, 1, 9)
    x, y = _rays(pinhole, along * pinhole.width, along * pinhole.height)
    # Widened from within, since far outside the image a distortion polynomial folds back.
    zooms = 1.002 ** np.arange(1500.0, -150, -1)[:, None, None]
    u, v = lens.project(x / zooms, y / zooms)
    fits = (np.abs(u / lens.width - 0.5) <= 0.500001) & (np.abs(v / lens.height - 0.5) <= 0.500001)
    zoom = zooms.item(max(0, int(np.append(fits.all((1, 2)), False).argmin()) - 1))
    return replace(pinhole, fx=pinhole.fx * zoom, fy=pinhole.fy * zoom)


def _rays(pinhole: Lens, columns: np.ndarray, rows: np.ndarray) -> tuple[Plane, Plane]:
    x, y = np.meshgrid((columns - pinhole.cx) / pinhole.fx, (rows - pinhole.cy) / pinhole.fy)
    return x, y


def redraw(image: np.ndarray, lens: Lens, pinhole: Lens, blend: bool = True) -> np.ndarray:
    """What `pinhole` sees of an image, which may be a scaled copy of what `lens` took.

    Depth and masks must not `blend`: each of their pixels is one of the image's, or 0 outside it.
    """
    size = image.shape[0], image.shape[1]
    if not lens.has_shape(size):
        raise ValueError(
            f"it is {size[1]}x{size[0]}, but its intrinsics are for {lens.width:g}x{lens.height:g}"
        )
    if _is_scaled_copy(lens, pinhole):
        return _resize(image, pinhole.size, blend)
    if blend:  # To about the pinhole's resolution first, so that nothing aliases.
        rows = min(size[0], max(1, round(lens.height * pinhole.fy / lens.fy)))
        size = rows, min(size[1], max(1, round(lens.width * pinhole.fx / lens.fx)))
        image = _resize(image, size, blend)
    x, y = _sources(lens.resized(size), pinhole)
    if blend:
        return cv2.remap(image, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return cv2.remap(image, x, y, cv2.INTER_NEAREST)


@lru_cache(maxsize=64)
def _is_scaled_copy(lens: Lens, pinhole: Lens) -> bool:
    return lens.is_pinhole and np.allclose(
        lens.resized(pinhole.size).intrinsics, pinhole.intrinsics
    )


def _resize(image: np.ndarray, size: Size, blend: bool) -> np.ndarray:
    if image.shape[:2] == size:
        return image
    smooth = cv2.INTER_AREA if size[0] <= len(image) else cv2.INTER_CUBIC
    return cv2.resize(image, size[::-1], interpolation=smooth if blend else cv2.INTER_NEAREST_EXACT)


@lru_cache(maxsize=8)
def _sources(lens: Lens, pinhole: Lens) -> tuple[Plane, Plane]:
    rays = _rays(pinhole, np.arange(pinhole.width) + 0.5, np.arange(pinhole.height) + 0.5)
    x, y = (np.asarray(each - 0.5, np.float32) for each in lens.project(*rays))
    return x, y
