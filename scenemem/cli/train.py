import argparse

from scenemem.cli import recipes
from scenemem.pretrain.config import PRESETS


def main(arguments: list[str]) -> None:
    arguments = [*_preset_of_weights(arguments), *arguments]
    config, out = recipes.parse("train", PRESETS, arguments, recipes.RUN_FOLDER)

    from scenemem.pretrain.train import train

    if budget := train(config, out):
        print(f"{budget}. The weights are in {out}")


def _preset_of_weights(arguments: list[str]) -> list[str]:
    """With --init and no preset, the weights' own kind is meant."""
    parser = argparse.ArgumentParser("scenemem train", add_help=False, allow_abbrev=False)
    parser.add_argument("--init")
    init = parser.parse_known_args(arguments)[0].init
    if init is None or not arguments[0].startswith("-"):
        return []

    from scenemem.models.weights import load

    return [load(init).config.kind]
