"""What `smn-any` learns from: the inputs that its networks meet as it remembers a walk."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from scenemem.frames import Frames
from scenemem.kept.matches import Matches
from scenemem.kept.view import Plane, View, halved, resized, sensed_nearness, to_rgba, working_size
from scenemem.models.smn_any import AnySmn

type Example = dict[str, np.ndarray]
"""The fields of `Matches` or of `Evidence`, with the truth: "truth" is nearness in units of the
scale, NaN where unknown; "knowable" is 0 when no camera has moved; "target" is the image."""

_HALF = {"costs", "cues", "hints", "base", "rays"}
_SURE = 0.6


def examples(
    model: AnySmn, walk: Frames, truth: np.ndarray, asked: np.ndarray, rng: np.random.Generator
) -> Iterator[list[Example]]:
    """One list for each frame. Frames that are `asked` are not written, and are drawn once the
    walk is past them. Now and then another is drawn just before it is written."""
    state, made = model.new_state(), list[Example]()
    place, written, size = state[0], np.flatnonzero(~asked), working_size(walk.size)
    due = np.where(asked, np.arange(len(walk)) + rng.integers(8, 60, len(walk)), -1).clip(
        max=len(walk) - 1
    )

    def answers(frame: int, scale: float) -> dict[str, Any]:
        nearness = sensed_nearness(truth[frame], halved(size))
        knowable = place.settled or len(place.trail.points) > 1
        solid = nearness[nearness > 0]
        if not knowable and solid.size:  # Only the shape can be told, at any scale.
            scale = 1 / float(np.median(solid))
        return {"truth": nearness * np.float32(scale), "knowable": np.float32(knowable)}

    def measure(matches: Matches, view: View, scale: float) -> tuple[Plane, Plane]:
        made.append(_stored(matches._asdict() | answers(written[view.rank], scale)))
        return model.measure(matches, view, scale)

    def draw(frame: int) -> None:
        gathered = model.gather(model.queries(state, walk[frame : frame + 1].cameras)[0])
        target = resized(
            to_rgba(walk.images[frame], None if walk.mask is None else walk.mask[frame]), size
        )
        made.append(
            _stored(
                gathered.evidence._asdict() | answers(frame, gathered.scale) | {"target": target}
            )
        )

    for frame in range(len(walk)):
        if not asked[frame]:
            if len(place.kept) and rng.random() < 0.12:
                draw(frame)
            model.observe(state, walk[frame : frame + 1], measure)
            if rng.random() < 0.02:
                draw(frame)
        for earlier in np.flatnonzero(due == frame).tolist():
            draw(earlier)
        yield made.copy()
        made.clear()


def stretches(count: int, rng: np.random.Generator) -> np.ndarray:
    """Which frames to hold out: stretches of about one length, and never the first frame."""
    longest = int(rng.choice([2, 4, 6, 12]))
    asked, start = np.zeros(count, bool), 1 + int(rng.integers(min(count // 2, 16) or 1))
    while start < count:
        length = int(rng.integers(max(1, longest // 2), longest + 1))
        asked[start : start + length] = True
        start += length + int(rng.integers(longest + 3, 2 * longest + 9))
    return asked


def hindsight(model: AnySmn, walk: Frames) -> np.ndarray:
    """Depth for a walk that has none: what a memory of all of it is sure of."""
    state = model.new_state()
    model.observe(state, walk)
    _, depth, confidence = model.look(state, walk.cameras)
    return (depth.where(confidence > _SURE, 0)).cpu().numpy()


def as_sensed(walk: Frames, rng: np.random.Generator) -> Frames:
    """The walk with its depth as some sensor might give it: exact, or in steps, noisy, beside
    the image and full of holes."""
    assert walk.depth is not None
    typical = float(np.median(walk.depth[:, ::8, ::8]))
    step, noise, offset, holes, far = rng.random(5) * (rng.random(5) < 0.5) * (rng.random() < 0.75)
    height, width = walk.size
    zoom = 1 + 0.05 * offset * rng.normal()
    shift = offset * rng.normal(0, 0.01, 2) * width + (1 - zoom) * np.array([width, height]) / 2
    warp = np.column_stack([zoom * np.eye(2), shift])
    sensed = []
    for depth in np.nan_to_num(walk.depth, posinf=np.inf if rng.random() < 0.3 else 0):
        depth = cv2.warpAffine(depth, warp, (width, height), flags=cv2.INTER_NEAREST)
        depth *= 1 + 0.02 * noise * resized(rng.standard_normal((30, 40), np.float32), walk.size)
        if step and np.isfinite(typical):
            depth = np.round(depth / (0.08 * step * typical)) * (0.08 * step * typical)
        gaps = resized(rng.random((9, 12), np.float32), walk.size) < 0.45 * holes
        sensed.append(np.where(gaps | (far * depth.clip(max=1e30) > 1.5 * typical), 0, depth))
    return replace(walk, depth=np.stack(sensed).astype(np.float32))


def _stored(example: dict[str, Any]) -> Example:
    return {
        name: np.asarray(part, np.float16 if name in _HALF else None)
        for name, part in example.items()
    }
