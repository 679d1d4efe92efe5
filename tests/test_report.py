import shutil
from functools import partial

import pytest
from test_viewer import browser_page

from scenemem.pretrain.evaluate import evaluate
from scenemem.viz import panel, report, room


@pytest.mark.parametrize(
    ("score", "error", "expected"),
    [(6.1, 0.4, "higher"), (5.9, 0.4, "unclear"), (3.9, 0.4, "lower"), (15, None, "unclear")],
)
def test_a_difference_counts_past_twice_its_standard_error(score, error, expected):
    chance = {"return": 5.0, "return_se": 0.3}  # With 0.4, a difference has an error of 0.5.
    assert report.verdict({"return": score, "return_se": error}, chance, "return") == expected


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
def test_the_report_of_a_demo_too_short_to_learn(tmp_path, run, monkeypatch):
    monkeypatch.setattr(room, "remember_room", partial(room.remember_room, frames=40))
    monkeypatch.setattr(report, "_FLIGHT_FRAMES", 3)
    monkeypatch.setattr(report, "evaluate", partial(evaluate, context=1))
    monkeypatch.setattr(panel, "walk", partial(panel.walk, steps=12))
    monkeypatch.setattr("scenemem.data.sources.TEST_SCENES", 3)
    out = tmp_path / "a <b> demo"
    run("demo", "--model-minutes", 0.005, "--agent-minutes", 0.005, "--episodes", 2, "--out", out)
    with browser_page() as page:
        page.goto((out / "report.html").as_uri())
        text = page.inner_text("body")
        assert page.inner_text("h2") == "A place, remembered with no training"
        assert page.locator("img").first.bounding_box()["y"] < 300
        assert f"scenemem view '{out / 'room.memory'}'" in text
        assert "has learned" not in text
        assert "more --agent-minutes" in text
        terms = " ".join(page.locator("dt").all_inner_texts())
        assert all(term in terms for term in ("RMSE", "MAE", "PSNR", "SSIM", "±", "return"))
        for picture in page.locator("img").all():
            # Shown, and hardly shrunk, so that its labels can be read.
            assert (
                0 < 0.75 * picture.evaluate("x => x.naturalWidth") < picture.bounding_box()["width"]
            )
    curve = report.figures.learning_curves({"agent": report.read_curves(out / "agent")})
    assert len(curve.axes[0].lines[0].get_xdata()) > 0
