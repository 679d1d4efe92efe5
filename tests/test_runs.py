"""A run knows its data and its settings, and goes on under schedulers and in log files."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, replace

import numpy as np
import pytest

import scenemem
from scenemem import bars
from scenemem.data.store import SceneFile, write_dataset
from scenemem.data.streams import Split, stream
from scenemem.frames import Frames
from scenemem.pretrain.config import TrainConfig
from scenemem.pretrain.evaluate import evaluate
from scenemem.pretrain.train import train
from scenemem.runs import folder
from scenemem.runs.config import RunConfig
from scenemem.runs.curves import read_curves

QUICK = "--scenes", "1", "--context", "1", "1", "--queries", "1"


@pytest.fixture(scope="module")
def mazes(tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "mazes.h5"
    write_dataset(path, stream("maze-local", Split.TRAIN, 6))
    return path


@pytest.mark.parametrize("part", ["images", "poses", "intrinsics", "depth", "mask"])
def test_a_change_to_any_view_makes_another_dataset(part, scene, tmp_path):
    shape = scene.images.shape[:3]
    lens = np.tile([40.0, 40, 32, 32], (len(scene), 1))
    first = Frames(scene.images, scene.poses, lens, np.ones(shape, "f4"), np.ones(shape, bool))
    changed = getattr(first, part).copy()
    changed[7].flat[3] = not changed[7].flat[3] if part == "mask" else changed[7].flat[3] // 2 + 5
    for name, frames in (("a", first), ("same", first), ("b", replace(first, **{part: changed}))):
        write_dataset(tmp_path / name, [frames])
    identity = SceneFile(tmp_path / "a").identity()
    assert SceneFile(tmp_path / "same").is_identified_by(identity)
    assert not SceneFile(tmp_path / "b").is_identified_by(identity)


@dataclass(frozen=True, kw_only=True)
class Later(RunConfig):
    extra: int = 0


def test_a_run_keeps_the_default_of_a_setting_that_came_after_it(tmp_path):
    with folder.claim(tmp_path, RunConfig(steps=3), {}):
        pass
    preset = Later(extra=5)
    for _ in range(2):
        config = folder.as_begun(tmp_path, replace(preset, steps=3), preset)
        with folder.claim(tmp_path, config, {}):
            assert config == Later(steps=3, extra=0)
    chosen = folder.as_begun(tmp_path, Later(steps=3, extra=7), preset)
    with pytest.raises(ValueError, match="differs in extra"), folder.claim(tmp_path, chosen, {}):
        pass


def test_fine_tuning_starts_from_the_weights_score_at_any_scale(mazes, model, tmp_path):
    start = evaluate(model, mazes)["rmse"]
    config = TrainConfig(
        init="smn-maze", data=str(mazes), steps=1, learning_rate=1e-9, model=model.config
    )
    train(config, tmp_path / "same")
    tuned = scenemem.load(tmp_path / "same")
    assert tuned.config.lattice == model.config.lattice
    assert evaluate(tuned, mazes)["rmse"] == pytest.approx(start, rel=1e-3)

    scenes = list(SceneFile(mazes))
    for scene in scenes:
        scene.poses[:, :2, 3] *= 4
        scene.poses[:, 2, 3] = 0.5  # So that the weights' own heights would still do.
    write_dataset(tmp_path / "large.h5", scenes)
    train(replace(config, data=str(tmp_path / "large.h5")), tmp_path / "large")
    assert 0.7 < scenemem.load(tmp_path / "large").config.lattice.spacing < 1.5


def test_scores_keep_to_held_out_scenes_or_say_that_there_are_none(mazes, tmp_path, run):
    scenes = (Frames(s.images[:, ::4, ::4], s.poses) for s in stream("rfc", Split.TRAIN, 100, 0, 2))
    write_dataset(many := tmp_path / "many.h5", scenes)
    for _ in range(2):  # The second time finds it finished.
        run("train", "gqn", "--data", many, "--steps", 1, "--out", tmp_path / "a")
    command = "evaluate", tmp_path / "a", "--data", many, "--json"
    assert json.loads(run(*command))["scenes"] == 2
    assert json.loads(run(*command, "--all-scenes"))["scenes"] == 100

    run("train", "gqn", "--data", mazes, "--steps", 1, *QUICK, "--out", tmp_path / "b")
    tuning = "--init", tmp_path / "b", "--data", "rfc", "--steps", 1, *QUICK
    run("train", "gqn", *tuning, "--out", tmp_path / "c")
    for name in "bc":
        assert "training scenes" in evaluate(scenemem.load(tmp_path / name), mazes)["note"]
    assert "note" not in evaluate(scenemem.load("smn-maze"), mazes, context=14)


def test_scenes_too_short_to_score_are_counted(model, scene, tmp_path):
    write_dataset(tmp_path / "all.h5", [scene[:6], scene[:1], scene[:3]])
    write_dataset(tmp_path / "long.h5", [scene[:6]])
    result = evaluate(model, tmp_path / "all.h5")
    assert (result["scenes"], result["too_short"]) == (2, 1)
    for options in ({"context": 3}, {"hold_out": 3}):
        result = evaluate(model, tmp_path / "all.h5", **options)
        assert result["too_short"] == 2
        assert result["rmse"] == evaluate(model, tmp_path / "long.h5", **options)["rmse"]


def test_images_that_change_at_one_pose_are_refused(scene, tmp_path, refused):
    write_dataset(tmp_path / "a.h5", [Frames(scene.images, scene.poses[[0] * len(scene)])])
    error = refused("train", "smn", "--data", tmp_path / "a.h5", "--out", tmp_path / "run")
    assert "the images change while the pose never does" in error
    assert not (tmp_path / "run").exists()


def test_a_tilde_is_the_home_folder_for_every_file(tmp_path, monkeypatch, run, scene):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    run("train", "gqn", "--data", "rfc", *QUICK, "--steps", 1, "--out=~/run")
    assert {"checkpoint.ckpt", "config.json", "logs"} < set(os.listdir(home / "run"))  # noqa: PTH208
    scenemem.load("~/run").new_memory().save("~/a.memory")
    write_dataset("~/a.h5", [scene])
    with pytest.raises(ValueError, match="already exists"):
        write_dataset("~/a.h5", [scene])
    assert len(SceneFile("~/a.h5")) == 1
    assert list(tmp_path.iterdir()) == [home]


def test_a_run_in_a_slurm_job_is_plain_logs_and_saves_when_all_its_processes_are_told(tmp_path):
    job = {"NTASKS": "4", "PROCID": "2", "LOCALID": "2", "JOB_NAME": "job", "JOB_ID": "7"}
    command = "train", "gqn", "--data", "rfc", *QUICK, "--steps", "100000", "--workers", "1"
    table = tmp_path / "logs" / "version_0" / "metrics.csv"
    with subprocess.Popen(
        [sys.executable, "-m", "scenemem", *command, "--out", tmp_path],
        env=os.environ | {f"SLURM_{name}": value for name, value in job.items()},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        deadline = time.monotonic() + 120
        while process.poll() is None and not table.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGTERM)
        error = process.communicate(timeout=60)[1]
    assert process.returncode == 143, error
    assert folder.AtomicCheckpoints().load_checkpoint(tmp_path / folder.CHECKPOINT)["global_step"]
    with table.open() as rows:
        logged = [float(row["train/rmse"]) for row in csv.DictReader(rows) if row["train/rmse"]]
    assert logged
    assert logged == pytest.approx(read_curves(tmp_path)["train/rmse"][1].tolist())


def test_a_bar_in_a_log_file_is_a_line_a_minute(monkeypatch):
    clock, log = [0.0], io.StringIO()
    monkeypatch.setattr("tqdm.std.time", lambda: clock[0])
    monkeypatch.setattr(sys, "stderr", log)
    for _ in bars.progress_bar(range(2000), desc="working"):
        clock[0] += 0.1
    lines = log.getvalue().split("\n")
    assert [line[:12] for line in lines] == ["working:  30", "working:  60", "working:  90", ""]


def test_recall_alone_can_be_added_to_weights_that_lack_it_and_trained(tmp_path, run):
    run("train", "smn", "--model.recall", "off", *QUICK, "--steps", 1, "--out", tmp_path / "a")
    for name, steps in (("b", 1), ("c", 2)):
        adding = "--init", tmp_path / "a", "--only", "recall", "--threads", 2
        run("train", "smn", *adding, *QUICK, "--steps", steps, "--out", tmp_path / name)
    start, short, longer = (scenemem.load(tmp_path / name) for name in "abc")
    assert start.recall is None
    assert longer.identity() == start.identity()
    assert all(longer.get_parameter(name).equal(each) for name, each in start.named_parameters())
    assert longer.digest() != short.digest()
