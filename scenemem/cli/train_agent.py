from scenemem.agents.config import PRESETS
from scenemem.cli import recipes


def main(arguments: list[str]) -> None:
    config, out = recipes.parse("train-agent", PRESETS, arguments, recipes.RUN_FOLDER)

    from scenemem.agents.train import train_agent

    print(f"{train_agent(config, out)}. The weights are in {out}")
