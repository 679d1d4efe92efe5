"""The names and sizes of the simulated sets."""

from dataclasses import dataclass

QUERIES = 10
TEST_SCENES = 100


@dataclass(frozen=True)
class SetSpec:
    context: int
    """Views that a test scene writes before its queries."""
    context_range: tuple[int, int] = (4, 16)
    """The same in training, at least and at most."""
    size: int | None = 11
    """Side of the maze; None for the single room."""
    area: int | None = None
    """Side of the square that cameras keep to; None for everywhere."""
    walk: bool = False
    trained_on: tuple[str, ...] = ()
    """Sets that training scenes are drawn from in this one's place."""


SETS = {
    "rfc": SetSpec(context=3, context_range=(1, 7), size=None),
    "maze-local": SetSpec(context=5, context_range=(2, 10), area=6),
    "maze-base": SetSpec(context=10),
    "maze-large": SetSpec(context=20, size=17, trained_on=("maze-base",)),
    "maze-walk": SetSpec(context=20, size=17, walk=True),
    "maze-mixed": SetSpec(
        context=10, trained_on=("maze-local",) * 5 + ("maze-base",) * 2 + ("maze-walk",)
    ),
    "rfc-walk": SetSpec(context=10, size=None, walk=True),
    "rfc-mixed": SetSpec(
        context=3, context_range=(1, 7), size=None, trained_on=("rfc",) * 7 + ("rfc-walk",)
    ),
}

ROOMS = "rooms"
"""Walks through furnished buildings, with intrinsics and depth. They have no maze to specify."""
NAMES = (*SETS, ROOMS)
