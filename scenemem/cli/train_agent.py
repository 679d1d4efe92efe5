from scenemem.agents.families import presets
from scenemem.cli import recipes


def main(arguments: list[str]) -> None:
    config, out = recipes.parse("train-agent", presets(), arguments, recipes.RUN_FOLDER)

    from scenemem.agents.train import train_agent
    from scenemem.sim.wrappers import make_envs

    print(f"{train_agent(config, out, make_envs)}. The weights are in {out}")
