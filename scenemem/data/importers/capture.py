"""What a reader gives for one scene, before its images are decoded."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scenemem.data.importers.lens import Lens
from scenemem.geometry import Poses

Picture = np.ndarray | bytes | Path
"""RGB pixels, an encoded image, or an image file."""

MAX_BYTES = 8 * 2**30
"""Limit on a file that has to be unpacked whole."""


class Capture(NamedTuple):
    pictures: Sequence[Picture] | np.ndarray
    poses: Poses
    """In the file's own convention."""
    lenses: Sequence[Lens] | None = None
    notes: Sequence[str] = ()
    """For the user: what was left out or assumed."""


def listed(names: Sequence[object]) -> str:
    """The first few, for a message."""
    return ", ".join(map(str, names[:3])) + (f" and {len(names) - 3:,} more" * (len(names) > 3))
