import json

import numpy as np
import pytest
from PIL import Image

from scenemem.data.sources import open_file
from scenemem.data.store import SceneFile

AT_ORIGIN = np.eye(4).tolist()


def write(folder, frames, name="transforms.json", **settings):
    frames = [{"transform_matrix": AT_ORIGIN} | frame for frame in frames]
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(json.dumps(settings | {"frames": frames}))


def spots(path, size, centres):
    y, x = np.indices(size[::-1]) + 0.5
    bands = [255 * np.exp(-((x - u) ** 2 + (y - v) ** 2) / 50) for u, v in centres]
    Image.fromarray(np.stack(bands, -1).astype(np.uint8)).save(path)


def centroids(image):
    y, x = np.indices(image.shape[:2]) + 0.5 - np.reshape(image.shape[:2], (2, 1, 1)) / 2
    return np.array(
        [[np.average(axis, weights=band) for axis in (x, y)] for band in np.moveaxis(image, -1, 0)]
    )


@pytest.mark.parametrize("size", [(400, 300), (300, 400)])
@pytest.mark.parametrize(
    "lens", [{}, {"k1": -0.2, "p1": 0.02}, {"camera_model": "OPENCV_FISHEYE", "k1": 0.1}]
)
def test_any_lens_is_stored_as_a_pinhole_and_trained_on_as_a_centred_one(tmp_path, run, size, lens):
    points = np.array([[0.3, 0.25], [-0.28, 0.1], [0.05, -0.3]])
    x, y = points.T
    radius = np.hypot(x, y)
    if "camera_model" in lens:
        bent = points * (np.arctan(radius) * (1 + 0.1 * np.arctan(radius) ** 2) / radius)[:, None]
    else:
        bent = points * (1 + lens.get("k1", 0) * radius**2)[:, None]
        bent += lens.get("p1", 0) * np.stack([2 * x * y, radius**2 + 2 * y * y], 1)
    frames = []
    for index, focals in enumerate([(300, 330), (250, 250)]):
        centre = np.array(size) / 2 + (12, -9)
        spots(tmp_path / f"{index}.png", size, bent * focals + centre)
        frames.append(
            dict(
                zip(
                    ("file_path", "fl_x", "fl_y", "cx", "cy"),
                    (f"{index}.png", *focals, *centre),
                    strict=True,
                )
            )
        )
    write(tmp_path, frames, w=size[0], h=size[1], fl_x=999, **lens)
    run("import", tmp_path, "--out", tmp_path / "own.h5")
    run("import", tmp_path, "--size", 64, "--out", tmp_path / "small.h5")
    (own,), (small,) = SceneFile(tmp_path / "own.h5"), SceneFile(tmp_path / "small.h5")
    assert own.size == size[::-1]
    assert lens or own.intrinsics[0].tolist() == [300, 330, *centre]
    for image, (fx, fy, cx, cy) in zip(own.images, own.intrinsics, strict=True):
        found = centroids(image) + np.array(size) / 2
        np.testing.assert_allclose(found, points * (fx, fy) + (cx, cy), atol=0.15)
    for scene in (small, open_file(tmp_path / "own.h5").read(0)):
        assert scene.size == ((64, 80) if size[0] > size[1] else (80, 64))
        focal = scene.intrinsics[0, 0]
        assert 55 < focal < 90
        found = [centroids(image) for image in scene.images]
        np.testing.assert_allclose(found, [focal * points] * 2, atol=0.12)


def test_paths_as_exporters_write_them_and_missing_images(tmp_path, run):
    (tmp_path / "Images").mkdir()
    for red, name in enumerate(("a.1.png", "b.PNG", "c.png", "d.png")):
        Image.new("RGBA", (32, 32), (50 * red, 0, 0, 255 * (red < 3))).save(
            tmp_path / "Images" / name, "png"
        )
    written = (
        "./Images/a.1",
        "images\\b.png",
        "Images/gone.png",
        "C:\\Users\\x\\Images\\c.png",
        "Images/d",
    )
    write(tmp_path, [{"file_path": path} for path in written], camera_angle_x=1.0)
    assert "missing: Images/gone.png" in run("import", tmp_path, "--out", tmp_path / "a.h5")
    (scene,) = SceneFile(tmp_path / "a.h5")
    assert scene.images[:, 5, 5].tolist() == [[0, 0, 0], [50, 0, 0], [100, 0, 0], [255, 255, 255]]
    np.testing.assert_array_equal(scene.poses[0], np.diag([1, -1, -1, 1]))


@pytest.mark.parametrize(
    ("frame", "settings", "cause"),
    [
        ({"file_path": "none.png"}, {}, "none of its images"),
        ({"transform_matrix": [[float("nan")] * 4] * 4}, {}, "NaN"),
        ({}, {"camera_model": "EQUIRECTANGULAR"}, "EQUIRECTANGULAR"),
        ({}, {"w": 64, "h": 32}, "intrinsics are for 64x32"),
        ({}, {"fl_x": None}, "neither fl_x"),
        ({"file_path": "transforms.json"}, {}, "cut, damaged"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, refused, frame, settings, cause):
    Image.new("RGB", (32, 32)).save(tmp_path / "a.png")
    write(tmp_path, [{"file_path": "a.png"} | frame], **{"fl_x": 30} | settings)
    message = refused("import", tmp_path / "transforms.json", "--out", tmp_path / "a.h5")
    assert cause in message
    assert "transforms.json" in message


def test_the_lego_cameras_look_at_the_origin_with_z_up(samples, tmp_path, run):
    run("import", samples / "nerf" / "lego", "--out", tmp_path / "a.h5")
    (scene,) = SceneFile(tmp_path / "a.h5")
    positions = scene.poses[:, :3, 3]
    np.testing.assert_allclose(positions / 4.0311, -scene.poses[:, :3, 2], atol=1e-3)
    assert len(scene) == 2
    assert (scene.poses[:, 2, 1] < 0).all()
