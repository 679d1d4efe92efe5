"""Strict loading of frozen configuration dataclasses from JSON."""

import dataclasses
import json
import types
import typing
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from scenemem import files

Config = TypeVar("Config")


def read_json(path: files.PathLike) -> dict[str, Any]:
    try:
        content = json.loads(files.require_file(path).read_bytes())
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path}: not valid JSON ({error})") from error
    if not isinstance(content, dict):
        raise ValueError(f"{path}: expected a JSON object of settings")
    return content


def override(base: Config, settings: Mapping[str, Any], prefix: str = "") -> Config:
    """`base` with `settings` put in. Unknown names and wrong types raise ValueError."""
    hints = typing.get_type_hints(type(base))
    changes = {}
    for written, value in settings.items():
        name = written.replace("-", "_")
        if name not in hints:
            raise ValueError(f"unknown setting {prefix + written!r}; known: {', '.join(hints)}")
        if dataclasses.is_dataclass(hints[name]) and isinstance(value, Mapping):
            changes[name] = override(getattr(base, name), value, f"{prefix}{name}.")
        elif _fits(value, hints[name]):
            changes[name] = tuple(value) if isinstance(value, list) else value
        else:
            expected = getattr(hints[name], "__name__", "") if type(hints[name]) is type else ""
            raise ValueError(f"{prefix}{name} must be {expected or hints[name]}, not {value!r}")
    return dataclasses.replace(base, **changes)  # type: ignore[type-var]


def require_positive(config: object, *names: str) -> None:
    for name in names:
        value = getattr(config, name)
        if value is not None and not 0 < value < float("inf"):
            raise ValueError(f"{name} must be above 0, not {value}")


def require_within(config: object, low: float, high: float, *names: str) -> None:
    """Each named number, or tuple of numbers, must lie from `low` to `high`."""
    for name in names:
        value = getattr(config, name)
        if not all(
            low <= part <= high for part in (value if isinstance(value, tuple) else [value])
        ):
            raise ValueError(f"{name} must be from {low:g} to {high:g}, not {value}")


def _fits(value: Any, hint: Any) -> bool:
    origin, options = typing.get_origin(hint), typing.get_args(hint)
    if origin is Literal:
        return value in options
    if origin in (typing.Union, types.UnionType):
        return any(_fits(value, option) for option in options)
    if origin is tuple:
        if not isinstance(value, list | tuple):
            return False
        parts = options[:1] * len(value) if options[-1] is ... else options
        return len(parts) == len(value) and all(map(_fits, value, parts))
    return type(value) is hint or (hint is float and type(value) is int)
