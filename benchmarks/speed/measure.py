"""Clocks and gauges that the parts share."""

import ctypes
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode

MATRIX_PRODUCTS = "matrix products"


@dataclass
class Row:
    name: str
    unit: str
    against: str | None = None
    """An earlier row, to give a ratio to."""
    value: float = 0
    mib: float | None = None


def seconds(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return time.perf_counter() - start


@contextmanager
def gauged(*rows: Row) -> Iterator[None]:
    """Note in `rows` by how much the process's memory rose at most."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = _peak_mib()
    yield
    for row in rows:
        row.mib = _peak_mib() - before


def rate(row: Row, count: int, call: Callable[..., object], *arguments: object) -> Row:
    with gauged(row):
        row.value = count / seconds(call, *arguments)
    return row


def matrix_products() -> Row:
    matrix = torch.randn(1536, 1536)
    best = min(seconds(torch.mm, matrix, matrix) for _ in range(6))
    return Row(MATRIX_PRODUCTS, "GFLOP/s", value=2 * len(matrix) ** 3 / best / 1e9)


def arithmetic(name: str, call: Callable[[], object], calls_a_second: float) -> Row:
    with FlopCounterMode(display=False) as counter:
        call()
    speed = counter.get_total_flops() * calls_a_second / 1e9
    return Row(f"{name}: its networks", "GFLOP/s", MATRIX_PRODUCTS, speed)


def _peak_mib() -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
