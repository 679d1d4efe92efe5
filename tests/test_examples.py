"""The examples that users copy, run briefly."""

import importlib
import runpy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from PIL import Image

import scenemem
from scenemem.extras import needs
from scenemem.models import weights

ROOT = Path(__file__).parent.parent


@pytest.mark.filterwarnings("ignore:.*mini-batch")
@pytest.mark.parametrize("learner", ["ppo", "a2c", "sac"])
def test_stable_baselines_learners_train_on_the_wrapper(learner, monkeypatch):
    make_vec = gymnasium.make_vec
    monkeypatch.setattr(
        gymnasium, "make_vec", lambda *a, **k: make_vec(*a, **k, max_episode_steps=40)
    )
    example = runpy.run_path(ROOT / "examples" / "sb3_agents.py")
    assert 0 <= example["main"](learner, steps=128, worlds=2, episodes=2) <= 15


@pytest.mark.parametrize("script", sorted(ROOT.glob("viz/*.py")), ids=lambda path: path.name)
def test_the_picture_examples_draw_something(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(script)
    assert np.asarray(Image.open(tmp_path / f"{script.stem}.png")).std() > 10


@pytest.mark.parametrize("kind", ["resnet-smn", "slots"])
def test_a_registered_model_trains_loads_and_is_wrapped(kind, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(weights, "_KINDS", dict(weights._KINDS))
        runpy.run_path(ROOT / "examples" / "own_model.py")["main"](kind, tmp_path, steps=2)
        model = scenemem.load(tmp_path)
    assert type(model).__name__.lower() == kind.replace("-", "")
    env = scenemem.SceneMemoryWrapper(gymnasium.make("scenemem/Collect-v0"), model)
    assert env.reset(seed=0)[0]["memory"].std() > 0
    with pytest.raises(ValueError, match=r"weights\.safetensors: .*register_model"):
        scenemem.load(tmp_path)


def test_the_pose_example_corrects_most_of_its_error():
    example = runpy.run_path(ROOT / "examples" / "refine_pose.py")
    turn, shift = example["error"].detach().view(2, 3).norm(dim=1)
    assert turn < 0.01  # From 0.032,
    assert shift < 0.03  # and 0.1.


def test_a_missing_extra_names_the_command_that_installs_it():
    with pytest.raises(ModuleNotFoundError, match="pip install 'stable-baselines3>="), needs("sb3"):
        importlib.import_module("not_installed")
