"""Furnished buildings of every kind, and walks through them with exact depth."""

from scenemem.sim.rooms.walks import STYLES, walk

__all__ = ["STYLES", "walk"]
