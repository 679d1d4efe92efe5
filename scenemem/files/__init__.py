"""What every stored file has in common: whole or absent, and marked with a format version."""

from scenemem.files.versions import VERSIONS, stamp, upgrade
from scenemem.files.writing import PARTIAL, PathLike, as_path, atomic, naming, require_file

__all__ = [
    "PARTIAL",
    "VERSIONS",
    "PathLike",
    "as_path",
    "atomic",
    "naming",
    "require_file",
    "stamp",
    "upgrade",
]
