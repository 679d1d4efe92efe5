"""Commands whose first argument, a preset's name or a recipe file, gives the other defaults."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, TypeVar

import tyro

from scenemem import files
from scenemem.config import override, read_json

Config = TypeVar("Config")

RUN_FOLDER = "The run's folder. The same command again continues a stopped run."


def parse(
    command: str, presets: Mapping[str, Config], arguments: list[str], out_help: str
) -> tuple[Config, Path]:
    """The settings, and --out."""
    choices = f"{', '.join(presets)}, or a recipe (.json)"
    if arguments and not arguments[0].startswith("-"):
        defaults, arguments = _defaults(arguments[0], presets, choices), arguments[1:]
    elif {"-h", "--help"} & set(arguments):
        defaults = next(iter(presets.values()))
    else:
        raise ValueError(f"{command} takes one of these first: {choices}")
    flags = {argument.partition("=")[0] for argument in arguments}
    if flags & {"--minutes", "--steps"} and hasattr(defaults, "minutes"):
        defaults = override(defaults, {"minutes": None, "steps": None})

    fields: list[Any] = [
        ("out", Annotated[Path, tyro.conf.arg(help=out_help)]),
        ("settings", Annotated[type(defaults), tyro.conf.arg(name="")], defaults),
    ]
    parsed: Any = tyro.cli(
        dataclasses.make_dataclass("Arguments", fields),
        args=arguments,
        prog=f"scenemem {command} NAME",
        description=f"{type(defaults).__doc__}\n\nNAME is {choices}.",
    )
    return parsed.settings, parsed.out


def _defaults(name: str, presets: Mapping[str, Config], choices: str) -> Config:
    if name.lower() in presets:
        return presets[name.lower()]
    if not Path(name).is_file():
        raise ValueError(f"{name!r} is none of {choices}")
    settings = read_json(name)
    if "format" in settings:
        files.check_stamp(settings, "run", name)
        settings = {key: settings[key] for key in settings.keys() - {"format", "version", "inputs"}}
    preset = str(settings.pop("preset", next(iter(presets)))).strip().lower()
    if preset not in presets:
        raise ValueError(f"{name}: preset {preset!r} is none of {', '.join(presets)}")
    try:
        return override(presets[preset], settings)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error
