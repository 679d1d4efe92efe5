"""Each kind of model, as earlier versions stored it, gives the cells and codes that it gave."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import scenemem

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize(
    "answers",
    sorted(STORED.glob("*-kinds/*.npz")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_stored_and_newly_written_memories_give_the_same_answers(answers, monkeypatch):
    monkeypatch.chdir(answers.parent)
    expected = dict(np.load(answers))
    model, poses = scenemem.load(str(expected["weights"])), expected["poses"]
    written = model.new_memory(views=0)
    written.write(expected["images"][:2], poses[:2])
    for memory in (model.load_memory(answers.with_suffix(".memory")), written):
        np.testing.assert_allclose(memory.values[::7], expected["cells"], atol=2e-3, rtol=1e-3)
        np.testing.assert_allclose(memory.read(poses[2:]), expected["codes"], atol=2e-3)
        renders = memory.render(poses[2:], torch.Generator().manual_seed(0))
        np.testing.assert_allclose(renders.astype(int), expected["renders"], atol=1)


@pytest.mark.parametrize("stored", sorted(STORED.glob("*-kinds")), ids=lambda path: path.name)
def test_the_command_that_began_a_run_finishes_it(stored, tmp_path, monkeypatch, run):
    def distance(weights):
        finished = scenemem.load("finished.safetensors").named_parameters()
        return sum((weights[name] - each).square().sum() for name, each in finished).sqrt()

    monkeypatch.chdir(shutil.copytree(stored, tmp_path / "stored"))
    halfway = torch.load("stopped/checkpoint.ckpt")["state_dict"]
    halfway = {name.removeprefix("model."): each for name, each in halfway.items()}
    command = *Path("command.txt").read_text().split(), "stopped"
    assert "40 steps" in run(*command)
    assert distance(scenemem.load("stopped").state_dict()) < 0.05 * distance(halfway)
    assert "40 steps" in run(*command)
