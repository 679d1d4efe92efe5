"""The version of each stored format, and the upgrades that bring older files up to it."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

from scenemem.files.writing import PathLike

type Upgrade = Callable[[dict[str, Any], dict[str, Any]], None]
"""Changes a file's header and its arrays, in place, to those of the next version."""


def _keep_model_as_it_was(header: dict[str, Any], arrays: dict[str, Any]) -> None:
    if isinstance(config := header.get("config"), dict):
        routing = config.get("routing", {}) | {"height_axis": "world"}
        header["config"] = config | {"routing": routing}


def _keep_run_as_it_was(header: dict[str, Any], arrays: dict[str, Any]) -> None:
    model = {"config": header.get("model")}
    _keep_model_as_it_was(model, arrays)
    if model["config"] is not None:
        header["model"] = model["config"]
    # Its fingerprint of the starting weights was taken after they had been fitted to the data.
    header["inputs"] = {
        key: each for key, each in header.get("inputs", {}).items() if key != "init"
    }


def _name_no_weights(header: dict[str, Any], arrays: dict[str, Any]) -> None:
    header.update({"fade": 0.0, "weights": None, "views": None} | header)


def _date_kept_views(header: dict[str, Any], arrays: dict[str, Any]) -> None:
    """`smn-any` ranked its views by time. Those of `smn` are all as old as each other."""
    if "views.ranks" in arrays:
        arrays["views.times"] = arrays["views.ranks"] * ("places" in arrays)


def _agent_names_its_family(header: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Every agent of version 1 is a DQN for our mazes."""
    body = {"actions": 5, "stride": 0.2, "turn": math.radians(20)}
    goal_keys = [] if header.get("task") == "collect" else ["goal"]
    senses = body | {"fade": header.pop("fade", 0.0), "goal_keys": goal_keys}
    header |= {"family": "dqn", "senses": senses}


UPGRADES: dict[str, list[Upgrade]] = {
    "dataset": [],
    "model": [_keep_model_as_it_was],
    "agent": [_agent_names_its_family],
    "memory": [_name_no_weights, _date_kept_views],
    "run": [_keep_run_as_it_was],
    "checkpoint": [],
    "replay": [],
}
"""The first of each list takes version 1 to version 2. To add a version, append its upgrade."""

VERSIONS = {kind: len(upgrades) + 1 for kind, upgrades in UPGRADES.items()}


def stamp(kind: str) -> dict[str, Any]:
    return {"format": f"scenemem-{kind}", "version": VERSIONS[kind]}


def upgrade(
    kind: str, path: PathLike, header: Mapping[str, Any], arrays: dict[str, Any] | None = None
) -> dict[str, Any]:
    """The header as today's version has it; `arrays` are changed to match. The file is not."""
    found, version = header.get("format"), header.get("version")
    if found != f"scenemem-{kind}":
        other = f" but a {found.replace('-', ' ')} file" if isinstance(found, str) else ""
        raise ValueError(f"{path}: not a scenemem {kind} file{other}")
    if not isinstance(version, Integral) or int(version) < 1:
        raise ValueError(f"{path}: damaged (its format version is {version!r})")
    if int(version) > VERSIONS[kind]:
        raise ValueError(
            f"{path}: {kind} format version {version}, but this scenemem reads up to "
            f"version {VERSIONS[kind]}; upgrade scenemem"
        )
    upgraded = dict(header)
    for step in UPGRADES[kind][int(version) - 1 :]:
        step(upgraded, {} if arrays is None else arrays)
    return upgraded | stamp(kind)
