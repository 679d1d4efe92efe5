"""Lenses, and the faults of real cameras and trackers."""

import math
from dataclasses import replace

import cv2
import numpy as np
from jaxtyping import Float, UInt8
from scipy.spatial.transform import Rotation

from scenemem import geometry
from scenemem.frames import Frames
from scenemem.sim.rooms.chance import drift, log_uniform


def draw_lens(
    rng: np.random.Generator, size: tuple[int, int], degrees: tuple[float, float], game: bool
) -> Float[np.ndarray, "4"]:
    """Intrinsics, for a field of view in this range across the longer side."""
    focal = max(size) / 2 / math.tan(math.radians(rng.uniform(*degrees)) / 2)
    stretch = log_uniform(rng, 0.8, 1.3) if rng.random() < (0.6 if game else 0.1) else 1.0
    centre = 0.5 + rng.uniform(-0.04, 0.04, 2) * (not game)
    if game and rng.random() < 0.3:  # As when a status bar is cut off.
        centre[1] += rng.uniform(-0.1, 0.1)
    return np.array([focal, focal * stretch, *(centre * size[::-1])])


class Film:
    """Turns one walk's light into pixels, with faults of this `strength` from 0 to 1."""

    def __init__(
        self, rng: np.random.Generator, views: int, size: tuple[int, int], strength: float
    ) -> None:
        self._rng = rng
        blur, noise, exposure, balance, vignette = strength * rng.random(5) * (rng.random(5) < 0.75)
        self._blurs = blur * (0.7 + 0.5 * drift(rng, views, 2))
        self._noise = 6 * noise**2
        tints = np.stack([drift(rng, views, 15) for _ in range(3)], axis=1)
        self._gains = np.exp(
            0.35 * exposure * drift(rng, views, 10)[:, None] + 0.06 * balance * tints
        )
        y, x = (np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in size)
        self._falloff = np.repeat((1 - 0.2 * float(vignette) * (x + y[:, None]))[..., None], 3, 2)
        self._grain = rng.standard_normal(2 * self._falloff.size, np.float32) * float(self._noise)

    def develop(
        self, colours: Float[np.ndarray, "height width 3"], view: int
    ) -> UInt8[np.ndarray, "height width 3"]:
        if self._blurs[view] > 0.25:
            colours = cv2.GaussianBlur(colours, (5, 5), self._blurs[view])
        colours = cv2.transform(colours, np.diag(self._gains[view])) * self._falloff
        start = self._rng.integers(colours.size)
        colours += self._grain[start : start + colours.size].reshape(colours.shape)
        return cv2.convertScaleAbs(np.maximum(colours, 0))


def misreport(rng: np.random.Generator, frames: Frames) -> Frames:
    """As a tracker would: poses up to 0.5° and 2 cm off, and focal lengths up to 3%."""
    assert frames.intrinsics is not None
    turn, shift, zoom = rng.random(3) * (rng.random(3) < (0.6, 0.6, 0.4))
    span = log_uniform(rng, 0.7, 15)
    errors = np.stack([drift(rng, len(frames), span) for _ in range(6)], axis=1) / math.sqrt(3)
    turns = Rotation.from_rotvec(errors[:, :3] * turn * 0.5, degrees=True).as_matrix()
    focal = 1 + 0.03 * zoom * rng.choice((-1, 1))
    return replace(
        frames,
        poses=frames.poses @ geometry.compose(turns, errors[:, 3:] * shift * 0.02),
        intrinsics=frames.intrinsics * (focal, focal, 1, 1),
    )
