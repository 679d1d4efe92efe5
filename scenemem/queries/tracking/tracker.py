"""Weighs odometry against the kept views and the compass."""

import numpy as np
from jaxtyping import Float

from scenemem import geometry
from scenemem.geometry import Poses
from scenemem.kept.album import Album
from scenemem.kept.view import Lens, Rgba
from scenemem.odometry import Drift
from scenemem.queries.tracking.compass import read_compass
from scenemem.queries.tracking.keyframes import Testimony, consult, moved

_BLIND = 25  # Steps of drift that a guess may hold, after views that gave no evidence.
_LOST = 0.1  # In scales and in radians: the error of a guess that is simply wrong.
_ODDS = np.log([1, 0.02, 1e-9])  # Of one step's drift, of those, and of that.
# As shares of odometry's turn: what tracking leaves of it at each step, and in all.
_LEFT_A_STEP, _LEFT_IN_ALL = 0.16, 1.0
_SAME = 1e-4  # A height or a tilt that changes by less is one that odometry holds fixed.
_UNKNOWN_LENS = 0.1


def track(
    album: Album, image: Rgba, lens: Lens, guess: Poses, drift: Drift, on_ground: bool
) -> Poses:
    """`image` has the kept views' size. With `on_ground`, only x, y and yaw change."""
    kept = album.kept
    if album.lens_doubt > _UNKNOWN_LENS or not (drift.step or drift.turn):
        return guess
    upright = geometry.upright(album.up)[:3, :3]
    newest, axes = kept.newest, upright @ guess[:3, :3]
    offset = upright @ (guess[:3, 3] - newest.pose[:3, 3]) / album.scale
    stride = np.linalg.norm(offset) / (kept.clock - newest.time)
    tilts = not on_ground and np.abs(axes[2] - album.up @ newest.pose[:3, :3]).max() > _SAME
    rises = tilts or (not on_ground and abs(offset[2]) > _SAME)
    # From here on, a correction is along and about level axes.
    free, basis = np.array([1, 1, rises, tilts, tilts, 1]), np.kron(np.eye(2), axes.T)
    a_step = free * np.repeat([drift.step * stride, drift.turn], 3) ** 2

    correction, variance = np.zeros(6), a_step[5]
    if heard := consult(album, image, lens, guess):
        correction, variance = _weigh(
            np.stack([a_step, _BLIND * a_step, _LOST**2 * free]),
            a_step * np.repeat([1, _LEFT_A_STEP**2], 3),
            heard,
            basis,
        )
    variance += (_LEFT_IN_ALL * drift.turn) ** 2
    turned = upright @ moved(guess, basis @ correction, album.scale)[:3, :3]
    if variance and (reading := read_compass(album, image, lens, turned, 3 * np.sqrt(variance))):
        total = variance + reading.variance
        # A reading that is far off counts less, but still pulls, or a lost heading stays lost.
        correction[5] += reading.turn * variance / total / np.sqrt(1 + reading.turn**2 / total / 4)
    return moved(guess, basis @ correction, album.scale)


def _weigh(
    priors: Float[np.ndarray, "case 6"],
    ageing: Float[np.ndarray, "6"],
    heard: list[Testimony],
    basis: Float[np.ndarray, "6 6"],
) -> tuple[Float[np.ndarray, "6"], float]:
    """The correction, and the variance of its yaw: a mean over the cases, by how likely each is.

    Views come newest first. An older one has drifted further from the camera, so the doubt grows
    by `ageing` for each frame in between, and the oldest view has the last word.
    """
    means, covariances = np.zeros(priors.shape), priors[..., None] * np.eye(6)
    likelihoods, age = _ODDS, 1
    for each in heard:
        information, pull = basis.T @ each.information @ basis, each.pull @ basis
        covariances, age = covariances + np.diag(ageing * (each.age - age)), each.age
        gains, left = np.eye(6) + covariances @ information, pull - means @ information
        covariances = np.linalg.solve(gains, covariances)
        steps = (covariances @ left[..., None])[..., 0]
        fits = ((pull + left) * means + left * steps).sum(1) - np.linalg.slogdet(gains)[1]
        means, likelihoods = means + steps, likelihoods + fits / 2
    weights = np.exp(likelihoods - likelihoods.max())
    return weights @ means / weights.sum(), weights @ covariances[:, 5, 5] / weights.sum()
