"""What a table's header calls its columns, and the unit that it gives each."""

import math
import re

QUATERNION = "qx", "qy", "qz", "qw"
ANGLES = "yaw", "pitch", "roll"
INTRINSICS = "fx", "fy", "cx", "cy"
MATRIX = tuple(f"m{index}" for index in range(16))

ALIASES = {
    "image": "image img file filename filepath imagename imagepath imagefile path name",
    "time": "time timestamp t stamp ts",
    "yaw": "yaw heading theta angle cameraangle",
    "pitch": "pitch",
    "roll": "roll",
    "index": "index idx id frame frameid frameidx frameindex frameno framenum framenumber tic step",
    "scene": "scene episode",
    "skip": "skip",
    **{a: f"{a} t{a} p{a} pos{a} position{a} cameraposition{a} translation{a}" for a in "xyz"},
    **{q: f"{q} quat{q[1]} quaternion{q[1]} orientation{q[1]}" for q in QUATERNION},
    **{name: name for name in INTRINSICS},
}
_NAMES = {alias: name for name, aliases in ALIASES.items() for alias in aliases.split()}

_LENGTHS = {"m metres meters": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "ft feet": 0.3048}
_TURNS = {"rad radian radians": 1.0, "deg degree degrees °": math.radians(1)}
_TIMES = {"s sec secs seconds": 1.0, "ms": 1e-3, "us µs": 1e-6, "ns nsec": 1e-9}
_KINDS = dict.fromkeys("xyz", _LENGTHS) | dict.fromkeys(ANGLES, _TURNS) | {"time": _TIMES}
_WORDS = "|".join(" ".join([*_LENGTHS, *_TURNS, *_TIMES]).split())
_UNIT = re.compile(rf"\s*[(\[]\s*(.*?)\s*[)\]]$|[_ /]+(?:in[_ ])?({_WORDS})$|(°|deg|rad)$")
_ROS_FIELD = re.compile(r".*\.(?=(position|orientation)\.[xyzw]$)")


def name_of(cell: str) -> str | None:
    bare = _ROS_FIELD.sub("", _UNIT.sub("", cell.lower()))
    return _NAMES.get(re.sub(r"[^a-z0-9]", "", bare))


def unit_of(cell: str, name: str) -> float | None:
    """In metres, radians or seconds, if the cell states one."""
    found = _UNIT.search(cell.lower())
    word = next(filter(None, found.groups()), "") if found else ""
    word = word.removeprefix("in ").rstrip(".")
    return next(
        (unit for words, unit in _KINDS.get(name, {}).items() if word in words.split()), None
    )
