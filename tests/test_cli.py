import subprocess
import sys
from pathlib import Path

import pytest

from scenemem.cli import recipes
from scenemem.cli.main import COMMANDS
from scenemem.data.store import SceneFile, write_dataset
from scenemem.frames import Frames
from scenemem.pretrain.config import PRESETS

ROOT = Path(__file__).parent.parent


def test_help_needs_no_torch():
    script = f"""
import contextlib, sys
from scenemem.cli.main import main
for command in {list(COMMANDS)}:
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
assert "torch" not in sys.modules
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.count("usage: scenemem") == len(COMMANDS)


@pytest.mark.parametrize("recipe", sorted(ROOT.glob("train/*.json")), ids=lambda path: path.name)
def test_training_recipes_run(recipe, tmp_path, run, monkeypatch):
    monkeypatch.setattr("scenemem.data.sources._VALIDATION_SCENES", 1)  # A building takes seconds.
    start = ["--init", "smn-maze"] * ("init" in recipe.read_text("utf-8"))
    assert "2 steps" in run("train", recipe, "--steps", 2, *start, "--out", tmp_path)


def test_the_shipped_agents_recipe_runs(tmp_path, run):
    recipe = ROOT / "train" / "agents" / "collector.json"
    assert "64 steps" in run("train-agent", recipe, "--steps", 64, "--out", tmp_path)


@pytest.mark.parametrize("recipe", sorted(ROOT.glob("datasets/*.json")), ids=lambda path: path.name)
def test_dataset_recipes_run(recipe, tmp_path, run):
    run("generate", recipe, "--scenes", 2, "--out", tmp_path / "data.h5")
    assert len(SceneFile(tmp_path / "data.h5")) == 2


def test_flags_override_a_recipe_which_overrides_its_preset(tmp_path):
    recipe = tmp_path / "recipe.json"
    text = '{"preset": "GQN ",\r\n "steps": 7, "seed": 3, "model": {"lattice": {"reach": 5}}}\r\n'
    recipe.write_text(text, "utf-8-sig")
    config, _ = recipes.parse("train", PRESETS, [str(recipe), "--minutes", "2", "--out", "x"], "")
    assert (config.model.kind, config.model.lattice.reach) == ("gqn", 5)
    assert (config.minutes, config.steps, config.seed) == (2, None, 3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"stpes": 3}', "unknown setting 'stpes'"),
        ('{"steps": "3"}', "steps must be"),
        ('{"model": {"channels": true}}', "model.channels must be int"),
        ('{"steps": 3,}', "not valid JSON"),
        ('{"preset": "nerf"}', "is none of"),
        ('{"minutes": NaN}', "above 0"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_cause(tmp_path, refused, text, cause):
    (tmp_path / "recipe.json").write_text(text)
    assert cause in refused("train", tmp_path / "recipe.json", "--out", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_bad_data_and_weights_get_one_line_and_leave_no_output(tmp_path, refused, scene):
    data, out = tmp_path / "data.h5", tmp_path / "run"
    assert "no such file or set" in refused("train", "smn", "--data", data, "--out", out)
    assert "no such file" in refused("evaluate", out, "--data", "rfc")
    assert "no such file" in refused("train-agent", "smn-dqn-ent", "--model", data, "--out", out)
    write_dataset(data, [Frames(scene.images[:, :30], scene.poses)])
    assert "multiples of 16" in refused("train", "smn", "--data", data, "--out", out)
    assert "model takes (64, 64)" in refused("evaluate", "smn-maze", "--data", data)
    high = scene.poses.copy()
    high[:, 2, 3] = 9
    write_dataset(data, [Frames(scene.images, high)], overwrite=True)
    assert "height 9" in refused("evaluate", "smn-maze", "--data", data)
    assert "cannot give 24" in refused("evaluate", "smn-maze", "--data", data, "--context", 24)
    (tmp_path / "part.h5").write_bytes(data.read_bytes()[:5000])
    assert "part.h5: cut" in refused("train", "smn", "--data", tmp_path / "part.h5", "--out", out)
    assert not out.exists()
