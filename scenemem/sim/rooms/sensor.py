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
    """Turns one walk's light into pixels, view by view, with faults of a `strength` from 0 to 1.

    A `metered` camera sets its exposure by the first view, and as a fault follows later ones.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        poses: geometry.Poses,
        intrinsics: Float[np.ndarray, "4"],
        size: tuple[int, int],
        strength: float,
        metered: bool,
    ) -> None:
        self._rng, views = rng, len(poses)
        amounts = (strength * rng.random(7) * (rng.random(7) < 0.7)).tolist()
        blur, shutter, noise, exposure, balance, vignette, adaptation = amounts
        self._blurs = blur * (0.6 + 0.3 * drift(rng, views, 2))
        turns = poses[:-1, :3, :3].swapaxes(1, 2) @ poses[1:, :3, :3]
        self._smears = np.vstack([[0, 0], 0.2 * shutter**2 * turns[:, :2, 2] * intrinsics[:2]])
        tints = np.stack([drift(rng, views, 15) for _ in range(3)], axis=1)
        self._gains = np.exp(
            0.2 * exposure * drift(rng, views, 10)[:, None] + 0.06 * balance * tints
        )
        y, x = (np.linspace(-1, 1, side, dtype=np.float32) ** 2 for side in size)
        self._falloff = np.repeat((1 - 0.2 * vignette * (x + y[:, None]))[..., None], 3, 2)
        self._grain = rng.standard_normal(2 * self._falloff.size, np.float32) * (6 * noise**2)
        self._wanted, self._metering = rng.uniform(80, 150), 0.7 * metered
        self._adaptation, self._brightness = 0.2 * adaptation**2, 1.0

    def develop(
        self, colours: Float[np.ndarray, "height width 3"], view: int
    ) -> UInt8[np.ndarray, "height width 3"]:
        measured = float(colours[::4, ::4].mean()) + 5
        self._brightness += (measured - self._brightness) * (self._adaptation if view else 1)
        gains = self._gains[view] * (self._wanted / self._brightness) ** self._metering
        if self._blurs[view] > 0.25 or abs(self._smears[view]).max() > 0.5:
            colours = cv2.filter2D(colours, -1, _spot(self._blurs[view], self._smears[view]))
        colours = cv2.transform(colours, np.diag(gains)) * self._falloff
        start = self._rng.integers(colours.size)
        colours += self._grain[start : start + colours.size].reshape(colours.shape)
        return cv2.convertScaleAbs(np.maximum(colours, 0))


def _spot(blur: float, smear: Float[np.ndarray, "2"]) -> Float[np.ndarray, "5 5"]:
    """What a point looks like, out of focus and moving by `smear` pixels."""
    offsets = np.mgrid[-2:3, -2:3].T
    spread = max(blur, 0.3) ** 2 * np.eye(2) + np.outer(smear, smear) / 12
    weights = np.exp(-0.5 * (offsets @ np.linalg.inv(spread) * offsets).sum(-1))
    return weights / weights.sum()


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
