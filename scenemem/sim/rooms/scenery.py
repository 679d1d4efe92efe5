"""What a world is drawn from: flat four-cornered faces, their materials and their lights."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, Int, UInt32

from scenemem.kernels import kernel
from scenemem.sim.rooms.textures import SIDE, Texture

LEVELS = SIDE.bit_length()
"""Of each texture's pyramid."""


class Material(NamedTuple):
    texture: int
    tile: float = 0.0
    """Metres between repeats. With 0 the texture fills the face once."""
    gain: float = 1.0
    gloss: float = 0.0
    glow: float = 0.0
    """The share of its colour that owes nothing to the light."""
    angle: float = 0.0
    """Of the texture on a level face."""
    holes: bool = False


class Light(NamedTuple):
    x: float
    y: float
    z: float
    power: float
    reach: float
    ambient: float
    warmth: float = 0.0
    shadows: int = -1
    """A texture that lies flat with the light above its middle; -1 for none."""
    per_metre: float = 0.0
    """Texels of that texture."""
    floor: float = 0.0


class Solid(NamedTuple):
    """A box, or with more sides a cylinder or cone, placed by the middle of its base."""

    x: float
    y: float
    z: float
    half_width: float
    half_depth: float
    height: float
    yaw: float
    material: int
    sides: int = 4
    taper: float = 1.0
    """The size of its top over that of its base."""
    lean: float = 0.0


class Mesh(NamedTuple):
    corners: Float[np.ndarray, "face 4 3"]
    """Each face is flat and convex; a triangle repeats its last corner."""
    material: Int[np.ndarray, " face"]
    light: Int[np.ndarray, " face"]
    kind: Int[np.ndarray, " face"]
    materials: np.ndarray
    """Records with the fields of `Material`."""
    lights: np.ndarray
    texels: UInt32[np.ndarray, "texture texel"]
    """Packed RGBA, finest level first."""


SHEET, SKIN, SPRITE = range(3)
"""Kinds of face: seen from both sides, from outside its solid, or turned to the camera."""


class Scenery:
    """Collects a mesh. What is added is lit by the light that was added last."""

    def __init__(self) -> None:
        self.textures: list[Texture] = []
        self.materials: list[Material] = []
        self.lights: list[Light] = []
        self._corners: list[object] = []
        self._labels: list[tuple[int, int, int]] = []
        self._solids: list[tuple[float, ...]] = []

    def texture(self, texture: Texture) -> int:
        self.textures.append(texture)
        return len(self.textures) - 1

    def material(self, material: Material) -> int:
        self.materials.append(material)
        return len(self.materials) - 1

    def face(self, corners: object, material: int, kind: int = SHEET) -> None:
        self._corners.append(corners)
        self._labels.append((material, len(self.lights) - 1, kind))

    def upright(
        self, a: complex, b: complex, bottom: float, top: float, material: int, kind: int = SHEET
    ) -> None:
        """A vertical face between two points of the ground."""
        if abs(a - b) > 1e-6 and abs(top - bottom) > 1e-6:
            self.face([at(a, top), at(b, top), at(b, bottom), at(a, bottom)], material, kind)

    def level(self, outline: list[complex], z: float, material: int) -> None:
        """A horizontal convex polygon."""
        for start in range(1, len(outline) - 1, 2):
            fan = 0, start, start + 1, min(start + 2, len(outline) - 1)
            self.face([at(outline[index], z) for index in fan], material)

    def solid(self, solid: Solid) -> None:
        self._solids.append((*solid, len(self.lights) - 1))

    def mesh(self) -> Mesh:
        solids = np.array(self._solids, np.float64).reshape(-1, len(Solid._fields) + 1)
        skins, owner = _skins(solids)
        labels = np.full((len(skins), 3), SKIN)
        labels[:, :2] = solids[owner][:, [Solid._fields.index("material"), -1]]
        material, light, kind = np.concatenate([np.array(self._labels), labels]).T.copy()
        return Mesh(
            np.concatenate([np.array(self._corners, np.float64), skins]),
            material,
            light,
            kind,
            np.array(self.materials, list(Material.__annotations__.items())),
            np.array(self.lights, list(Light.__annotations__.items())),
            np.stack([_pyramid(texture) for texture in self.textures]),
        )


def at(point: complex, z: float) -> tuple[float, float, float]:
    return point.real, point.imag, z


def _pyramid(texture: Texture) -> UInt32[np.ndarray, " texel"]:
    levels = [texture]
    while len(levels) < LEVELS:
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return np.concatenate([level.ravel() for level in levels]).view("<u4")


@kernel
def _skins(solids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The faces of solids, anticlockwise from outside, and the solid that each belongs to."""
    limit = 2 * int(solids[:, 8].sum())
    faces, owner, count = np.empty((limit, 4, 3)), np.empty(limit, np.int64), 0
    for index in range(len(solids)):
        x, y, z, half_width, half_depth, height, yaw, _, _, taper, lean, _ = solids[index]
        sides = int(solids[index, 8])
        rings = np.empty((2, sides, 3))
        for top in range(2):
            grow = (taper if top else 1.0) * (math.sqrt(2) if sides == 4 else 1.0)
            for side in range(sides):
                angle = 2 * math.pi * (side + 0.5) / sides
                u, v = grow * half_width * math.cos(angle), grow * half_depth * math.sin(angle)
                w = top * height
                v, w = (
                    v * math.cos(lean) - w * math.sin(lean),
                    v * math.sin(lean) + w * math.cos(lean),
                )
                rings[top, side, 0] = x + u * math.cos(yaw) - v * math.sin(yaw)
                rings[top, side, 1] = y + u * math.sin(yaw) + v * math.cos(yaw)
                rings[top, side, 2] = z + w
        first = count
        for side in range(sides):
            after = (side + 1) % sides
            faces[count, 0], faces[count, 1] = rings[1, after], rings[1, side]
            faces[count, 2], faces[count, 3] = rings[0, side], rings[0, after]
            count += 1
        for start in range(1, sides - 1, 2):
            for corner, side in enumerate((0, start, start + 1, min(start + 2, sides - 1))):
                faces[count, corner] = rings[1, side]
                faces[count + 1, corner] = rings[0, sides - 1 - side]
            count += 2
        owner[first:count] = index
    return faces[:count], owner[:count]
