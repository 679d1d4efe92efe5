"""A bank of tileable, mip-mapped patterns. A texel holds the shares of two colours."""

from functools import cache

import numpy as np
from jaxtyping import Float, UInt16

SIZE = 64
LEVELS = 7
PATTERNS = 120
HEADROOM = 1.3
"""How much brighter than its colours a texel can be."""

type Plane = Float[np.ndarray, "v u"]
_V, _U = (np.indices((SIZE, SIZE)) + 0.5) / SIZE


@cache
def pattern_bank() -> UInt16[np.ndarray, "pattern level texel"]:
    """Level i is SIZE >> i texels wide, and texel (u, v) is at u * SIZE + v.

    A texel's two bytes are the shares, in 256ths.
    """
    rng = np.random.default_rng(0)
    kinds = _bricks, _stones, _planks, _bricks, _plaster, _stones, _bricks, _stripes, _checks, _dots
    bank = np.zeros((PATTERNS, LEVELS, SIZE, SIZE), np.uint16)
    for index in range(PATTERNS):
        mix, shade = kinds[index % len(kinds)](rng)
        shade = shade * (1 + rng.uniform(0.02, 0.14) * _noise(rng, rng.uniform(0.6, 1.4)))
        shares = np.stack([1 - mix, mix], -1) * (shade[..., None] / HEADROOM).clip(0, 1) * 255
        for level in range(LEVELS):
            side = SIZE >> level
            mean = shares.reshape(side, -1, side, SIZE // side, 2).mean((1, 3)).astype(int)
            bank[index, level, :side, :side] = (mean[..., 0] | mean[..., 1] << 8).T
    return bank.reshape(PATTERNS, LEVELS, -1)


def _noise(rng: np.random.Generator, falloff: float, stretch: float = 1) -> Plane:
    """Unit-variance noise, smoother with `falloff` and drawn out along v by `stretch`."""
    waves = np.fft.fftfreq(SIZE, 1 / SIZE)
    spectrum = np.fft.fft2(rng.normal(size=(SIZE, SIZE)))
    spectrum /= (1 + np.hypot(waves, stretch * waves[:, None])) ** falloff
    noise = np.fft.ifft2(spectrum).real
    return (noise - noise.mean()) / noise.std()


def _bond(rng: np.random.Generator, rows: int, columns: int, shift: float) -> tuple[Plane, Plane]:
    row, down = np.divmod(_V * rows, 1)
    column, along = np.divmod(_U * columns + shift * (row % 2), 1)
    joint = rng.uniform(0.8, 1.8) / SIZE
    mortar = (down < joint * rows) | (along < joint * columns)
    tones = rng.normal(1, rng.uniform(0.02, 0.18), (rows, columns))
    return mortar.astype(float), tones[row.astype(int), column.astype(int) % columns]


def _bricks(rng: np.random.Generator) -> tuple[Plane, Plane]:
    rows = int(rng.choice([2, 4, 6, 8, 10, 12, 16]))
    columns = max(1, rows // int(rng.integers(1, 4)))
    return _bond(rng, rows, columns, float(rng.choice([0, 0.5, 0.5])))


def _planks(rng: np.random.Generator) -> tuple[Plane, Plane]:
    joints, tones = _bond(rng, int(rng.choice([4, 6, 8])), 1, 0.5)
    grain = 1 + 0.1 * _noise(rng, 0.7, stretch=8)
    return (joints.T, tones.T * grain) if rng.random() < 0.6 else (joints, tones * grain.T)


def _stones(rng: np.random.Generator) -> tuple[Plane, Plane]:
    u, v = rng.random((2, rng.integers(8, 40), 1, 1))
    distances = np.hypot((_U - u + 0.5) % 1 - 0.5, (_V - v + 0.5) % 1 - 0.5)
    first, second = np.partition(distances, 1, axis=0)[:2]
    tones = rng.normal(1, rng.uniform(0.05, 0.2), len(u))
    return (1 - (second - first) * 30).clip(0, 1), tones[distances.argmin(0)]


def _plaster(rng: np.random.Generator) -> tuple[Plane, Plane]:
    return (0.3 + 0.2 * _noise(rng, rng.uniform(1, 2))).clip(0, 1), np.ones_like(_U)


def _stripes(rng: np.random.Generator) -> tuple[Plane, Plane]:
    across = [_U, _V, _U + _V][rng.integers(3)] * rng.integers(2, 9)
    return (across % 1 < rng.uniform(0.15, 0.5)).astype(float), np.ones_like(_U)


def _checks(rng: np.random.Generator) -> tuple[Plane, Plane]:
    count = 2 * rng.integers(1, 5)
    return (np.floor(_U * count) + np.floor(_V * count)) % 2, np.ones_like(_U)


def _dots(rng: np.random.Generator) -> tuple[Plane, Plane]:
    count = rng.integers(2, 8)
    distance = np.hypot(_U * count % 1 - 0.5, _V * count % 1 - 0.5)
    return (distance < rng.uniform(0.15, 0.35)).astype(float), np.ones_like(_U)
