"""The few textures that one world is made of, and materials drawn from them."""

from collections.abc import Callable

import numpy as np

from scenemem.sim.rooms import textures
from scenemem.sim.rooms.chance import log_uniform
from scenemem.sim.rooms.scenery import Material, Scenery


class Palette:
    """Each method adds a material to the scenery, and returns its number."""

    def __init__(self, rng: np.random.Generator, scenery: Scenery, pixelated: bool) -> None:
        self.rng, self.scenery, self.pixelated = rng, scenery, pixelated
        self._made: dict[tuple[str, int], int] = {}
        self._bare = 0.04 if pixelated else rng.uniform(0.05, 0.4)
        self._muted = 0.15 if pixelated else rng.random()

    def building(self, angle: float = 0.0) -> int:
        """For a wall, floor or ceiling."""
        tile = log_uniform(self.rng, *((1.8, 5) if self.pixelated else (0.5, 3.5)))
        return self._surface(tile, angle)

    def thing(self, angle: float = 0.0) -> int:
        return self._surface(
            log_uniform(self.rng, *((1, 4) if self.pixelated else (0.25, 2))), angle
        )

    def picture(self, glow: float = 0.0) -> int:
        texture = self._texture("picture", 5, textures.picture)
        return self.scenery.material(Material(texture, gloss=self._gloss(), glow=glow))

    def lamp(self) -> int:
        texture = self._texture("picture", 5, textures.picture)
        return self.scenery.material(Material(texture, gain=self.rng.uniform(1.5, 8), glow=1.0))

    def cut_out(self) -> int:
        texture = self._texture("cut-out", 3, textures.cut_out)
        return self.scenery.material(Material(texture, gain=self.rng.uniform(0.7, 1.4), holes=True))

    def grille(self) -> int:
        texture = self._texture("grille", 1, textures.grille)
        return self.scenery.material(Material(texture, self.rng.uniform(0.6, 2), holes=True))

    def _surface(self, tile: float, angle: float) -> int:
        contrast = log_uniform(self.rng, 0.15, 0.7) if self.rng.random() < self._muted else 1.0
        texture = self._texture(
            "surface", 18, lambda rng: textures.surface(rng, self.pixelated, self._bare, contrast)
        )
        gain = self.rng.uniform(0.75, 1.2)
        return self.scenery.material(Material(texture, tile, gain, self._gloss(), angle=angle))

    def _gloss(self) -> float:
        return 0.0 if self.pixelated or self.rng.random() < 0.65 else self.rng.uniform(0.05, 0.7)

    def _texture(
        self, family: str, members: int, make: Callable[[np.random.Generator], textures.Texture]
    ) -> int:
        key = family, int(self.rng.random() * members)
        if key not in self._made:
            self._made[key] = self.scenery.texture(make(self.rng))
        return self._made[key]
