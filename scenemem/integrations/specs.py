"""A wrapper's arguments in a form that an environment's spec can write as JSON."""

from typing import Any

import numpy as np

from scenemem.odometry import Drift


class Named(str):
    """A name in JSON. Within a program it also carries the thing, so `spec.make()` still works."""

    thing: Any

    def __deepcopy__(self, memo: Any) -> "Named":
        return self


def named(name: str, thing: Any) -> Named:
    stand_in = Named(name)
    stand_in.thing = thing
    return stand_in


def for_spec(value: Any) -> Any:
    if callable(value):
        return named(f"<function {getattr(value, '__name__', '')}>", value)
    if isinstance(value, Drift):
        return named(repr(value), value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return value


def from_spec(value: Any) -> Any:
    return value.thing if isinstance(value, Named) else value
