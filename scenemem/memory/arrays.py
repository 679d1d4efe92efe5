"""Users pass NumPy arrays or tensors, and get the same kind back."""

from typing import Any, TypeVar

import numpy as np
from jaxtyping import Float
from torch import Tensor

from scenemem.geometry import MAX_DISTANCE

Array = TypeVar("Array", bound=np.ndarray | Tensor)


def host(array: Any) -> np.ndarray:
    return array.numpy(force=True) if isinstance(array, Tensor) else np.asarray(array)


def like(given: Any, result: Float[Tensor, "..."]) -> Any:
    return result if isinstance(given, Tensor) else result.cpu().numpy()


def as_points(points: np.ndarray) -> Float[np.ndarray, "*batch xy_or_xyz"]:
    if points.dtype.kind not in "fiu" or points.shape[-1:] not in ((2,), (3,)):
        raise ValueError(f"expected points (..., 2) or (..., 3), got {points.dtype} {points.shape}")
    if not np.all(np.abs(points) <= MAX_DISTANCE):
        raise ValueError(f"a point is NaN, or more than {MAX_DISTANCE:,.0f} units from the origin")
    return points.astype(np.float64)
