"""`.pt` files that hold arrays or tensors, read without running anything that they name.

torch's restricted loader refuses the format of before PyTorch 1.6, which GQN's conversions have.
Here every name gets an inert stand-in. NumPy's real types would let a file choose an array's raw
memory, object pointers included.
"""

import gzip
import io
import pickle
import struct
import zipfile
import zlib
from pathlib import Path
from typing import Any, Self

import numpy as np

from scenemem.data.importers.capture import MAX_BYTES

_SMALL = 2**26
_TOO_LARGE = f"more than {MAX_BYTES >> 30} GiB unpacked"
_MAGIC = 0x1950A86A20F9469CFC6C


class _Recorded:
    """Notes how the file asked for an object to be made."""

    arguments: tuple[Any, ...]
    state: Any = ()

    def __new__(cls, *arguments: Any) -> Self:
        self = super().__new__(cls)
        self.arguments = arguments
        return self

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Scene(_Recorded): ...


class _Bytes(_Recorded): ...


class _Array(_Recorded): ...


class _Tensor(_Recorded): ...


_STORAGES = {"Byte": "u1", "Char": "i1", "Short": "<i2", "Int": "<i4", "Long": "<i8"}
_STORAGES |= {"Half": "<f2", "Float": "<f4", "Double": "<f8"}
_STAND_INS = {
    "__main__.Scene": _Scene,
    "_codecs.encode": _Bytes,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy._core.multiarray._reconstruct": _Array,
    "torch._utils._rebuild_tensor": _Tensor,
    "torch._utils._rebuild_tensor_v2": _Tensor,
    **dict.fromkeys(("numpy.ndarray", "numpy.dtype", "collections.OrderedDict"), _Recorded),
    **{f"torch.{name}Storage": dtype for name, dtype in _STORAGES.items()},
}


class _Refused(Exception):
    pass


class _Unpickler(pickle._Unpickler):
    """The one in Python: in the one in C, a damaged index can claim gigabytes."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.dtypes: dict[str, np.dtype] = {}
        """Of the tensors' storages, by key."""

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in _STAND_INS:
            raise _Refused(f"it asks to run {module}.{name}, which is refused")
        return _STAND_INS[f"{module}.{name}"]

    def persistent_load(self, identity: Any) -> str:
        _, dtype, key, _, _, *view = identity
        if dtype not in _STORAGES.values() or any(view):
            raise pickle.UnpicklingError("an unknown kind of storage")
        self.dtypes[key] = np.dtype(dtype)
        return key


def load_pairs(path: Path) -> list[tuple[Any, Any]]:
    """The frames and cameras of each scene, as arrays or lists."""
    try:
        data = _unpacked(path)
        content, storages = (_zipped if data.startswith(b"PK") else _legacy)(io.BytesIO(data))
        pairs = _plain(content if isinstance(content, list) else [content], storages)
        return [(frames, cameras) for frames, cameras in pairs]
    except _Refused as error:
        raise ValueError(f"not a GQN conversion that can be read safely: {error}") from error
    except (
        *(pickle.UnpicklingError, zipfile.BadZipFile, zlib.error, struct.error, EOFError, OSError),
        *(ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError),
        *(MemoryError, SyntaxError),
    ) as error:
        raise ValueError(f"cut, damaged or not a GQN conversion ({error!r})") from error


def _unpacked(path: Path) -> bytes:
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        # A large file is measured before it is held; a small one is unpacked only once.
        data = file.read(_SMALL)
        if not file.read(1):
            return data
        if file.seek(MAX_BYTES) == MAX_BYTES and file.read(1):
            raise _Refused(_TOO_LARGE)
        file.seek(0)
        return file.read()


def _zipped(file: io.BytesIO) -> tuple[Any, dict[str, np.ndarray]]:
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise _Refused(_TOO_LARGE)
        top = zipfile.Path(archive, archive.namelist()[0].partition("/")[0] + "/")
        unpickler = _Unpickler(io.BytesIO((top / "data.pkl").read_bytes()))
        content, dtypes = unpickler.load(), unpickler.dtypes
        if dtypes and (top / "byteorder").exists() and (top / "byteorder").read_bytes() == b"big":
            raise _Refused("its tensors are big-endian")
        return content, {
            key: np.frombuffer((top / "data" / key).read_bytes(), dtypes[key]) for key in dtypes
        }


def _legacy(file: io.BytesIO) -> tuple[Any, dict[str, np.ndarray]]:
    """Five pickles, and then each storage after its length."""
    unpickler, storages = _Unpickler(file), {}
    if unpickler.load() != _MAGIC:
        raise pickle.UnpicklingError("torch.save did not write it")
    _version, _system, content, keys = (unpickler.load() for _ in range(4))
    for key in keys:
        (count,), dtype = struct.unpack("<Q", file.read(8)), unpickler.dtypes[key]
        storages[key] = np.frombuffer(file.read(count * dtype.itemsize), dtype, count)
    return content, storages


def _plain(item: Any, storages: dict[str, np.ndarray]) -> Any:
    match item:
        case list(parts) | tuple(parts) | _Scene(arguments=parts) | _Array(state=(*_, [*parts])):
            return [_plain(part, storages) for part in parts]
        case _Bytes(arguments=(str(text), "latin1")):
            return text.encode("latin1")
        case _Array(state=(_, shape, kind, fortran, content)):
            dtype = np.dtype(kind.arguments[0]).newbyteorder(kind.state[1])
            flat = np.frombuffer(_plain(content, storages), dtype)
            return flat.reshape(shape, order="F" if fortran else "C")
        case _Tensor(arguments=(key, offset, shape, strides, *_)):
            flat = storages[key]
            last = offset + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True))
            if min(offset, *shape, *strides) < 0 or not offset <= last < len(flat):
                raise pickle.UnpicklingError("a tensor reaches outside its storage")
            strides = [flat.itemsize * stride for stride in strides]
            return np.ndarray(shape, flat.dtype, flat, flat.itemsize * offset, strides)
        case _Recorded():
            raise pickle.UnpicklingError("something other than an array")
    return item
