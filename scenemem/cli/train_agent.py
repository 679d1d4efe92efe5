import os
import sys
from pathlib import Path

from scenemem.agents.families import presets
from scenemem.cli import recipes


def main(arguments: list[str]) -> None:
    config, out = recipes.parse("train-agent", presets(), arguments, recipes.RUN_FOLDER)
    if ":" in (config.env or "") and not {config.env, f"--env={config.env}"} & set(arguments):
        raise ValueError(f"a recipe may not import a module; to allow it, add --env {config.env}")

    from scenemem.agents.train import train_agent
    from scenemem.integrations import any_env
    from scenemem.sim.wrappers import make_envs

    if config.env:
        look_here_for_modules()
        budget = any_env.train(config, out)
    else:
        budget = train_agent(config, out, make_envs)
    if os.environ.get("LOCAL_RANK", "0") == "0":  # Lightning runs this again for each process.
        print(f"{budget}. The weights are in {out}")


def look_here_for_modules() -> None:
    """As `python -m` does, but last, so that no file here hides a library."""
    sys.path.append(str(Path.cwd()))
