"""Live pages, on viser: watch a memory grow, or fly through a saved one."""

from scenemem.viz.viewer.fly import FlyViewer
from scenemem.viz.viewer.watch import Viewer

__all__ = ["FlyViewer", "Viewer"]
