"""A scene's kept views as queries take them, whichever model kept them."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from jaxtyping import Float

from scenemem.kept.store import KeptViews


class Album(NamedTuple):
    kept: KeptViews
    scale: float
    """The typical depth of a view."""
    up: Float[np.ndarray, "3"]
    lens_doubt: float = 0.0
    """The deviation of the focal length, as a share of it, where that is only an estimate."""


@runtime_checkable
class Keeping(Protocol):
    """A state that keeps views."""

    def album(self, scene: int) -> Album: ...
