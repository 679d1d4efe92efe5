"""The adapter for Memory Maze, and the example that uses it."""

import importlib
import shutil
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from scenemem.data.store import SceneFile


@pytest.fixture
def adapter(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "examples")
    return importlib.import_module("memory_maze_env")


@pytest.fixture
def installed(adapter):
    if not shutil.which(adapter.PYTHON):
        pytest.skip("`make memory-maze` has not been run")


@pytest.mark.usefixtures("installed")
def test_walking_into_the_target_is_rewarded_and_the_border_shows_the_next(adapter):
    with adapter.MemoryMaze(size=11) as env:
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(0)
        first, info = env.reset(seed=2)
        assert info["maze_layout"].shape == (11, 11)
        with pytest.raises(ValueError, match="from 0 to 5"):
            env.step(-1)
        seen, reward, target = first, 0, info["target_pos"]
        for _ in range(60):
            right, _, ahead = (np.linalg.inv(seen["pose"]) @ [*target, 0.45, 1])[:3]
            action = 1 if abs(right) < 0.3 * ahead else 3 if right > 0 else 2
            seen, reward, _, _, info = env.step(action)
            if reward:
                break
    assert reward == 1
    assert np.linalg.norm(info["agent_pos"] - target) < 0.7
    assert seen in env.observation_space
    assert not np.array_equal(seen["target_color"], first["target_color"])
    assert np.abs(seen["image"][~adapter.MASK] - 0.7 * 255 * seen["target_color"]).max() < 1.01


@pytest.mark.usefixtures("installed")
@pytest.mark.filterwarnings("ignore:.*mini-batch")
def test_memory_maze_goes_the_whole_way(tmp_path):
    importlib.import_module("another_simulator").main(tmp_path, 60, model_steps=2, agent_steps=16)
    assert SceneFile(tmp_path / "walks.h5").read(0).images.std() > 10
    assert (tmp_path / "ppo.zip").exists()


def test_a_wrong_interpreter_or_size_is_named(adapter, tmp_path):
    with pytest.raises(FileNotFoundError, match="make memory-maze"):
        adapter.MemoryMaze(python=tmp_path / "python")
    with pytest.raises(ValueError, match="size must be"):
        adapter.MemoryMaze(size=10)
    with (
        adapter.MemoryMaze(python=sys.executable) as env,
        pytest.raises(RuntimeError, match=r"status 1.* needs memory-maze"),
    ):
        env.reset()
