"""Write a tiny model of each kind, with a memory and its answers: make_kinds.py tests/stored/NAME

Every release since 0.1 can run it. Never change an existing folder.
"""

import json
import os
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import gymnasium
import numpy as np
import torch

import scenemem
from scenemem.cli.main import main
from scenemem.geometry import ground_to_matrix
from scenemem.runs.budget import Budget

NET = {"widths": [16], "blocks": [1]}
SIZES = {
    "channels": 12,
    "encoder": NET,
    "direct": NET,
    "tower": NET,
    "ray": {"fill": {"widths": [8], "blocks": [1]}, "field_channels": 4},
    "convdraw": {"steps": 1, "hidden": 8, "latent": 2},
    "routing": {"cells": 32, "key_widths": [16], "position_width": 16, "keys_per_tile": 8},
}
KINDS = {"smn-attention": {}, "strgqn": {}, "gqn": {"decoder": "convdraw"}, "gqn-nearest": {}}

Path(sys.argv[1]).mkdir()
os.chdir(sys.argv[1])
env = gymnasium.make("scenemem/Collect-v0")
env.reset(seed=0)
steps = [env.step(action)[0] for action in (1, 0, 1, 0)]
images, ground = (np.stack([step[key] for step in steps]) for key in ("image", "pose"))
poses = ground_to_matrix(ground, 0.5)
cos, sin = np.cos(0.3), np.sin(0.3)
poses[1::2, :3, :3] = poses[1::2, :3, :3] @ [[1, 0, 0], [0, cos, -sin], [0, sin, cos]]
scenemem.import_arrays(images[:, ::4, ::4], poses, "dataset.h5", size=16)


def note(name, weights, pixels):
    memory = scenemem.load(weights).new_memory()
    memory.write(pixels[:2], poses[:2])
    memory.save(f"{name}.memory")
    np.savez_compressed(
        f"{name}.npz",
        weights=weights,
        images=pixels,
        poses=poses,
        cells=memory.values[::7],
        codes=memory.read(poses[2:]),
        renders=memory.render(poses[2:], torch.Generator().manual_seed(0)),
    )


note("smn-maze", "smn-maze", images)
for kind, more in KINDS.items():
    recipe = {"preset": kind, "data": "dataset.h5", "steps": 40, "model": SIZES | more}
    Path(f"{kind}.json").write_text(json.dumps(recipe))
    main(["train", f"{kind}.json", "--precision", "32-true", "--out", "run"])
    Path("run/weights.safetensors").rename(f"{kind}.safetensors")
    shutil.rmtree("run")
    note(kind, f"{kind}.safetensors", images[:, ::4, ::4])
    if kind != "smn-attention":
        Path(f"{kind}.json").unlink()

end_batch = Budget.on_train_batch_end


def copy_at_half_time(budget, *arguments):
    end_batch(budget, *arguments)
    if budget.steps == 20:
        shutil.copytree("run", "stopped", ignore=shutil.ignore_patterns("logs", ".lock"))


tuning = "smn-attention.json --init smn-attention.safetensors --precision 32-true --threads 1"
Path("command.txt").write_text(f"train {tuning} --checkpoint-seconds 1e-6 --out")
with patch.object(Budget, "on_train_batch_end", copy_at_half_time):
    main([*Path("command.txt").read_text().split(), "run"])
Path("run/weights.safetensors").rename("finished.safetensors")
shutil.rmtree("run")
