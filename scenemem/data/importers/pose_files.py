"""Scenes with a small file of a pose for each image."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from scenemem.data.importers import tables
from scenemem.data.importers.capture import Capture, left_out, listed


def read_posed(
    folder: Path, images: Sequence[Path], poses: Sequence[Path | None]
) -> tuple[Capture, list[Path]]:
    """The capture, and its images: without those that have no pose, or whose tracker was lost."""
    matrices = {}
    for image, path in zip(images, poses, strict=True):
        if path and np.isfinite(matrix := tables.read_matrix(path)).all():
            if matrix.shape != (4, 4):
                raise ValueError(f"{path.name} has 9 numbers, and a pose has 12 or 16")
            matrices[image] = matrix
    lost = [image.name for image in images if image not in matrices]
    if not matrices:
        raise ValueError(f"no image goes with any of its poses: {listed(lost)}")
    notes = left_out(folder, "for want of a pose", lost)
    return Capture(list(matrices), np.stack([*matrices.values()]), notes=notes), list(matrices)
