import json
import signal
import subprocess
import sys
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch

import scenemem
from scenemem.data.sources import open_source
from scenemem.data.store import write_dataset
from scenemem.files import tensor_files
from scenemem.frames import Frames
from scenemem.pretrain.config import PRESETS, TrainConfig
from scenemem.pretrain.evaluate import score
from scenemem.pretrain.moves import Moves
from scenemem.pretrain.train import train
from scenemem.runs import folder
from scenemem.runs.curves import read_curves

TINY = "--data", "rfc", "--context", "1", "1", "--queries", "1", "--threads", "2"


def digest(run):
    return scenemem.load(run).digest()


@pytest.mark.long
def test_a_short_run_beats_the_mean_image_and_finds_the_field_of_view(tmp_path):
    smn = PRESETS["smn"].model
    model = replace(smn, ray=replace(smn.ray, initial_fov=60), recall=None)
    train(TrainConfig(data="maze-local", steps=350, model=model), tmp_path)
    model, trials = scenemem.load(tmp_path), list(islice(open_source("maze-local").test(), 20))
    errors = np.stack([trial.target.images for trial in trials]) - model.mean_image.double().numpy()
    mean_image = np.sqrt(np.square(errors).mean((2, 3, 4))).mean()
    rng, moves = np.random.default_rng(0), Moves(turned=True, shift=1000)
    assert (
        score(model, [trial.moved(moves.draw(rng)) for trial in trials])["rmse"] < 0.8 * mean_image
    )
    assert abs(model.controller.camera.field_of_view - 80) < 10
    assert read_curves(tmp_path)["camera/field_of_view"][1, 0] < 62


@pytest.mark.parametrize("decoder", ["direct", "convdraw"])
@pytest.mark.parametrize("name", ["gqn", "gqn-nearest", "strgqn", "smn-attention", "smn"])
def test_every_model_trains_and_is_scored_from_a_file(name, decoder, scene, tmp_path, run):
    data, out = tmp_path / "data.h5", tmp_path / "run"
    write_dataset(data, [Frames(scene.images[:5, 8:40], scene.poses[:5])])
    run("train", name, "--data", data, "--steps", 3, "--model.decoder", decoder, "--out", out)
    result = json.loads(run("evaluate", out, "--data", data, "--json"))
    assert 0 < result["mae"] <= result["rmse"] < 255
    assert ("elbo_nats" in result) == (decoder == "convdraw")


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_a_run_stopped_three_ways_ends_as_an_unbroken_one(tmp_path, run):
    model = "smn", "--model.decoder", "convdraw"
    command = "train", *model, *TINY, "--workers", "1", "--steps", "20", "--out"
    run(*command, tmp_path / "unbroken")
    out, checkpoint = tmp_path / "broken", tmp_path / "broken" / folder.CHECKPOINT
    for number, status in ((signal.SIGINT, 130), (signal.SIGKILL, -9), (signal.SIGTERM, 143)):
        before = checkpoint.exists() and checkpoint.stat().st_mtime_ns
        with subprocess.Popen(
            [sys.executable, "-m", "scenemem", *command, out, "--checkpoint-seconds", "0.001"],
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            while process.poll() is None and before == (
                checkpoint.exists() and checkpoint.stat().st_mtime_ns
            ):
                time.sleep(0.01)
            process.send_signal(number)
            error = process.communicate(timeout=120)[1]  # It waits for the worker too.
        assert process.returncode == status, error
        assert number == signal.SIGKILL or "the same command continues" in error
        assert not (out / tensor_files.WEIGHTS).exists()
    run(*command, out)
    assert digest(out) == digest(tmp_path / "unbroken")


@pytest.mark.parametrize("name", ["smn", "gqn"])
def test_two_threads_take_the_step_that_one_does(name, tmp_path):
    # Recall learns from a few views of each half, and so from other views than of the whole.
    momenta, model = [], replace(PRESETS[name].model, recall=None)
    for threads in (1, 2):
        config = replace(PRESETS[name], model=model, data="rfc", steps=1, threads=threads)
        train(config, tmp_path / str(threads))
        saved = torch.load(tmp_path / str(threads) / folder.CHECKPOINT)["optimizer_states"][0]
        parts = (each.get("momentum", each.get("exp_avg")) for each in saved["state"].values())
        momenta.append(torch.cat([part.flatten() for part in parts]))
    assert (momenta[0] - momenta[1]).norm() < 0.01 * momenta[0].norm()


def test_two_processes_see_different_scenes_and_end_with_equal_weights(tmp_path):
    script = Path(__file__).with_name("two_processes.py")
    subprocess.run([sys.executable, script, tmp_path], check=True, timeout=240)
    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert len({*first["batches"], *second["batches"]}) == 8
    assert first["weights"] == second["weights"] == digest(tmp_path / "run") != first["start"]


def test_a_folder_is_never_taken_from_another_run(tmp_path, run, refused, scene):
    data, out = tmp_path / "data.h5", tmp_path / "run"
    write_dataset(data, [scene[:3]])
    command = "train", "smn", "--data", data, "--steps", 2, "--out"
    run(*command, out)
    before = digest(out)
    assert "2 steps" in run(*command, out)
    assert "differs in seed" in refused(*command, out, "--seed", 1)
    assert "not empty" in refused(*command, tmp_path)
    write_dataset(data, [scene[3:6]], overwrite=True)
    assert "differs in inputs" in refused(*command, out)
    assert digest(out) == before


def test_a_folder_in_use_is_refused(tmp_path):
    config = TrainConfig()
    with (
        folder.claim(tmp_path, config, {}),
        pytest.raises(ValueError, match="still going"),
        folder.claim(tmp_path, config, {}),
    ):
        pass


@pytest.mark.filterwarnings("ignore:invalid value", "ignore:divide by zero")
def test_divergence_stops_with_its_cause_and_keeps_a_sound_checkpoint(tmp_path, run, capsys):
    flags = "--steps", 50, "--learning-rate", 1e12, "--checkpoint-seconds", 1e-6
    with pytest.raises(SystemExit, match="1"):
        run("train", "smn", *TINY, *flags, "--out", tmp_path)
    assert "diverged at step" in capsys.readouterr().err.splitlines()[-1]
    state = torch.load(tmp_path / folder.CHECKPOINT, weights_only=True)["state_dict"]
    assert all(tensor.isfinite().all() for tensor in state.values())
    assert not (tmp_path / tensor_files.WEIGHTS).exists()


def test_init_starts_from_the_given_weights(tmp_path, run, refused, model):
    run("train", "smn", *TINY, "--steps", 2, "--init", "smn-maze", "--out", tmp_path / "a")
    tuned = scenemem.load(tmp_path / "a")
    assert 0 < (tuned.fill.head.weight - model.fill.head.weight).abs().max() < 1e-3
    assert "another kind" in refused("train", "gqn", "--init", "smn-maze", "--out", tmp_path / "b")


def test_a_runs_own_config_is_a_recipe_for_the_same_weights(tmp_path, run):
    run("train", "strgqn", *TINY, "--steps", 3, "--seed", 4, "--out", tmp_path / "a")
    run("train", tmp_path / "a" / "config.json", "--out", tmp_path / "b")
    assert digest(tmp_path / "a") == digest(tmp_path / "b")
