"""Copy a run's weights into the package, in half precision.

python train/ship.py runs/smn-any smn-any
"""

import tyro

from scenemem.files import tensor_files


def main(run: str, name: str, /) -> None:
    tensors, header = tensor_files.read(tensor_files.find_weights(run), "model")
    # Only what draws or measures: halving the rest would change what saved cells mean.
    halved = {
        key: tensors[key].half() for key in tensors if key.startswith(("parallax.", "recall."))
    }
    tensor_files.write(
        tensor_files.SHIPPED / f"{name}.safetensors", "model", tensors | halved, **header
    )


if __name__ == "__main__":
    tyro.cli(main)
