"""Text tables of poses, as programs write them and as people save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from scenemem.data.importers.columns import ALIASES, MATRIX, QUATERNION, name_of, unit_of

MAX_BYTES = 2**28

_BY_COUNT = {
    3: ("x", "y", "yaw"),
    7: ("x", "y", "z", *QUATERNION),
    8: ("time", "x", "y", "z", *QUATERNION),
    12: MATRIX[:12],
    16: MATRIX,
}
_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    numbers: dict[str, np.ndarray]
    """x, y and z are in one unit."""
    images: list[str] | None
    units: dict[str, float]
    """Of the columns whose header states one, in radians or seconds."""
    has_header: bool
    labels: list[str] | None
    """The scene or episode of each row."""

    def __len__(self) -> int:
        return max(map(len, self.numbers.values()), default=0)

    def numbered(self) -> "Table":
        """For formats whose lines are frames 0, 1, 2 and so on, unless a column says otherwise."""
        return replace(self, numbers={"index": np.arange(len(self), dtype=float)} | self.numbers)

    def scenes(self) -> Iterator["Table"]:
        for label in dict.fromkeys(self.labels or [""]):
            rows = np.flatnonzero(np.array(self.labels or [""] * len(self)) == label)
            numbers = {name: column[rows] for name, column in self.numbers.items()}
            yield replace(
                self, numbers=numbers, images=self.images and [self.images[r] for r in rows]
            )


def read_lines(path: Path) -> list[str]:
    if path.stat().st_size > MAX_BYTES:
        raise ValueError(f"a table can have at most {MAX_BYTES >> 20} MiB")
    try:
        return path.read_text("utf-8-sig").replace("\N{MINUS SIGN}", "-").splitlines()
    except UnicodeDecodeError as error:
        raise ValueError(f"{path.name} is not UTF-8 text; save it as that") from error


def read_rows(path: Path) -> list[list[str]]:
    """The cells of a file whose columns its format fixes, without comments and blank lines."""
    lines = [line for line in read_lines(path) if _filled(line) and not _comment(line)]
    separator = _separator(lines)
    return [_cells(line, separator) for line in lines]


def read_numbers(path: Path) -> np.ndarray:
    """All of a small file's numbers. A tracker that was lost may have left NaN or infinity."""
    cells = [cell for row in read_rows(path) for cell in row]
    # Microsoft's C library prints these as 1.#INF, -1.#IND and 1.#QNAN.
    numbers = ["nan" if ".#" in cell else cell for cell in cells]
    return np.array([float(cell.replace(",", ".")) for cell in numbers if _NUMBER.fullmatch(cell)])


def read_matrix(path: Path) -> np.ndarray:
    """3x3 or 4x4; a pose of three rows gains its fourth."""
    numbers = read_numbers(path)
    if len(numbers) not in (9, 12, 16):
        raise ValueError(f"{path.name} has {len(numbers)} numbers, which make no matrix")
    side = 3 if len(numbers) == 9 else 4
    return np.append(numbers, (0, 0, 0, 1))[: side * side].reshape(side, side)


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
    if columns and (len(columns) != width or not all(map(name_of, columns))):
        raise ValueError(f"--columns needs {width} names out of {', '.join(ALIASES)}")
    names = _column_names(header, rows[0][1])
    numbers = {
        name: np.array([_number(cells[index], number, name) for number, cells in rows])
        for index, name in enumerate(names)
        if name not in ("image", "scene", "skip")
    }
    images, labels = (
        [cells[names.index(name)] for _, cells in rows] if name in names else None
        for name in ("image", "scene")
    )
    stated = zip(header, names, strict=False)
    units = {name: unit for cell, name in stated if (unit := unit_of(cell, name))}
    if {"positionx", "angle"} <= {re.sub("camera|_", "", cell.lower()) for cell in header}:
        units.setdefault("yaw", np.radians(1))  # ViZDoom's game variables.
    return Table(numbers | _in_one_unit(numbers, units), images, units, bool(header), labels)


def _in_one_unit(numbers: dict[str, np.ndarray], units: dict[str, float]) -> dict[str, np.ndarray]:
    """The columns of lengths, in the unit of the first."""
    axes = [axis for axis in "xyz" if axis in numbers]
    stated = [axis for axis in axes if axis in units]
    if len(stated) < len(axes):
        if any(units[axis] != 1 for axis in stated):
            raise ValueError(
                f"its header gives a unit for {' and '.join(stated)} alone; "
                f"give each of {', '.join(axes)} one"
            )
        return {}
    return {axis: numbers[axis] * (units[axis] / units[axes[0]]) for axis in axes}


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
    return sum(bool(name_of(cell)) for cell in cells) >= 3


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


def _header(candidates: list[list[str]], width: int) -> list[str]:
    """It may be wider than the rows, if its last columns are empty."""
    known = list(filter(_is_header, candidates))
    fitting = [cells for cells in known if len(cells) == width] or [
        cells for cells in known if len(cells) > width and all(map(name_of, cells[:width]))
    ]
    if known and not fitting:
        raise ValueError(
            f"its header has {len(known[0])} columns and its rows {width}; "
            "mend it, or pass --columns"
        )
    return fitting[-1] if fitting else []


def _column_names(header: Sequence[str], row: list[str]) -> list[str]:
    if header:
        names = [name_of(cell) or "skip" for cell in header]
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
    counters = [index for index, name in enumerate(names) if name == "index"]
    numeric = [index for index in reversed(counters) if _NUMBER.fullmatch(row[index])]
    best = max(numeric, key=lambda index: "frame" in header[index].lower(), default=None)
    for index in counters:
        names[index] = "index" if index == best else "skip"
    # Words that also have other meanings give way to plainer ones.
    for index, cell in enumerate(header):
        if re.match("angle|translation|scene", cell.lower()) and names.count(names[index]) > 1:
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
