"""What makes the paper's comparison fair: baselines that use the query, and honest scores."""

import json
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch

import scenemem
from scenemem import geometry
from scenemem.cli import recipes
from scenemem.data.sources import open_source
from scenemem.data.store import write_dataset
from scenemem.frames import Frames, Trial
from scenemem.frames.visibility import seen_before
from scenemem.models import weights
from scenemem.models.config import PRESETS as MODELS
from scenemem.models.config import ModelConfig, TeachingConfig
from scenemem.pretrain.config import PRESETS
from scenemem.pretrain.lesson import Sampling
from scenemem.pretrain.lessons.batches import Batches
from scenemem.pretrain.moves import Moves
from scenemem.pretrain.optimisers import OPTIMISERS
from scenemem.pretrain.scores import image_scores, nearest_views

ROOT = Path(__file__).parent.parent


def facing_a_wall(sideways, depth):
    """A camera of 90° that looks along x, from `sideways` to the left of the origin."""
    pose = geometry.ground_to_matrix(np.array([[0, sideways, 0]]), 0.0)
    lens, depth = np.array([[8.0, 8, 8, 8]]), np.broadcast_to(depth, (1, 16, 16)).astype("f4")
    return Frames(np.zeros((1, 16, 16, 3), np.uint8), pose, lens, depth)


def test_seen_pixels_are_those_of_the_shared_wall_that_nothing_hid():
    target = facing_a_wall(0, 2.0)  # It sees 4 units of wall, in 16 columns.
    assert seen_before(facing_a_wall(1, 2.0), target)[0, 5].tolist() == [True] * 12 + [False] * 4
    screened = facing_a_wall(0, np.where(np.arange(16) < 6, 1.0, 2.0))
    assert seen_before(screened, target)[0, 5].tolist()[:5] == [False] * 5
    assert seen_before(screened, target)[0, :, 7:].all()
    assert not seen_before(facing_a_wall(0, np.inf), facing_a_wall(0, np.inf)).any()
    assert seen_before(target.bare(), target) is None


def test_scores_on_seen_pixels_ignore_the_others():
    true, seen = np.full((2, 32, 32, 3), 100, np.uint8), np.zeros((2, 32, 32), bool)
    seen[0, :, :8] = True
    rendered = np.where(seen[..., None], true + 3, true + 90)
    assert image_scores(rendered, true, seen)["seen_rmse"] == pytest.approx(3)
    assert "seen_rmse" not in image_scores(rendered, true, np.zeros_like(seen))


def test_the_nearest_view_is_the_same_however_the_scene_lies_and_whatever_its_unit():
    rng = np.random.default_rng(0)
    for trial in islice(open_source("maze-base").test(), 5):
        parts = [part.moved(geometry.ground_motion(np.array([9, -40, 0.8]))) for part in trial]
        scale = np.where(np.indices((4, 4))[1] == 3, [[rng.uniform(0.1, 50)]] * 3 + [[1]], 1)
        scaled = Trial(*(replace(part, poses=part.poses * scale) for part in parts))
        assert np.array_equal(nearest_views(scaled), nearest_views(trial))


def test_all_models_get_the_same_turns_and_fixed_memories_keep_their_centre():
    turned = TeachingConfig(turned=True)
    fixed = weights.build(replace(MODELS["gqn"], teaching=turned))
    fixed.centre.copy_(torch.tensor([3.0, 4, 0.5]))
    ours, theirs = (
        Moves.suiting(model).draw(np.random.default_rng(1))
        for model in (weights.build(MODELS["smn-attention"]), fixed)
    )
    assert np.allclose(ours[:3, :3], theirs[:3, :3])
    assert not np.allclose(ours[:3, :3], np.eye(3))
    assert theirs @ [3, 4, 0.5, 1] == pytest.approx([3, 4, 0.5, 1])
    assert not Moves.suiting(weights.build(MODELS["gqn"])).turned


def test_queries_start_near_the_context_and_end_anywhere():
    model, source = weights.build(MODELS["strgqn"]), open_source("maze-local")
    batch = Batches.suiting(model, source, Sampling(4, (2, 10), 8))(np.random.default_rng(0))

    def distance(progress):
        context, target, *_ = batch.eased(progress, until=0.7)
        assert np.array_equal(target.scenes, batch.target.scenes)
        gaps = np.linalg.norm(target.poses[:, None, :3, 3] - context.poses[:, :3, 3], axis=-1)
        return np.where(target.scenes[:, None] == context.scenes, gaps, np.inf).min(1).mean()

    assert distance(0) < distance(0.5) < distance(0.7) == distance(1)
    assert distance(0) < 0.6 * distance(1)


def test_an_untrained_strgqn_draws_a_view_on_the_side_where_it_lay():
    model = weights.build(MODELS["strgqn"])
    red_on_the_left = torch.zeros(1, 3, 64, 64)
    red_on_the_left[:, 0, :, :32] = 2
    tiles, scene = model.new_tiles(1), np.zeros(1, int)
    ahead, leftward = geometry.ground_to_matrix(np.array([[[0, 0, 0]], [[0, 0, 0.6]]]), 0.0)
    with torch.no_grad():
        model.write(tiles, red_on_the_left, ahead, scene)
        red = [model.load(tiles, at, scene).features[0, 0].mean(0) for at in (ahead, leftward)]
    assert red[0][:8].sum() > 2 * red[0][8:].sum()
    assert red[1].argmax() >= red[0].argmax() + 4


@pytest.mark.parametrize("kind", ["strgqn", "smn-attention", "gqn-nearest"])
def test_weights_of_the_papers_form_are_fine_tuned_under_the_usual_preset(kind, tmp_path):
    preset = MODELS[kind]
    plain = ModelConfig(kind, channels=preset.channels, tower=preset.tower, lattice=preset.lattice)
    start = weights.build(plain, seed=5)
    weights.save(start, tmp_path / "plain.safetensors")
    module = scenemem.SceneModule(kind, init=tmp_path / "plain.safetensors")
    assert module.model.digest() == start.digest()


def test_a_run_begun_before_the_presets_changed_continues_by_the_same_command(tmp_path, run):
    command = "train", "strgqn", "--data", "rfc", "--steps", 2, "--out", tmp_path
    plain = "--model.routing.aim", 0, "--model.routing.pose-input", "vector"
    run(*command, *plain, "--model.teaching.near-queries", 0)
    digest, record = scenemem.load(tmp_path).digest(), tmp_path / "config.json"
    older = json.loads(record.read_bytes())
    routing = older["model"]["routing"]
    del older["optimiser"], older["model"]["teaching"], routing["aim"], routing["pose_input"]
    record.write_text(json.dumps(older))
    assert "2 steps" in run(*command)
    assert scenemem.load(tmp_path).digest() == digest


@pytest.mark.parametrize(
    ("name", "first", "halfway", "last"),
    [("smn", 5e-5, 5e-5, 5e-5), ("strgqn", 5e-5, 5e-5, 5e-5), ("gqn", 5e-4, 2.1875e-4, 5e-5)],
)
def test_the_papers_recipes_have_the_papers_rates(name, first, halfway, last):
    recipe = ROOT / "train" / "paper" / f"{name}.json"
    config, _ = recipes.parse("train", PRESETS, [str(recipe), "--out", "x"], "")
    optimiser = OPTIMISERS[config.optimiser]
    rates = [config.learning_rate * optimiser.rate(0, progress) for progress in (0, 0.5, 1)]
    assert rates == pytest.approx([first, halfway, last])


def test_adam_moves_every_weight_by_its_rate_at_first(tmp_path, run):
    settings = "--optimiser", "adam", "--learning-rate", 1e-4, "--steps", 1, "--data", "rfc"
    run("train", "gqn", *settings, "--out", tmp_path)
    before, after = weights.build(MODELS["gqn"]), scenemem.load(tmp_path)
    moved = (after.decoder.head.weight - before.decoder.head.weight).detach().abs()
    assert moved.median().item() == pytest.approx(1e-4, rel=0.01)


def test_several_models_are_scored_at_once_as_each_is_alone(tmp_path, scene, run):
    write_dataset(data := tmp_path / "data.h5", [scene[:14]])
    both = json.loads(run("evaluate", "smn-maze", "smn-rfc", "--data", data, "--json"))
    assert both["smn-rfc"] == json.loads(run("evaluate", "smn-rfc", "--data", data, "--json"))
    assert both["smn-rfc"]["nearest_view"] == both["smn-maze"]["nearest_view"]
    assert both["smn-maze"]["rmse"] < 0.9 * both["smn-maze"]["shuffled"]["rmse"]
    labels = [line[:16].strip() for line in run("evaluate", *both, "--data", data).splitlines()]
    assert labels[1:3] == ["smn-maze", "poses shuffled"]
