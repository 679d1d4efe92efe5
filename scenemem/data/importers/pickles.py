"""`.pt` files that hold NumPy arrays, read without running anything that they name.

torch's restricted loader gets inert stand-ins for NumPy's types: the real ones would let a file
choose an array's raw memory, object pointers included.
"""

import gzip
import io
import pickle
import re
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from scenemem.data.importers.capture import MAX_BYTES

_SMALL = 2**26


class _Scene(NamedTuple):
    frames: Any
    cameras: Any


class _Recorded:
    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments
        self.state: Any = ()

    def __setstate__(self, state: Any) -> None:
        self.state = state


_NUMPY = ("core.multiarray._reconstruct", "_core.multiarray._reconstruct", "ndarray", "dtype")
_STAND_INS: Any = [(_Scene, "__main__.Scene"), *((_Recorded, f"numpy.{name}") for name in _NUMPY)]


def load_pairs(path: Path) -> list[tuple[Any, Any]]:
    """The frames and cameras of each scene, as arrays or lists."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            # A large file is measured before it is held; a small one is unpacked only once.
            data = io.BytesIO(file.read(_SMALL))
            if file.read(1):
                if file.seek(MAX_BYTES) == MAX_BYTES and file.read(1):
                    raise ValueError(f"more than {MAX_BYTES >> 30} GiB unpacked")
                file.seek(0)
                data = io.BytesIO(file.read())
        with torch.serialization.safe_globals(_STAND_INS):
            content = torch.load(data, map_location="cpu", weights_only=True)
        pairs = content if isinstance(content, list) else [content]
        return [(_plain(frames), _plain(cameras)) for frames, cameras in pairs]
    except pickle.UnpicklingError as error:
        named = re.search(r"GLOBAL (\S+)", str(error))
        cause = f"it asks to run {named[1]}, which is refused" if named else "it is damaged"
        raise ValueError(f"not a GQN conversion that can be read safely: {cause}") from error
    except (EOFError, OSError, RuntimeError, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"cut, damaged or not a GQN conversion ({error})") from error
    except zlib.error as error:
        raise ValueError(f"damaged ({error})") from error


def _plain(item: Any) -> Any:
    if isinstance(item, torch.Tensor):
        return item.numpy(force=True)
    if not isinstance(item, _Recorded):
        return [_plain(part) for part in item] if isinstance(item, list | tuple) else item
    _, shape, kind, fortran, content = item.state
    if isinstance(content, list):
        return [_plain(part) for part in content]
    dtype = np.dtype(kind.arguments[0]).newbyteorder(kind.state[1])
    return np.frombuffer(content, dtype).reshape(shape, order="F" if fortran else "C")
