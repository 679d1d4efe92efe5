"""The ball-collecting task, for a batch of worlds."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float, Int

from scenemem.sim import body, layouts, renderer
from scenemem.sim.scenes import Scenes, concatenate, random_ball_maze

REACH = 0.5
"""A ball is taken from this distance."""
MAX_BALLS = 1000


class CollectWorlds:
    """`scenes` and `poses` are the true state, for scoring and pictures."""

    def __init__(self, count: int, size: int, balls: int) -> None:
        layouts.check_maze_size(size)
        if count < 1 or not 1 <= balls <= MAX_BALLS:
            raise ValueError(f"the task needs at least one world, and 1 to {MAX_BALLS} balls")
        self._size, self._balls = size, balls
        self.poses = np.zeros((count, 3))
        self.scenes = concatenate([self._draw(np.random.default_rng(0))[0]] * count)

    def reset(self, worlds: Sequence[int], rngs: Sequence[np.random.Generator]) -> None:
        for world, rng in zip(worlds, rngs, strict=True):
            scene, start = self._draw(rng)
            for batch, part in zip(self.scenes, scene, strict=True):
                batch[world] = part[0]
            self.poses[world] = *start, rng.uniform(-np.pi, np.pi)

    def step(
        self, actions: Int[np.ndarray, " world"]
    ) -> tuple[Float[np.ndarray, " world"], Bool[np.ndarray, " world"]]:
        """The balls just taken, and whether none is left."""
        if (
            actions.shape != (len(self.poses),)
            or actions.dtype.kind not in "iu"
            or not np.all((actions >= 0) & (actions < len(body.Action)))
        ):
            raise ValueError(f"expected one action from 0 to 4 for each world, got {actions}")
        body.move(self.scenes.layouts, self.poses, actions.astype(np.int64))
        radii = self.scenes.objects["radius"]
        offsets = self.scenes.objects["position"] - self.poses[:, None, :2]
        taken = (radii > 0) & (np.square(offsets).sum(-1) <= REACH**2)
        radii[taken] = 0
        return taken.sum(1, dtype=np.float64), np.count_nonzero(radii, axis=1) == 0

    def observe(self) -> dict[str, np.ndarray]:
        images = renderer.render(self.scenes, self.poses, np.arange(len(self.poses)))
        return {"image": images, "pose": self.poses.astype(np.float32)}

    def _draw(self, rng: np.random.Generator) -> tuple[Scenes, Float[np.ndarray, "2"]]:
        return random_ball_maze(rng, self._size, self._balls)
