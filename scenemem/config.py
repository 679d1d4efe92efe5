"""Strict loading of frozen configuration dataclasses from JSON."""

import dataclasses
import json
import types
import typing
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from scenemem import files


def read_json(path: files.PathLike) -> dict[str, Any]:
    try:
        content = json.loads(files.require_file(path).read_bytes())
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path}: not valid JSON ({error})") from error
    if not isinstance(content, dict):
        raise ValueError(f"{path}: expected a JSON object of settings")
    return content


def override[Config](base: Config, settings: Mapping[str, Any], prefix: str = "") -> Config:
    """`base` with `settings` put in. Unknown names and wrong types raise ValueError."""
    hints = typing.get_type_hints(type(base))
    changes = {}
    for written, value in settings.items():
        name = written.replace("-", "_")
        if name not in hints:
            raise ValueError(f"unknown setting {prefix + written!r}; known: {', '.join(hints)}")
        if (group := _group(hints[name])) and isinstance(value, Mapping):
            changes[name] = override(getattr(base, name) or group(), value, f"{prefix}{name}.")
        elif _fits(value, hints[name]):
            changes[name] = tuple(value) if isinstance(value, list) else value
        else:
            expected = getattr(hints[name], "__name__", "") if type(hints[name]) is type else ""
            raise ValueError(f"{prefix}{name} must be {expected or hints[name]}, not {value!r}")
    return dataclasses.replace(base, **changes)  # type: ignore[type-var]


def restore[Config](example: Config, stored: Mapping[str, Any]) -> Config:
    """Settings that a file holds. Those it lacks were added since, and take their defaults."""
    return override(_with_defaults(example, stored), stored)


def optional_groups(config: Any, prefix: str = "") -> Iterator[str]:
    """The dotted names of the groups of settings that can be None."""
    for name, hint in typing.get_type_hints(type(config)).items():
        if group := _group(hint):
            if group is not hint:
                yield prefix + name
            yield from optional_groups(getattr(config, name) or group(), f"{prefix}{name}.")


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


def _group(hint: Any) -> Any:
    """The dataclass in `X` or `X | None`, if there is one."""
    return next(filter(dataclasses.is_dataclass, (hint, *typing.get_args(hint))), None)


def _with_defaults(example: Any, stored: Mapping[str, Any]) -> Any:
    changes = {}
    for field in dataclasses.fields(example):
        value, held = getattr(example, field.name), stored.get(field.name)
        if dataclasses.is_dataclass(value) and isinstance(held, Mapping):
            changes[field.name] = _with_defaults(value, held)
        elif field.default is not dataclasses.MISSING:
            changes[field.name] = field.default
        elif field.default_factory is not dataclasses.MISSING:
            changes[field.name] = field.default_factory()
    return dataclasses.replace(example, **changes)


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
        return len(parts) == len(value) and all(map(_fits, value, parts, strict=True))
    return type(value) is hint or (hint is float and type(value) is int)
