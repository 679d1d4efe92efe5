"""Optional dependencies, which fail with the command that installs them."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import requires


@contextmanager
def needs(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        # The packages themselves, since scenemem may have come from a wheel, a folder or git.
        lines = (line.partition(";") for line in requires("scenemem") or ())
        packages = [package for package, _, marker in lines if f'extra == "{extra}"' in marker]
        raise ModuleNotFoundError(
            f"{error.name} is not installed; run: pip install {shlex.join(packages)}",
            name=error.name,
        ) from error
