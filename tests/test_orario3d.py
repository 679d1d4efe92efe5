import numpy as np
import pytest

from scenemem.data.store import SceneFile


def write_npz(path, blue=200, **changes):
    color = np.zeros((1, 2, 16, 16, 3), np.uint8)
    color[..., 0] = blue
    pose = np.array([[[2, 3, 0, 1, 0, 0, 0], [4, 5, 0, 0, 1, 0, 0]]], float)
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        np.savez(file, **{"color": color, "pose": pose} | changes)
    return path


def test_colours_and_poses_by_hand(tmp_path, run):
    run("import", write_npz(tmp_path / "a.npz"), "--out", tmp_path / "a.h5")
    (scene,) = SceneFile(tmp_path / "a.h5")
    assert scene.images[0, 0, 0].tolist() == [0, 0, 200]
    np.testing.assert_allclose(scene.poses[:, :3, 3], [[2, 3, 0.5], [4, 5, 0.5]])
    np.testing.assert_allclose(scene.poses[:, :3, 2], [[0, 1, 0], [1, 0, 0]], atol=1e-12)


def test_a_folder_as_people_keep_it(tmp_path, run):
    folder = tmp_path / "my scenes"
    write_npz(folder / "10.npz", blue=10)
    write_npz(folder / "2.NPZ", blue=2)
    write_npz(folder / ".trash" / "3.npz")
    for stray in ("._10.npz", ".DS_Store", "notes.txt"):
        (folder / stray).write_text("not data")
    run("import", folder, folder / "10.npz", "--out", tmp_path / "a.h5")
    assert [scene.images.max() for scene in SceneFile(tmp_path / "a.h5")] == [2, 10]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"pose": np.full((1, 2, 7), np.nan)}, "NaN"),
        ({"pose": np.ones((1, 2, 7))}, "not of the form"),
        ({"pose": np.zeros((1, 3, 7))}, "(1, 3, 7)"),
        ({"color": np.zeros((1, 2, 16, 16, 3))}, "uint8"),
        ({"color": np.array([print], object)}, "Object arrays"),
        (None, "cut"),
    ],
)
def test_a_bad_file_is_named_and_the_output_stays(tmp_path, run, refused, changes, cause):
    good, out = write_npz(tmp_path / "in" / "good.npz"), tmp_path / "out" / "a.h5"
    run("import", good, "--out", out)
    before, bad = out.read_bytes(), write_npz(tmp_path / "in" / "worse.npz", **changes or {})
    if changes is None:
        bad.write_bytes(bad.read_bytes()[:900])
    message = refused("import", good.parent, "--out", out, "--overwrite")
    assert "worse.npz" in message
    assert cause in message
    assert [path.read_bytes() for path in out.parent.iterdir()] == [before]


def test_missing_and_empty_inputs(tmp_path, refused):
    assert "no such file" in refused("import", tmp_path / "a.npz", "--out", tmp_path / "a.h5")
    assert "nothing to import" in refused("import", tmp_path, "--out", tmp_path / "a.h5")


def test_the_authors_file_has_a_blue_sky_and_walls_on_the_grid(tmp_path, run, samples):
    path = samples / "orario3d" / "sample.npz"
    run("import", path, "--out", tmp_path / "a.h5")
    slopes = (np.arange(64) - 31.5) / 32 * np.tan(np.radians(40))
    for scene, depth in zip(SceneFile(tmp_path / "a.h5"), np.load(path)["depth"], strict=True):
        red, _, blue = scene.images[depth == 0].mean(0)
        assert blue > red + 50
        # Their depths, through our poses, must land on whole coordinates where walls stand.
        rays = np.stack([slopes, np.full(64, slopes[28]), np.ones(64)], -1) * depth[:, 28, :, None]
        points = (rays @ scene.poses[:, :3, :3].swapaxes(1, 2) + scene.poses[:, None, :3, 3])[
            ..., :2
        ]
        misses = np.abs(points - points.round()).min(-1)[depth[:, 28] > 0]
        assert np.median(misses) < 0.03
