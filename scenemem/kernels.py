"""numba kernels that are compiled once, wherever there is a place to keep them."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """`numba.njit` that releases the GIL and caches its code. Use it bare, or with options."""
    if function is None:
        return lambda function: kernel(function, **options)
    options = {"nogil": True} | options
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        return numba.njit(function, **options)
