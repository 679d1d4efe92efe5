"""`Views` is the name under which the manual of 0.1 shows `Frames`."""

from scenemem.frames import Frames as Views
from scenemem.frames import as_poses

__all__ = ["Views", "as_poses"]
