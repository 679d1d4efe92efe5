"""What a format's reader gives for one scene, before its images are decoded."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from scenemem.data.conventions import Axes
from scenemem.data.importers.options import ImportOptions
from scenemem.data.importers.pictures import DepthMap, Picture
from scenemem.data.lens import Lens
from scenemem.geometry import Poses

MAX_BYTES = 8 * 2**30
"""Limit on a file that has to be unpacked whole."""


class Doubt(NamedTuple):
    """What a file leaves open about its poses, for the pictures to decide."""

    headings: bool = False
    """They are places with a yaw. Otherwise they are full turns, with any axes."""
    quaternion: bool = False
    """The order of a quaternion's numbers is open."""
    in_degrees: Poses | None = None
    """The poses if angles with no stated unit are degrees."""
    assume: bool = False
    """Where the pictures cannot tell, the usual reading is safe enough."""
    refusal: str = ""
    """What to say where they cannot, and it is not."""


class Capture(NamedTuple):
    pictures: Sequence[Picture] | np.ndarray
    poses: Poses
    """In the file's own convention."""
    lenses: Sequence[Lens] | None = None
    depth: Sequence[DepthMap | None] | None = None
    masks: Sequence[Picture | None] | None = None
    """Not zero where a picture shows the scene."""
    notes: Sequence[str] = ()
    """For the user: what was left out or assumed."""
    doubt: Doubt | None = None

    def through(self, lens: Lens | None) -> "Capture":
        """With this one lens for all its pictures."""
        return self._replace(lenses=[lens] * len(self.poses) if lens else None)


class Format(NamedTuple):
    name: str
    find: Callable[[Path], list[Path]]
    """What a folder itself holds for `read`."""
    read: Callable[[Path, ImportOptions], Iterator[Capture]]
    suffixes: tuple[str, ...] = ()
    """Of files that it takes when they are named, whatever `find` says."""
    options: tuple[str, ...] = ()
    """Those of `options.PARTICULAR` that it uses."""
    axes: Axes = "opencv"
    packed: bool = False
    """Its files are sets for training, with many scenes' pixels inside."""
    single_file: bool = False
    """Its scenes use no other file, so their folder may hold scenes of other formats too."""
    by_name: Callable[[Path], list[Path]] | None = None
    """A folder's files that can be read alone, if they are not what `find` gives."""
    owns: tuple[str, ...] = ()
    """Subfolders that hold parts or drafts of its scene, and no other scenes."""


def listed(names: Sequence[object]) -> str:
    """The first few, for a message."""
    return ", ".join(map(str, names[:3])) + (f" and {len(names) - 3:,} more" * (len(names) > 3))


def left_out(path: Path, why: str, names: Sequence[object]) -> list[str]:
    """A note, if there are any names."""
    return [f"{path}: left out, {why}: {listed(names)}"] if names else []


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Start an error's message with its source."""
    try:
        yield
    except (ValueError, MemoryError) as error:
        named = str(error).startswith(str(source))
        raise ValueError(str(error) if named else f"{source}: {error}") from error
