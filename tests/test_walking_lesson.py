"""How `smn-any` learns: from depth where the data has it, and else from images and poses."""

import numpy as np
import pytest
import torch
from boxes import PILLAR, ROOM, circling, photograph

import scenemem
from scenemem.models import weights
from scenemem.models.config import PRESETS
from scenemem.pretrain.lessons import pool
from scenemem.pretrain.lessons.examples import examples, hindsight
from scenemem.pretrain.lessons.walking import WalkingLesson
from scenemem.pretrain.muon import MuonAdamW


@pytest.fixture(scope="module")
def walk():
    return photograph(ROOM, [PILLAR], circling(36)[:12])


def test_examples_pair_each_view_with_its_own_truth(walk):
    model, asked = scenemem.load("smn-any"), np.arange(12) % 4 == 2
    steps = examples(model, walk, walk.depth, asked, np.random.default_rng(0))
    made = [example for step in steps for example in step]
    assert sum("target" in example for example in made) >= asked.sum()
    for example in made:  # The memory was given exact depth, so its guesses are the truth.
        guess = example["nearness"] if "target" in example else example["hint"][0]
        assert np.median(np.abs(guess / example["truth"] - 1)) < 0.05


def test_hindsight_is_true_where_it_is_given(walk):
    depth = hindsight(
        scenemem.load("smn-any"), scenemem.frames.Frames(walk.images, walk.poses, walk.intrinsics)
    )
    assert (depth > 0).mean() > 0.5
    assert np.median(np.abs(depth / walk.depth - 1)[depth > 0]) < 0.05


def test_new_weights_learn_from_a_plain_batch(walk):
    model = weights.build(PRESETS["smn-any"])
    lesson, optimiser = WalkingLesson(model), MuonAdamW(model, model.hidden_weights(), 3e-3)
    batch = {name: getattr(walk, name)[None] for name in ("images", "poses", "intrinsics", "depth")}

    def loss_on_the_pool():
        lesson._pool._rng = np.random.default_rng(0)
        return lesson.losses({"fresh": {}}, 0, None)["loss"]

    lesson.losses(batch, 0, None)
    before = loss_on_the_pool().item()
    for _ in range(40):
        optimiser.zero_grad()
        loss_on_the_pool().backward()
        optimiser.step()
    assert loss_on_the_pool() < 0.8 * before


def test_the_shipped_weights_adapt_to_images_and_poses_and_still_open_old_memories(
    walk, run, tmp_path
):
    scenemem.import_arrays(walk.images, walk.poses, tmp_path / "mine.h5")
    memory = scenemem.load("smn-any").new_memory()
    memory.write(walk.images[:3], walk.poses[:3])
    memory.save(tmp_path / "old.memory")
    run(
        "train",
        "--init",
        "smn-any",
        "--data",
        tmp_path / "mine.h5",
        "--steps",
        4,
        "--out",
        tmp_path / "run",
    )
    adapted = scenemem.load(tmp_path / "run")
    assert 0 < (adapted.parallax.stem.weight - memory.model.parallax.stem.weight).abs().max() < 0.01
    assert adapted.load_memory(tmp_path / "old.memory").entropy() == pytest.approx(memory.entropy())


def test_the_pool_keeps_the_newest_examples_that_fit(monkeypatch):
    monkeypatch.setattr(pool, "_HOST_BYTES", 5 * 8)
    examples = pool.Pool()
    for start in (0, 3, 6):
        examples.add("a", {"number": torch.arange(start, start + 3)})
    assert set(examples.draw("a", 200)["number"].tolist()) == {4, 5, 6, 7, 8}
    assert examples.draw("b", 1) is None
