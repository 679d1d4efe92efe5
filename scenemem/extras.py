"""Optional dependencies, which fail with the command that installs them."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is not installed; in scenemem's folder, run: pip install '.[{extra}]'",
            name=error.name,
        ) from error
