"""Procedural textures that tile. Every call makes up a new one."""

from collections.abc import Callable

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from scenemem.sim.rooms.chance import log_uniform, pick

SIDE = 128
type Texture = UInt8[np.ndarray, "side side 4"]
"""RGB and opacity."""
type Paint = Float[np.ndarray, "side side 3"]
type Field = Float[np.ndarray, "side side"]
type Pattern = Callable[[np.random.Generator], Paint]

_TEXELS = np.arange(SIDE)


def surface(
    rng: np.random.Generator, pixelated: bool, bare: float, contrast: float = 1.0
) -> Texture:
    """For walls, floors and things. A share of them, `bare`, show next to nothing."""
    if rng.random() < bare:
        return _finish(_flat(_colour(rng)) * (1 + rng.uniform(0, 0.025) * _noise(rng)[..., None]))
    paint = pick(rng, _PATTERNS)(rng)
    if rng.random() < 0.25:
        paint = _banded(rng, paint, pick(rng, _PATTERNS)(rng))
    wear = log_uniform(rng, 0.05, 0.3) if pixelated else log_uniform(rng, 0.01, 0.2)
    paint *= _spread(1 + wear * _noise(rng))
    paint = paint * contrast + _flat((1 - contrast) * np.array(cv2.mean(paint)[:3]))
    if rng.random() < 0.1:
        paint *= rng.uniform(0.25, 0.6)
    return _finish(_pixelate(rng, paint) if pixelated else paint)


def picture(rng: np.random.Generator) -> Texture:
    """For posters, screens and packaging."""
    paint = pick(rng, {_collage: 3, _print: 1, _clouds: 1})(rng)
    if rng.random() < 0.5:
        cv2.rectangle(paint, (0, 0), (SIDE - 1, SIDE - 1), _ink(rng), int(rng.integers(4, 20)))
    return _finish(paint)


def cut_out(rng: np.random.Generator) -> Texture:
    """A figure on a clear ground, for sprites, plants and railings."""
    shape = np.zeros((SIDE, SIDE), np.uint8)
    for _ in range(rng.integers(3, 14)):
        x, y, wide, tall, angle = rng.integers((30, 20, 3, 8, 0), (98, 110, 26, 45, 180)).tolist()
        cv2.ellipse(shape, (x, y), (wide, tall), angle, 0, 360, 255, -1)
    cv2.line(shape, (SIDE // 2, SIDE // 2), (SIDE // 2, SIDE), 255, int(rng.integers(4, 30)))
    texture = surface(rng, pixelated=True, bare=0)
    texture[..., 3] = shape | shape[:, ::-1] if rng.random() < 0.6 else shape
    return texture


def grille(rng: np.random.Generator) -> Texture:
    """Bars with gaps between them."""
    texture = surface(rng, pixelated=False, bare=0.5)
    across, down = (_TEXELS % (SIDE >> rng.integers(0, 4)) < rng.integers(3, 9) for _ in range(2))
    texture[..., 3] = 255 * (across | down[:, None])
    return texture


def sky(rng: np.random.Generator, pixelated: bool) -> Texture:
    """From the zenith at the top to the horizon at the bottom, often with far hills."""
    base = _colour(rng) if pixelated else np.array([0.6, 0.75, 1]) + rng.uniform(0, 0.4)
    paint = _mix(base, base * rng.uniform(0.5, 1.6), 0.5 + rng.uniform(0, 0.4) * _noise(rng))
    if rng.random() < 0.5:
        ridge = SIDE * (rng.uniform(0.6, 0.9) + 0.08 * _noise(rng, slope=1.0)[0])
        hills = _TEXELS[:, None] > ridge
        paint[hills] = _clouds(rng)[hills] * 0.7
    return _finish(paint)


def _colour(rng: np.random.Generator) -> Float[np.ndarray, "3"]:
    """Mostly greys and browns, as in most places."""
    warmth = rng.uniform(-0.1, 0.45) * np.array([0.6, 0, -1])
    tint = np.exp(warmth + rng.normal(0, pick(rng, {0.03: 5, 0.15: 3, 0.7: 2}), 3))
    return tint / tint.max() * rng.uniform(0.2, 0.95)


def _ink(rng: np.random.Generator) -> list[float]:
    return (rng.random(3) if rng.random() < 0.4 else _colour(rng)).tolist()


def _second(rng: np.random.Generator, first: np.ndarray) -> Float[np.ndarray, "3"]:
    return _colour(rng) if rng.random() < 0.35 else first * rng.uniform(0.35, 0.9)


def _noise(rng: np.random.Generator, slope: float | None = None, streaks: int = 0) -> Field:
    """Of unit spread. A higher `slope` favours coarse scales; `streaks` stretches it in octaves."""
    gain = 2.0 ** (rng.uniform(-0.3, 0.9) if slope is None else slope)
    field: np.ndarray = rng.random((4, 4), np.float32) - np.float32(0.5)
    while len(field) < SIDE:
        wrapped = cv2.copyMakeBorder(field, 1, 1, 1, 1, cv2.BORDER_WRAP)
        field = cv2.resize(wrapped, None, fx=2, fy=2)[2:-2, 2:-2] * np.float32(gain)
        field += rng.random(field.shape, np.float32) - np.float32(0.5)
    if streaks:
        rows = SIDE >> streaks
        wrapped = cv2.copyMakeBorder(field[:rows], 1, 1, 0, 0, cv2.BORDER_WRAP)
        field = cv2.resize(wrapped, None, fx=1, fy=2**streaks)[2**streaks : -(2**streaks)]
    mean, spread = cv2.meanStdDev(field)
    return (field - float(mean[0, 0])) / float(spread[0, 0])


def _flat(colour: np.ndarray) -> Paint:
    return np.tile(colour.astype(np.float32), (SIDE, SIDE)).reshape(SIDE, SIDE, 3)


def _spread(field: Field) -> Paint:
    return cv2.cvtColor(field.astype(np.float32), cv2.COLOR_GRAY2RGB)


def _mix(first: np.ndarray, second: np.ndarray, share: Field) -> Paint:
    ramp = np.stack([second - first, first], axis=1)
    return cv2.transform(np.clip(share, 0, 1, dtype=np.float32), ramp)


def _either_way(rng: np.random.Generator, paint: Paint) -> Paint:
    return cv2.transpose(paint) if rng.random() < 0.5 else paint


def _clouds(rng: np.random.Generator) -> Paint:
    base = _colour(rng)
    return _mix(base, _second(rng, base), 0.5 + log_uniform(rng, 0.15, 2) * _noise(rng))


def _grain(rng: np.random.Generator) -> Paint:
    base, streaks = _colour(rng), _noise(rng, streaks=int(rng.integers(2, 6)))
    return _either_way(rng, _mix(base, _second(rng, base), 0.5 + rng.uniform(0.1, 0.4) * streaks))


def _veins(rng: np.random.Generator) -> Paint:
    base, bands = _colour(rng), np.sin(_noise(rng, slope=1.0) * rng.uniform(1, 4))
    return _mix(_second(rng, base), base, np.abs(bands) * rng.uniform(1, 4))


def _blocks(rng: np.random.Generator) -> Paint:
    """Bricks, tiles and planks."""
    rows = 2 ** int(rng.integers(1, 5))
    columns = max(1, rows >> int(rng.integers(0, 4)))
    tall, wide = SIDE // rows, SIDE // columns
    row = _TEXELS[:, None] // tall
    x = (_TEXELS + row % 2 * (wide // 2) * int(rng.random() < 0.6)) % SIDE
    shade = 1 + log_uniform(rng, 0.01, 0.25) * rng.standard_normal((rows, columns))[row, x // wide]
    joint = int(rng.integers(1, max(2, tall // 6) + 1))
    across, down = x % wide, _TEXELS[:, None] % tall
    if rng.random() < 0.5:
        shade *= 1 + 0.3 * ((across == joint) | (down == joint)) - 0.3 * (down == tall - 1)
    base = _colour(rng)
    return _mix(base, _second(rng, base), (across < joint) | (down < joint)) * _spread(shade)


def _stripes(rng: np.random.Generator) -> Paint:
    across, down = (int(rng.integers(1, 17)) * _TEXELS / SIDE for _ in range(2))
    kind = rng.integers(4)
    phase = across + (across[:, None] if kind == 0 else 0 * down[:, None])
    wave = np.sin(2 * np.pi * phase.astype(np.float32)) + rng.uniform(-0.7, 0.7)
    if kind == 1:
        wave = wave * np.sin(2 * np.pi * down)[:, None]
    base = _colour(rng)
    return _either_way(rng, _mix(base, _second(rng, base), 0.5 + log_uniform(rng, 0.5, 8) * wave))


def _stones(rng: np.random.Generator) -> Paint:
    margin, count = SIDE // 4, int(log_uniform(rng, 12, 200))
    seeds = np.zeros((SIDE, SIDE), np.int32)
    seeds[tuple(rng.integers(SIDE, size=(2, count)))] = np.arange(1, count + 1)
    seeds = np.pad(seeds, margin, "wrap")
    distance, nearest = cv2.distanceTransformWithLabels(
        (seeds == 0).astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    inner = np.s_[margin:-margin, margin:-margin]
    stone = seeds[seeds > 0][nearest[inner] - 1]
    shade = rng.uniform(0.7, 1.2, count + 1)[stone] - distance[inner] * count**0.5 / 250
    joints = (stone != np.roll(stone, 1, 0)) | (stone != np.roll(stone, 1, 1))
    base = _colour(rng)
    return _mix(base, base * 0.4, joints) * _spread(shade)


def _panels(rng: np.random.Generator) -> Paint:
    """Bevelled plates with vents, lamps and rivets, or doors and drawers."""
    base = _colour(rng)
    paint = _flat(base)
    for _ in range(rng.integers(2, 14)):
        x, y, wide, tall = (8 * rng.integers((0, 0, 1, 1), (13, 13, 10, 14))).tolist()
        right, bottom = min(x + wide, SIDE) - 2, min(y + tall, SIDE) - 2
        fill = np.array(_ink(rng)) if rng.random() < 0.2 else base * rng.uniform(0.6, 1.25)
        for shift, gain in ((-1, 1.4), (1, 0.4), (0, 1)):
            corners = (x + shift, y + shift), (right + shift, bottom + shift)
            cv2.rectangle(paint, *corners, (fill * gain).tolist(), -1)
        if rng.random() < 0.4:
            paint[
                y + 3 : bottom - 2 : rng.integers(2, 7), x + 3 : right - 2 : pick(rng, _GAPS)
            ] *= 0.4
    return paint


def _collage(rng: np.random.Generator) -> Paint:
    """Shapes of every size on top of each other, which is how photographs are distributed."""
    paint = _flat(_colour(rng))
    inks = [_ink(rng) for _ in range(rng.integers(2, 9))]
    count = int(log_uniform(rng, 6, 90))
    sizes = np.sort(2 * 25 ** rng.random(count))[::-1]
    places = rng.integers((0, 0, 0, 0), (SIDE, SIDE, len(inks), 3), (count, 4)).tolist()
    halves = (sizes[:, None] * rng.uniform(0.3, 1, (count, 2))).astype(int).tolist()
    for (x, y, ink, kind), (wide, tall) in zip(places, halves, strict=True):
        if kind == 0:
            cv2.rectangle(paint, (x - wide, y - tall), (x + wide, y + tall), inks[ink], -1)
        elif kind == 1:
            cv2.ellipse(paint, (x, y), (wide, tall), x * y, 0, 360, inks[ink], -1)
        else:
            cv2.line(paint, (x - wide, y + tall), (x + tall, y - wide), inks[ink], 1 + wide // 6)
    return paint


def _print(rng: np.random.Generator) -> Paint:
    """Lines of marks, like text, keys or the spines of books."""
    pitch = 2 ** int(rng.integers(2, 6))
    shades = rng.random((SIDE // pitch, SIDE >> rng.integers(1, 4)), np.float32)
    marks = cv2.resize(shades, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)
    lines = _TEXELS[:, None] % pitch < 0.7 * pitch
    return _mix(_colour(rng), np.array(_ink(rng)), (2 * marks - 0.5) * lines)


def _wallpaper(rng: np.random.Generator) -> Paint:
    repeats = 2 ** int(rng.integers(1, 4))
    drawn = pick(rng, {_collage: 1, _panels: 1})(rng)
    motif = cv2.resize(drawn, (SIDE // repeats,) * 2, interpolation=cv2.INTER_AREA)
    return np.tile(motif, (repeats, repeats, 1))


def _banded(rng: np.random.Generator, paint: Paint, other: Paint) -> Paint:
    start = rng.integers(SIDE - 16)
    band = slice(start, start + rng.integers(6, 48))
    paint[band] = other[band]
    return paint


def _pixelate(rng: np.random.Generator, paint: Paint) -> Paint:
    side, levels = pick(rng, {128: 5, 64: 4, 32: 1, 16: 0.3}), int(rng.integers(12, 48))
    small = np.rint(cv2.resize(paint, (side, side), interpolation=cv2.INTER_AREA) * levels) / levels
    return cv2.resize(small, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST)


def _finish(paint: Paint) -> Texture:
    return cv2.cvtColor(cv2.convertScaleAbs(paint, alpha=255), cv2.COLOR_RGB2RGBA)


_GAPS = {1: 2, 4: 1}
_PATTERNS: dict[Pattern, float] = {
    _clouds: 3,
    _grain: 2.5,
    _veins: 1,
    _blocks: 4,
    _stripes: 1.5,
    _stones: 1.2,
    _panels: 3,
    _collage: 1,
    _print: 0.5,
    _wallpaper: 1,
}
