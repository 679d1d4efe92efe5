"""TensorFlow's record files and their `Example` messages, without TensorFlow."""

import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import google_crc32c
from google.protobuf import descriptor_pb2, message, message_factory

MAX_RECORD = 2**30

_Field = descriptor_pb2.FieldDescriptorProto
# As much of tf.train.Example as GQN uses: each message's fields, numbered from 1.
_SCHEMA: dict[str, dict[str, Any]] = {
    "Bytes": {"value": _Field.TYPE_BYTES},
    "Floats": {"value": _Field.TYPE_FLOAT},
    "Feature": {"bytes": "Bytes", "floats": "Floats"},
    "Entry": {"key": _Field.TYPE_STRING, "value": "Feature"},
    "Features": {"entries": "Entry"},
    "Example": {"features": "Features"},
}
_REPEATED = {"Bytes", "Floats", "Features"}


def examples(path: Path) -> Iterator[dict[str, Any]]:
    """Each record's lists of bytes or of floats, by name."""
    for number, record in enumerate(_records(path)):
        try:
            entries = _example_class().FromString(record).features.entries
        except message.DecodeError as error:
            raise ValueError(f"record {number} is no tf.train.Example") from error
        yield {entry.key: entry.value.bytes.value or entry.value.floats.value for entry in entries}


def _records(path: Path) -> Iterator[bytes]:
    length = path.stat().st_size
    with path.open("rb") as file:

        def checked(size: int) -> bytes:
            start, data, checksum = file.tell(), file.read(size), file.read(4)
            if len(checksum) < 4:
                raise ValueError(f"it is cut short, in the record near byte {start:,}")
            crc = google_crc32c.value(data)
            if struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32) != checksum:
                raise ValueError(f"damaged or not a TFRecord file: bad checksum at byte {start:,}")
            return data

        while file.peek(1):
            (size,) = struct.unpack("<Q", checked(8))
            if size > MAX_RECORD:
                raise ValueError(f"a record has {size:,} bytes; the limit is {MAX_RECORD:,}")
            yield checked(min(size, length))


@cache
def _example_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="example", syntax="proto3")
    for name, fields in _SCHEMA.items():
        described = file.message_type.add(name=name)
        label = _Field.LABEL_REPEATED if name in _REPEATED else _Field.LABEL_OPTIONAL
        for number, (field, kind) in enumerate(fields.items(), start=1):
            typed = {"type_name": f".{kind}"} if isinstance(kind, str) else {"type": kind}
            described.field.add(name=field, number=number, label=label, **typed)
    return message_factory.GetMessages([file])["Example"]
