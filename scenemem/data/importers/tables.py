"""Text tables of poses, as programs write them and as people save them."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

MAX_BYTES = 2**28
QUATERNION = "qx", "qy", "qz", "qw"
MATRIX = tuple(f"m{index}" for index in range(16))

_ALIASES = {
    "image": "image img file filename filepath imagename imagepath imagefile path name",
    "time": "time timestamp t stamp ts",
    "yaw": "yaw heading theta",
    "pitch": "pitch",
    "roll": "roll",
    "index": "index id frame",
    "skip": "skip",
    **{axis: f"{axis} t{axis} p{axis} pos{axis} position{axis}" for axis in "xyz"},
    **{name: f"{name} quat{name[1]} orientation{name[1]}" for name in QUATERNION},
}
_NAMES = {alias: name for name, aliases in _ALIASES.items() for alias in aliases.split()}
_UNIT = re.compile(r"\s*[(\[].*[)\]]$|[_ ](deg(rees)?|rad(ians)?|m|s)$|°")
_BY_COUNT = {
    3: ("x", "y", "yaw"),
    7: ("x", "y", "z", *QUATERNION),
    8: ("time", "x", "y", "z", *QUATERNION),
    12: MATRIX[:12],
    16: MATRIX,
}
_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)


class Table(NamedTuple):
    numbers: dict[str, np.ndarray]
    images: list[str] | None
    in_degrees: bool
    """The header says so."""


def read_lines(path: Path) -> list[str]:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"a table can have at most {MAX_BYTES >> 20} MiB")
    try:
        return path.read_text("utf-8-sig").replace("\N{MINUS SIGN}", "-").splitlines()
    except UnicodeDecodeError as error:
        raise ValueError(f"{path.name} is not UTF-8 text; save it as that") from error


def read_table(path: Path, columns: Sequence[str] = ()) -> Table:
    lines = [(number, line) for number, line in enumerate(read_lines(path), 1) if _filled(line)]
    body = [line for _, line in lines if not _comment(line)]
    separator = _separator(body)
    rows = [(number, _cells(line, separator)) for number, line in lines if not _comment(line)]
    first = _first_row([cells for _, cells in rows])
    above = [line.lstrip(" #%/") for number, line in lines if number < rows[first][0]]
    # A header may be repeated where two tables were joined.
    headers = [_cells(line, separator) for line in above]
    rows = [(number, cells) for number, cells in rows[first:] if cells not in headers]
    width = max(len(cells) for _, cells in rows)
    header = list(columns) or _header(headers + [_cells(line, None) for line in above], width)
    for number, cells in rows:
        if header:
            cells += [""] * (len(header) - len(cells))
        elif len(cells) != len(rows[0][1]):
            raise ValueError(
                f"line {number} has {len(cells)} columns, but the first has {len(rows[0][1])}"
            )
    if columns and (len(columns) != width or any(_plain(name) not in _NAMES for name in columns)):
        raise ValueError(f"--columns needs {width} names out of {', '.join(_ALIASES)}")
    names = _column_names(header, rows[0][1])
    numbers = {
        name: np.array([_number(cells[index], number, name) for number, cells in rows])
        for index, name in enumerate(names)
        if name not in ("image", "skip")
    }
    images = [cells[names.index("image")] for _, cells in rows] if "image" in names else None
    return Table(numbers, images, any(re.search("deg|°", cell.lower()) for cell in header))


def _filled(line: str) -> bool:
    return bool(line.strip(' \t\xa0,;|"\x1a'))


def _comment(line: str) -> bool:
    return line.lstrip().startswith(("#", "%", "//", "```"))


def _separator(lines: list[str]) -> str | None:
    """The one that gives most numbers. None stands for spaces."""
    return max(
        (";", "\t", "|", None, ","),
        key=lambda separator: sum(_numbers_in(_cells(line, separator)) for line in lines[:50]),
    )


def _cells(line: str, separator: str | None) -> list[str]:
    line = line if separator else " ".join(line.split())
    cells = [
        cell.strip().strip("'")
        for cell in next(csv.reader([line], delimiter=separator or " ", skipinitialspace=True), [])
    ]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _numbers_in(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _is_header(cells: list[str]) -> bool:
    return sum(_plain(cell) in _NAMES for cell in cells) >= 3


def _first_row(rows: list[list[str]]) -> int:
    """The first after any titles. A damaged row counts, so that it is refused and not skipped."""
    widths = Counter(map(len, rows))
    for index, cells in enumerate(rows):
        numbers, filled = _numbers_in(cells), sum(map(bool, cells))
        in_shape = widths[len(cells)] > len(rows) / 2 or numbers == filled or numbers > 2
        after_header = index and _is_header(rows[index - 1]) and not _is_header(cells)
        if (numbers >= max(2, filled / 2) and in_shape) or (after_header and filled > 1):
            return index
    raise ValueError("it has no row of numbers")


def _plain(cell: str) -> str:
    return re.sub(r"[^a-z0-9]", "", _UNIT.sub("", cell.lower()))


def _header(candidates: list[list[str]], width: int) -> list[str]:
    """It may be wider than the rows, if its last columns are empty."""
    known = list(filter(_is_header, candidates))
    fitting = [cells for cells in known if len(cells) == width] or [
        cells
        for cells in known
        if len(cells) > width and all(_plain(cell) in _NAMES for cell in cells[:width])
    ]
    if known and not fitting:
        raise ValueError(
            f"its header has {len(known[0])} columns and its rows {width}; "
            "mend it, or pass --columns"
        )
    return fitting[-1] if fitting else []


def _column_names(header: Sequence[str], row: list[str]) -> list[str]:
    if header:
        names = [_NAMES.get(_plain(cell), "skip") for cell in header]
        texts = [index for index, cell in enumerate(row) if re.search(r"\.[A-Za-z]{3,4}$", cell)]
        if "image" not in names and len(texts) == 1:
            names[texts[0]] = "image"
    else:
        kinds = ["" if _NUMBER.fullmatch(cell) else "image" if cell else "skip" for cell in row]
        if kinds.count("") not in _BY_COUNT:
            raise ValueError(
                f"{kinds.count('')} numbers a row could mean several things; "
                "add a header, or pass --columns (such as --columns x y z yaw)"
            )
        usual = iter(_BY_COUNT[kinds.count("")])
        names = [kind or next(usual) for kind in kinds]
    for index, name in enumerate(names):
        if name == "index" and (names.count(name) > 1 or not _NUMBER.fullmatch(row[index])):
            names[index] = "skip"
    for name in set(names) - {"skip"}:
        if names.count(name) > 1:
            raise ValueError(f"{names.count(name)} columns could be {name}; pass --columns")
    return names


def _number(cell: str, line: int, name: str) -> float:
    if not _NUMBER.fullmatch(cell):
        raise ValueError(f"line {line}: {name} is {cell!r}, which is not a plain number")
    value = float(cell.replace(",", "."))
    if not np.isfinite(value):
        raise ValueError(f"line {line}: {name} is NaN or infinity")
    return value
