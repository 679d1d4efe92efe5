"""Progress bars that suit both a terminal and a log file."""

import math
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

LOG_SECONDS = 60


def progress_bar(items: Iterable[Any] | None = None, leave: bool = False, **options: Any) -> tqdm:
    """Redrawn in place in a terminal or a notebook. Elsewhere it is a line a minute."""
    if sys.stderr.isatty() or type(sys.stderr).__module__.startswith("ipykernel"):
        return tqdm(items, leave=leave, **options)
    return _Lines(items, mininterval=LOG_SECONDS, delay=LOG_SECONDS, miniters=0, **options)


class _Lines(tqdm):
    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        print(self, file=sys.stderr, flush=True)

    def close(self) -> None:
        self.delay = math.inf  # So that it leaves no trace, as a bar that was never shown.
        super().close()
