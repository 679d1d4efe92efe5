"""Commands whose first argument, a preset's name or a recipe file, gives the other defaults."""

import argparse
import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import tyro

from scenemem import files
from scenemem.config import optional_groups, override, read_json, restore
from scenemem.runs.config import read_record

RUN_FOLDER = "The run's folder. The same command again continues a stopped run."


def parse[Config](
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

    groups = [group.replace("_", "-") for group in optional_groups(defaults)]
    for group in groups:
        defaults, arguments = _switched(defaults, group, arguments)
    switches = "".join(f" --{group} is on or off." for group in groups)

    fields: list[Any] = [
        ("out", Annotated[Path, tyro.conf.arg(help=out_help)]),
        ("settings", Annotated[type(defaults), tyro.conf.arg(name="")], defaults),
    ]
    parsed: Any = tyro.cli(
        dataclasses.make_dataclass("Arguments", fields),
        args=arguments,
        prog=f"scenemem {command} NAME",
        description=f"{type(defaults).__doc__}\n\nNAME is {choices}.{switches}",
        config=(tyro.conf.AvoidSubcommands,),
    )
    return parsed.settings, files.as_path(parsed.out)


def _switched[Config](
    defaults: Config, group: str, arguments: list[str]
) -> tuple[Config, list[str]]:
    """Take `--GROUP on` or `off` from the arguments. A setting within a group turns it on."""
    parser = argparse.ArgumentParser("scenemem", add_help=False, allow_abbrev=False)
    parser.add_argument(f"--{group}", dest="state", choices=("on", "off"), type=str.lower)
    given, rest = parser.parse_known_args(arguments)
    named = any(each.replace("_", "-").startswith(f"--{group}.") for each in rest)
    if not given.state and not named:
        return defaults, rest
    change: Any = None if given.state == "off" else {}
    for name in reversed(group.split(".")):
        change = {name: change}
    return override(defaults, change), rest


def _defaults[Config](name: str, presets: Mapping[str, Config], choices: str) -> Config:
    if name.lower() in presets:
        return presets[name.lower()]
    if not files.as_path(name).is_file():
        raise ValueError(f"{name!r} is none of {choices}")
    settings = read_json(name)
    is_record = "format" in settings
    if is_record:
        settings = read_record(name)[0]
    # A run's record names no preset, but only one of its own kind has all of its settings.
    fitting = [
        name for name in presets if is_record and settings.keys() <= vars(presets[name]).keys()
    ]
    preset = str(settings.pop("preset", [*fitting, *presets][0])).strip().lower()
    if preset not in presets:
        raise ValueError(f"{name}: preset {preset!r} is none of {', '.join(presets)}")
    try:
        if is_record:
            return restore(presets[preset], settings)
        return override(presets[preset], settings)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error
