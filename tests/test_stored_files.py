"""Files that earlier versions wrote must open whole; those of later versions are refused."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import scenemem
from scenemem import files
from scenemem.agents import weights as agent_weights
from scenemem.agents.off_policy.replay import Replay
from scenemem.agents.off_policy.replay_files import ReplayFiles
from scenemem.cli.main import main
from scenemem.data.store import SceneFile
from scenemem.files import tensor_files, versions
from scenemem.integrations import mazes
from scenemem.runs import folder
from scenemem.runs.config import read_record

STORED = sorted(path.parent for path in Path(__file__).parent.glob("stored/*/expected.npz"))


@pytest.fixture(params=STORED, ids=lambda path: path.name)
def expected(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "stored"))
    with np.load("expected.npz") as arrays:
        return dict(arrays)


def continued_run():
    main(["train", f"run/{folder.CONFIG}", "--out", "run"])
    return scenemem.load("run")


def stored_replay():
    replay = Replay(8, mazes.start(agent_weights.load("agent"), 1, 0).state.percept, discount=0.9)
    ReplayFiles(replay, Path("replay")).load(2)
    return replay


OPEN = {
    "dataset": lambda: SceneFile("dataset.h5"),
    "model": lambda: scenemem.load("model.safetensors"),
    "memory": lambda: scenemem.load("model.safetensors").load_memory("memory.safetensors"),
    "agent": lambda: agent_weights.load("agent"),
    "run": lambda: read_record("run/config.json"),
    "checkpoint": lambda: folder.AtomicCheckpoints().load_checkpoint(f"run/{folder.CHECKPOINT}"),
    "replay": stored_replay,
}


def test_a_dataset_a_model_and_a_memory_give_what_they_gave(expected):
    first, second = OPEN["dataset"]()
    np.testing.assert_array_equal(second.images, expected["images"])
    np.testing.assert_array_equal(second.poses, expected["poses"])
    written = OPEN["model"]().new_memory()
    written.write(first.images[0], first.poses[0])
    for memory in (OPEN["memory"](), written):
        assert memory.entropy() == pytest.approx(expected["entropy"], rel=1e-4)
        np.testing.assert_allclose(memory.render(first.poses) * 1.0, expected["renders"], atol=1)


def test_a_stopped_run_continues_toward_the_weights_that_it_would_have_had(expected):
    def flat(model):
        return torch.cat([parameter.flatten() for parameter in model.parameters()])

    final, halfway = OPEN["model"](), OPEN["model"]()
    state = OPEN["checkpoint"]()["state_dict"]
    halfway.load_state_dict({name.removeprefix("model."): each for name, each in state.items()})
    assert (flat(continued_run()) - flat(final)).norm() < 0.5 * (flat(halfway) - flat(final)).norm()


def test_an_agent_values_its_replay_as_it_did(expected):
    state = stored_replay().sample(1, 1, torch.Generator()).state
    np.testing.assert_allclose(
        OPEN["agent"]().policy.network(state), expected["q_values"], atol=1e-4
    )


@pytest.mark.parametrize("kind", files.VERSIONS)
def test_a_file_from_a_later_version_is_refused_by_name(kind, expected, monkeypatch):
    OPEN[kind]()
    monkeypatch.setitem(files.VERSIONS, kind, 0)
    with pytest.raises(ValueError, match=rf"\.\w+: {kind} format version \d.*upgrade scenemem"):
        OPEN[kind]()


def test_a_file_passes_through_each_upgrade_after_its_own_version(tmp_path, monkeypatch):
    def doubled(header, arrays):
        arrays["values"] = 2 * arrays["values"]

    def renamed(header, arrays):
        header["unit"], arrays["cells"] = header.pop("scale"), arrays.pop("values") + 1

    monkeypatch.setitem(versions.UPGRADES, "replay", [doubled, renamed])
    for version, cells in ((1, 7), (2, 4)):
        monkeypatch.setitem(files.VERSIONS, "replay", version)
        tensor_files.write(tmp_path / "old", "replay", {"values": torch.tensor(3)}, scale="m")
        monkeypatch.setitem(files.VERSIONS, "replay", 3)
        tensors, header = tensor_files.read(tmp_path / "old", "replay")
        assert (tensors, header["unit"], header["version"]) == ({"cells": cells}, "m", 3)


@pytest.mark.parametrize(
    ("name", "digest"), [("smn-maze", "4beba5aab1e6a79a"), ("smn-rfc", "77e00385c010daab")]
)
def test_shipped_models_answer_to_their_first_releases_digests(name, digest):
    assert scenemem.load(name).is_identified_by(digest)


def test_training_recall_alone_orphans_no_file(run, tmp_path):
    only = "--only", "recall", "--data", "maze-local", "--scenes", 1, "--steps", 1
    run("train", "--init", "smn-maze", *only, "--out", tmp_path / "more")
    before, after = scenemem.load("smn-maze"), scenemem.load(tmp_path / "more")
    before.recall = None
    assert after.is_identified_by(before.digest())
