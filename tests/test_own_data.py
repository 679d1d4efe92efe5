"""Datasets in other units, axes, shapes and conventions."""

import json
import shlex

import numpy as np
import pytest
import tyro
from scipy.spatial.transform import Rotation

import scenemem
from scenemem import geometry
from scenemem.cli.main import main
from scenemem.data import check
from scenemem.data.conventions import Convention
from scenemem.data.sources import open_source
from scenemem.data.store import write_dataset
from scenemem.data.streams import Split, stream
from scenemem.frames import Frames

Y_UP = np.array([[1.0, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])


@pytest.fixture(scope="module")
def scenes():
    return list(stream("maze-local", Split.TRAIN, 60, views=32))


def written(path, scenes, change=lambda poses: poses, crop=np.s_[:]):
    write_dataset(path, (Frames(each.images[crop], change(each.poses.copy())) for each in scenes))
    return path


def headings(change):
    return lambda poses: geometry.ground_to_matrix(
        geometry.matrix_to_ground(poses) * (1, 1, change), 0.5
    )


def w_first(poses):
    numbers = Rotation.from_matrix(poses[:, :3, :3]).as_quat(scalar_first=True)
    return geometry.compose(Rotation.from_quat(numbers).as_matrix(), poses[:, :3, 3])


MISTAKES = {
    "--mirror-yaw": headings(-1),
    "--angles degrees": headings(180 / np.pi),
    "--world-to-camera": np.linalg.inv,
    "--axes opengl": lambda poses: poses @ np.diag([1, -1, -1, 1]),
    "--quaternion wxyz": w_first,
}


@pytest.mark.parametrize("option", MISTAKES)
def test_check_names_the_option_that_mends_a_planted_mistake(scenes, tmp_path, option, monkeypatch):
    monkeypatch.setattr(check, "_PAIRS", 80)
    verdict = check.check_poses(open_source(written(tmp_path / "a.h5", scenes, MISTAKES[option])))
    assert verdict.outcome == "disagree"
    assert verdict.explanation.endswith(f"with: {option}")
    if "degrees" not in option:
        mend, true = tyro.cli(Convention, args=shlex.split(option)), scenes[0].poses
        np.testing.assert_allclose(mend.apply(MISTAKES[option](true.copy())), true, atol=1e-9)


def test_checks_exit_status_and_its_advice_to_undo_an_option(
    scenes, tmp_path, run, capsys, monkeypatch
):
    monkeypatch.setattr(check, "_PAIRS", 60)
    monkeypatch.chdir(tmp_path)
    result = json.loads(run("check", written(tmp_path / "clean.h5", scenes), "--json"))
    assert (result["outcome"], result["scenes"], result["up"]) == ("agree", 60, [0, 0, 1])
    assert (tmp_path / "clean-check.png").exists()
    assert "to tell" in run("check", written(tmp_path / "few.h5", [scenes[0][:2]]))
    arrays = [each.images for each in scenes], [each.poses for each in scenes]
    scenemem.import_arrays(*arrays, "wrong.h5", axes="opengl")
    with pytest.raises(SystemExit, match="1"):
        run("check", "wrong.h5")
    assert "with: --axes opencv\n" in capsys.readouterr().out


def test_geometry_follows_the_datas_scale_and_up_axis(scenes, tmp_path, run):
    def elsewhere(poses):
        poses[:, :3, 3] *= 20
        return Y_UP @ poses

    models, scores = [], []
    for name, change in (("plain", np.copy), ("other", elsewhere)):
        data = written(tmp_path / f"{name}.h5", scenes[:20], change)
        run(
            "train",
            "smn",
            "--data",
            data,
            "--init",
            "smn-maze",
            "--steps",
            1,
            "--out",
            tmp_path / name,
        )
        models.append(scenemem.load(tmp_path / name))
        scores.append(json.loads(run("evaluate", tmp_path / name, "--data", data, "--json")))
    plain, other = (model.config.lattice for model in models)
    assert (plain.spacing, plain.floor, plain.top) == (0.25, 0, 1)  # The weights' own, kept.
    assert (other.spacing, other.top) == pytest.approx((20 * plain.spacing, 20 * plain.top), 0.1)
    assert models[1].config.up == (0, 1, 0)
    assert scores[1]["rmse"] == pytest.approx(scores[0]["rmse"], 0.1)
    assert scores[0]["rmse"] < 0.6 * scores[0]["mean_image"]["rmse"]
    memory = models[1].new_memory()
    memory.write(scenes[0].images, elsewhere(scenes[0].poses.copy()))
    assert memory.keys[:, 1].min() == pytest.approx(other.floor)


@pytest.mark.parametrize("size", [(128, 128), (48, 80)])
def test_other_frames_train_and_a_useless_model_is_not_passed_quietly(
    scenes, tmp_path, capsys, size
):
    rows, columns = (np.arange(side) * 64 // side for side in size)
    data = written(tmp_path / "a.h5", scenes[:2], crop=np.s_[:, rows[:, None], columns])
    given = "--geometry.spacing", "0.3", "--geometry.top", "1.5"
    main(
        [
            "train",
            "smn",
            "--data",
            str(data),
            "--steps",
            "2",
            *given,
            "--out",
            str(tmp_path / "run"),
        ]
    )
    said = capsys.readouterr().err
    assert "cells are 0.3 apart" in said
    assert "to 1.5" in said
    model = scenemem.load(tmp_path / "run")
    assert model.new_memory().render(np.zeros(3)).shape == (*size, 3)
    main(["train", "gqn", "--data", str(data), "--steps", "1", "--out", str(tmp_path / "gqn")])
    assert "WARNING: this model is no better than the mean image" in capsys.readouterr().err


def test_one_long_recording_is_drawn_in_stretches_and_validated_on_others(tmp_path):
    poses = geometry.ground_to_matrix(np.arange(3000)[:, None] * [1.0, 0, 0], 0.5)
    write_dataset(tmp_path / "a.h5", [Frames(np.zeros((3000, 16, 16, 3), np.uint8), poses)])
    source, rng = open_source(tmp_path / "a.h5"), np.random.default_rng(0)
    draws = np.array([source.draw(rng, 24).poses[:, 0, 3] for _ in range(300)])
    assert np.ptp(draws, axis=1).max() < 300
    assert np.ptp(draws) > 2800
    trials = list(source.validation())
    assert len(trials) == 8
    for context, queries in trials:
        first = queries.poses[0, 0, 3]
        for frames in (draws, context.poses[:, 0, 3]):
            assert not ((frames >= first) & (frames < first + 20)).any()
    folds = list(source.test_stretches(20))
    assert folds[1].target.poses[[0, 19, 20], 0, 3].tolist() == [20, 39, 120]
    assert [len(context) for context, _ in folds] == [2400] * 5


def test_the_nearest_stored_view_is_scored_beside_the_model(scenes, tmp_path, run):
    # Each query repeats a context view.
    data = written(tmp_path / "a.h5", [scenes[0][np.array([0, 1, 2, 3, 2, 0])]])
    result = json.loads(run("evaluate", "smn-maze", "--data", data, "--context", 4, "--json"))
    assert result["nearest_view"]["rmse"] == 0 < result["rmse"]
