from pathlib import Path

import tyro

from scenemem import exports


def export(
    memory: Path,
    /,
    out: Path,
    height: float | None = None,
    frames: int | None = None,
    scene: int | None = None,
    model: str | None = None,
    overwrite: bool = False,
) -> None:
    """Write a memory as a point cloud, a ROS map, a floor plan or a fly-through.

    Args:
        memory: A file that `remember` or `Memory.save` wrote.
        out: NAME.ply for coloured points; NAME.yaml for a ROS map, with NAME.pgm beside it;
            NAME.png, .jpg, .pdf or .svg for a floor plan; NAME.gif or .webp for a fly-through.
        height: For a map or a plan: a camera's height on the storey. By default the last one's.
        frames: The length of a fly-through. By default 24 to 300, at an even pace.
        scene: Which scene, of a memory that holds several.
        model: The weights that wrote the memory, if they have moved.
        overwrite: Replace the output if it exists.
    """
    exports.format_of(out)

    from scenemem.models.weights import load_memory

    held = load_memory(memory, model)
    if scene is not None and not 0 <= scene < (held.batch or 1):
        raise ValueError(f"{memory}: its scenes are numbered 0 to {(held.batch or 1) - 1}")
    if held.batch and (scene is not None or held.batch == 1):
        held = held[scene or 0]
    written = exports.export(held, out, overwrite, height=height, frames=frames)
    print("Wrote", " and ".join(map(str, written)))


def main(arguments: list[str]) -> None:
    tyro.cli(export, args=arguments, prog="scenemem export")
