import io

import numpy as np
import pytest
from PIL import Image

from scenemem.data.store import write_dataset
from scenemem.models import weights
from scenemem.models.config import PRESETS
from scenemem.sim import rooms
from scenemem.viz import plots
from scenemem.viz.panel import Watcher
from scenemem.viz.tours import DataTour, open_tour


@pytest.mark.parametrize("kind", ["views", "memory", "entropy", "walk"])
def test_pictures_of_a_users_file(kind, scene, tmp_path, run):
    write_dataset(tmp_path / "a.h5", [scene[:6]])
    out = tmp_path / ("a.gif" if kind == "walk" else "a.png")
    run("plot", kind, "smn-maze", "--data", tmp_path / "a.h5", "--out", out)
    picture = Image.open(out)
    assert np.asarray(picture.convert("L")).std() > 10
    assert picture.n_frames == (3 if kind == "walk" else 1)


def test_paths_and_curves(tmp_path, run):
    run("train", "gqn", "--steps", 10, "--out", tmp_path / "run $_$")
    run("plot", "curves", tmp_path / "run $_$", "--out", tmp_path / "a.svg")
    assert len(plots.curves(tmp_path / "run $_$").axes[0].lines[0].get_xdata()) == 1
    figure = plots.paths("oracle", "random")
    assert figure.axes[0].get_title() == "oracle: 15"


def test_the_ray_controllers_picture_is_a_frustum_of_rays():
    mask, _, rays = (
        dots for axes in plots.controller("smn-maze").axes[:2] for dots in axes.collections
    )
    x, y = mask.get_offsets().T
    edge = y * np.tan(np.radians(40))
    assert mask.get_array()[(np.abs(x) < edge) & (np.hypot(x, y) < 5.5)].min() > 0.99
    assert mask.get_array()[np.abs(x) > edge + 0.2].max() == 0
    x, y = rays.get_offsets().T
    expected = (x / y / np.tan(np.radians(40))).clip(-15 / 16, 15 / 16)
    np.testing.assert_allclose(rays.get_array(), expected, atol=0.03)


def test_the_attention_model_has_pictures_too_and_gqn_says_why_not(tmp_path, run, refused):
    for name in ("smn-attention", "gqn"):
        weights.save(weights.build(PRESETS[name]), tmp_path / name)
    for kind, cause in (("controller", "only the SMN models"), ("memory", "no cells")):
        run("plot", kind, tmp_path / "smn-attention", "--out", tmp_path / "a.png")
        assert cause in refused("plot", kind, tmp_path / "gqn", "--out", tmp_path / "a.png")
    before = (tmp_path / "gqn").read_bytes()
    assert "must end in" in refused("plot", "views", "smn-maze", "--out", tmp_path / "gqn")
    assert (tmp_path / "gqn").read_bytes() == before


def test_the_panels_render_is_made_before_its_frame_is_written(model):
    watcher, memory = Watcher(model, DataTour("maze-walk")), model.new_memory()
    memory.write(watcher.moment.image, watcher.moment.pose)
    watcher.advance()
    np.testing.assert_array_equal(watcher.render, memory.render(watcher.moment.pose))


def test_figures_show_in_a_notebook():
    for figure in (plots.controller("smn-maze"), plots.entropy("smn-maze", context=3)):
        assert np.asarray(Image.open(io.BytesIO(figure._repr_png_()))).std() > 10


@pytest.mark.parametrize("kind", ["views", "memory", "entropy", "walk"])
def test_smn_any_draws_a_file_in_its_own_shape(kind, tmp_path, run):
    write_dataset(tmp_path / "a.h5", [rooms.walk(np.random.default_rng(0), 6, (48, 80))])
    out = tmp_path / ("a.gif" if kind == "walk" else "a.png")
    run("plot", kind, "smn-any", "--data", tmp_path / "a.h5", "--out", out)
    assert np.asarray(Image.open(out).convert("L")).std() > 10
    assert Watcher(*open_tour("smn-any", tmp_path / "a.h5")).render.shape == (48, 80, 3)
