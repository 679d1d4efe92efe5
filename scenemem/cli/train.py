from scenemem.cli import recipes
from scenemem.pretrain.config import PRESETS


def main(arguments: list[str]) -> None:
    config, out = recipes.parse("train", PRESETS, arguments, recipes.RUN_FOLDER)

    from scenemem.pretrain.train import train

    if budget := train(config, out):
        print(f"{budget}. The weights are in {out}")
