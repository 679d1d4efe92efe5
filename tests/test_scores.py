import json

import numpy as np
import pytest

from scenemem.data.store import write_dataset
from scenemem.data.streams import Split, stream
from scenemem.frames import Frames, Trial
from scenemem.pretrain import evaluate


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    path = tmp_path_factory.mktemp("scores") / "data.h5"
    write_dataset(path, stream("maze-local", Split.TEST, 10, views=20))
    return path


def test_scores_and_their_errors_by_hand(model, scene, monkeypatch):
    def flat(*levels):
        images = np.stack([np.full((64, 64, 3), level, np.uint8) for level in levels])
        return Trial(scene, Frames(images, scene.poses[:2]))

    monkeypatch.setattr(evaluate, "predict", lambda *_: flat(100, 100).target.images)
    result = evaluate.score(model, [flat(110, 70), flat(60, 140)])
    # The images are 10, 30, 40 and 40 off; the scenes' means are 20 and 40.
    assert (result["rmse"], result["rmse_se"], result["mae"]) == pytest.approx((30, 10, 30))
    assert result["psnr"] == pytest.approx(np.mean(20 * np.log10(255 / np.array([10, 30, 40, 40]))))
    true = np.array([110, 70, 60, 140])
    luminance = (200 * true + 2.55**2) / (100**2 + true**2 + 2.55**2)
    assert result["ssim"] == pytest.approx(luminance.mean(), abs=2e-3)


def test_more_views_help_and_pose_noise_hurts(dataset, run):
    curves = "--context-curve", 1, 4, 10, "--noise-curve", 0, 0.3
    result = json.loads(run("evaluate", "smn-maze", "--data", dataset, *curves, "--json"))
    one, four, ten = (point["rmse"] for point in result["context_curve"])
    exact, noisy = (point["rmse"] for point in result["noise_curve"])
    assert result["mean_image"]["rmse"] > one > four > ten == exact == result["rmse"]
    assert noisy > 1.2 * exact


def test_turning_and_shifting_the_world_hardly_changes_the_score(model, dataset):
    still, moved = (evaluate.evaluate(model, dataset, move=move)["rmse"] for move in (False, True))
    assert still != moved
    assert still == pytest.approx(moved, rel=0.03)
