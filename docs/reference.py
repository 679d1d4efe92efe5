"""Write reference.md from the public names' signatures and docstrings: python docs/reference.py"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import scenemem

PAGE = Path(__file__).with_suffix(".md")
_HEAD = """# Reference

Every name in `scenemem`, as `python docs/reference.py` writes it from the source. The commands
describe themselves: `scenemem COMMAND --help`.
"""
_PLUMBING = {"add", "check_views", "code", "load", "using"}  # Of Memory, for our own modules.


def signature(name: str, function: Any) -> str:
    """Without types, which the docstrings give in words."""
    # A wrapper's __new__ only chooses its single or its vector form.
    whole = inspect.signature(vars(function).get("__init__", function))
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in whole.parameters.values()
        if parameter.name != "self"
    ]
    text = str(whole.replace(parameters=bare, return_annotation=whole.empty))
    return f"`{name}{re.sub(r'(\w+)\(\w+=None(, \w+=None)+\)', r'\1()', text)}`"


def prose(thing: Any) -> str:
    """Its own docstring, with the arguments as a list."""
    text, _, arguments = inspect.cleandoc(thing.__doc__ or "").partition("Args:\n")
    listed = re.sub(r"^    (\w+):", r"- `\1`:", arguments, flags=re.MULTILINE)
    return text + re.sub(r"^ {8}", "  ", listed, flags=re.MULTILINE)


def members(cls: type) -> Iterator[str]:
    """Those that are ours, and are not another library's hooks."""
    ours = [base for base in cls.__mro__ if base.__module__.startswith("scenemem")]
    hooks = {name for base in cls.__mro__ if base not in ours for name in vars(base)}
    hidden = _PLUMBING | hooks - {"forward", "__call__"}
    for name in dict.fromkeys(name for base in ours for name in vars(base)):
        member = getattr(cls, name, None)
        if name in hidden or (name.startswith("_") and name != "__call__"):
            continue
        if isinstance(member, property) and member.__doc__:
            yield f"### `{name}`\n\n{prose(member)}"
        elif inspect.isroutine(member):
            yield f"### {signature(name, member)}\n\n{prose(member)}"


def page() -> str:
    parts = [_HEAD]
    for name in scenemem.__all__:
        thing = getattr(scenemem, name)
        called = "" if getattr(thing, "_is_protocol", False) else signature(name, thing)
        parts += [f"## {name}", called, prose(thing)]
        if inspect.isclass(thing):
            parts += members(thing)
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
