"""Training batches of images and poses: views to write, and other views to render."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from jaxtyping import Int
from scipy.spatial.distance import cdist

from scenemem import geometry
from scenemem.data.sources import Source
from scenemem.frames import Frames, Trial, concatenate, side_by_side
from scenemem.memory.protocols import Mapping
from scenemem.models.base import SceneModel
from scenemem.pretrain.lesson import Sampling
from scenemem.pretrain.moves import Moves

_PILE_UP_SHARE, _PILE_UP_MAX = 0.1, 50
_CANDIDATES = 8  # Views drawn for each query that has to be near the context.
_GOLDEN = (5**0.5 - 1) / 2


class Batch(NamedTuple):
    """Views of several scenes, in the model's frame."""

    context: Frames
    target: Frames
    repeats: float = 1.0
    """How many times each view of the context counts."""
    near: Frames | None = None
    """For each target, an easier one of the same scene: close to a view of the context."""

    def of_scenes(self, start: int, stop: int) -> "Batch":
        context, target = Trial(self.context, self.target).of_scenes(start, stop)
        near = self.near and Trial(self.context, self.near).of_scenes(start, stop).target
        return Batch(context, target, self.repeats, near)

    def eased(self, progress: float, until: float) -> "Batch":
        """With near targets: all of them at first, and none once `progress` reaches `until`."""
        if self.near is None or progress >= until:
            return self
        index = np.arange(len(self.target))
        easy = index * _GOLDEN % 1 >= (progress / until) ** 2
        return self._replace(
            target=concatenate([self.target, self.near])[index + easy * len(index)]
        )


@dataclass(frozen=True)
class Batches:
    """Each scene fills two memories with different views, and asks each for views it lacks."""

    source: Source
    sampling: Sampling
    upright: geometry.Poses
    mirror_about: float
    """x of the plane that half the scenes are reflected in."""
    moves: Moves
    piles_up: bool
    """Now and then write views many times over, as a slow walk does."""
    finds_near: bool

    @classmethod
    def suiting(cls, model: SceneModel, source: Source, sampling: Sampling) -> "Batches":
        return cls(
            source,
            sampling,
            model.upright,
            mirror_about=model.centre[0].item(),
            moves=Moves.suiting(model),
            piles_up=isinstance(model, Mapping),
            finds_near=model.config.teaching.near_queries > 0,
        )

    def __call__(self, rng: np.random.Generator) -> Batch:
        splits = [each for _ in range(self.sampling.scenes) for each in self._two_splits(rng)]
        piled = self.piles_up and rng.random() < _PILE_UP_SHARE
        queries, near = self.sampling.queries, None
        if self.finds_near:
            near = side_by_side([Trial(a, b[_nearest(a, b)[:queries]]) for a, b in splits]).target
        context, target = side_by_side([Trial(a, b[:queries]) for a, b in splits])
        return Batch(context, target, _PILE_UP_MAX ** rng.random() if piled else 1.0, near)

    def _two_splits(self, rng: np.random.Generator) -> Iterator[Trial]:
        """Some of a scene's views, and all the others."""
        _, (low, high), queries = self.sampling
        count = max(low + high, high + queries * (_CANDIDATES if self.finds_near else 1))
        views = self.source.draw(rng, count).bare().moved(self.upright)
        if rng.random() < 0.5:
            views = views.mirrored(self.mirror_about)
        views = views.moved(self.moves.draw(rng))
        # The two sizes add up to a constant, and so does the cost of a step.
        total = min(low + high, len(views))
        first = max(1, int(rng.integers(low, high + 1)) * total // (low + high))
        for start, size in ((0, first), (first, total - first)):
            order = np.roll(np.arange(len(views)), -start)
            yield Trial(views[order[:size]], views[order[size:]])


def _nearest(context: Frames, others: Frames) -> Int[np.ndarray, " view"]:
    """`others` by distance from the context. A turn of a radian counts as half their spread."""
    radian = np.linalg.norm(others.poses[:, :3, 3].std(0)) / 2 or 1.0
    known, asked = (
        np.hstack([each.poses[:, :3, 3], radian * each.poses[:, :3, 2]])
        for each in (context, others)
    )
    return cdist(asked, known).min(1).argsort()
