"""Where an agent reads the memory: rings about itself, closer together near by."""

import numpy as np
from jaxtyping import Float

from scenemem import geometry
from scenemem.memory.lattice import Lattice

RINGS, BEARINGS = 10, 24


def probe_points(
    lattice: Lattice, poses: geometry.Poses
) -> Float[np.ndarray, "view ring bearing 3"]:
    """Bearings run anticlockwise from behind, so that reversing them mirrors left and right."""
    ground = geometry.matrix_to_ground(poses)[:, None, None]
    radii = np.geomspace(1.5 * lattice.spacing, lattice.reach, RINGS)[:, None]
    bearings = ground[..., 2] + (2 * (np.arange(BEARINGS) + 0.5) / BEARINGS - 1) * np.pi
    points = np.full((len(poses), RINGS, BEARINGS, 3), lattice.floor + lattice.rise)
    points[..., 0] = ground[..., 0] + radii * np.cos(bearings)
    points[..., 1] = ground[..., 1] + radii * np.sin(bearings)
    return points
