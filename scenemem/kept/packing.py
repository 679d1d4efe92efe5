"""Kept views as flat tensors, for a memory's file."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from scenemem import geometry
from scenemem.kept.view import View

_PICTURES, _PLANES = ("image", "original"), ("nearness", "confidence", "sensed")


def pack_views(scenes: Sequence[Sequence[View]]) -> dict[str, Tensor]:
    """Views may differ in size, so all pixels lie end to end, with their shapes beside them."""
    views = [view for scene in scenes for view in scene]
    if not views:
        return {}
    parts = [[getattr(view, name) for name in _PICTURES + _PLANES] for view in views]
    packed = {
        "counts": np.array([len(scene) for scene in scenes]),
        "poses": np.stack([view.pose for view in views]),
        "lenses": np.stack([view.lens for view in views]),
        "ranks": np.array([view.rank for view in views], np.int64),
        "times": np.array([view.time for view in views], np.int64),
        "standing": np.array([(view.calibrated, view.strength, view.due) for view in views], float),
        "shapes": np.array(
            [[(0, 0) if p is None else p.shape[:2] for p in each] for each in parts]
        ),
        "pictures": np.concatenate(
            [p.ravel() for each in parts for p in each[:2] if p is not None]
        ),
        "planes": np.concatenate([p.ravel() for each in parts for p in each[2:] if p is not None]),
    }
    if maps := [view.features.ravel() for view in views if view.features is not None]:
        shapes = [(0, 0, 0) if view.features is None else view.features.shape for view in views]
        packed |= {"features": np.concatenate(maps), "feature_shapes": np.array(shapes)}
    return {f"views.{name}": torch.from_numpy(array) for name, array in packed.items()}


def unpack_views(tensors: dict[str, Tensor], scenes: int) -> Iterator[tuple[int, View]]:
    """Each view with its scene. The kernels trust shapes, so these are checked here."""
    if "views.counts" not in tensors:
        return
    held = {name[6:]: each.numpy() for name, each in tensors.items() if name.startswith("views.")}
    shapes, counts = held["shapes"], held["counts"]
    sizes = shapes.prod(2, dtype=np.int64) * (4, 4, 1, 1, 1)
    fits = (
        counts.shape == (scenes,)
        and np.abs(counts).sum() == len(shapes)
        and 0 <= shapes.min() <= shapes.max() < 2**15
        and shapes[:, [0, 2]].min() >= 4
        and (held["lenses"] > 0).all()
        and np.isfinite(held["lenses"]).all()
        and not (shapes[:, 0] % 4).any()
        and (shapes[:, 2] == shapes[:, 3]).all()
        and (sizes[:, :2].sum(), sizes[:, 2:].sum()) == (len(held["pictures"]), len(held["planes"]))
        and (held["pictures"].dtype, held["planes"].dtype) == (np.uint8, np.float32)
    )
    if not fits:
        raise ValueError("its kept views do not add up")
    geometry.check_rigid(held["poses"])
    pictures = iter(np.split(held["pictures"], sizes[:, :2].cumsum()))
    planes = iter(np.split(held["planes"], sizes[:, 2:].cumsum()))
    features = _features(held)
    for index, scene in enumerate(np.repeat(np.arange(scenes), counts).tolist()):
        parts: dict[str, Any] = {}
        for name, shape in zip(_PICTURES + _PLANES, shapes[index], strict=True):
            flat, depth = (next(pictures), (4,)) if name in _PICTURES else (next(planes), ())
            parts[name] = flat.reshape(*shape, *depth).copy() if flat.size else None
        measured = np.stack([parts["nearness"], parts["confidence"]])
        if not (0 <= measured.min() <= measured.max() < np.inf):
            raise ValueError("a kept view's depth is negative or no number")
        calibrated, strength, due = held["standing"][index].tolist()
        parts |= {"pose": held["poses"][index].copy(), "lens": held["lenses"][index].copy()}
        parts |= {"calibrated": bool(calibrated), "strength": strength, "due": due}
        parts |= {"time": int(held["times"][index]), "features": features[index]}
        yield scene, View(rank=int(held["ranks"][index]), **parts)


def _features(held: dict[str, np.ndarray]) -> list[np.ndarray | None]:
    if "features" not in held:
        return [None] * len(held["shapes"])
    shapes, flat = held["feature_shapes"], held["features"]
    sizes = shapes.prod(1, dtype=np.int64)
    if shapes.shape != (len(held["shapes"]), 3) or shapes.min() < 0 or sizes.sum() != len(flat):
        raise ValueError("its features do not add up")
    maps = zip(np.split(flat, sizes.cumsum()), shapes, strict=False)
    return [each.reshape(shape).copy() if each.size else None for each, shape in maps]
