import errno
import tracemalloc

import numpy as np
import pytest
from PIL import Image

import scenemem
from scenemem import geometry
from scenemem.data.store import SceneFile

GROUND = np.array([[1.5, -2, 0], [3, 4.25, np.pi / 2]])
TABLES = {
    "plain": "1.5 -2 0\n3 4.25 1.5707963",
    "windows": "\ufeffMy walk, day 2\r\n\r\nX;Y;Yaw (deg);\r\n1,5;-2;0;\r\n;;;\r\n3;4,25;90;\r\n",
    "tabs": "yaw\tx\ty\tnote\n0\t1.5\t-2\tstart\n1.5707963\t3\t4.25\tthe end\n",
    "numbered": "Run 3 2026\nframe,x,y,yaw,note\n10,3,4.25,1.5707963,\n2,1.5,-2,0,start\n",
    "gap": "x,,y,yaw\n1.5,,-2,0\n3,,4.25,1.5707963",
    "named": '"file","x","y","theta"\n"2.png", 1.5, -2, 0\n"10.PNG", 3, 4.25, 1.5707963\n',
    "tum": "# timestamp tx ty tz qx qy qz qw\n"
    "7.1 1.5 -2 .5 -.5 .5 -.5 .5\n7.2 3 4.25 .5 -.70711 0 0 .70711",
    "w first": "x,y,z,qw,qx,qy,qz\n1.5,-2,.5,.5,-.5,.5,-.5\n3,4.25,.5,.70711,-.70711,0,0",
    "kitti": "0 0 1 1.5 -1 0 0 -2 0 -1 0 .5\n1 0 0 3 0 0 1 4.25 0 -1 0 5e-1",
}


@pytest.fixture
def folder(tmp_path):
    images = tmp_path / "in" / "images"
    images.mkdir(parents=True)
    for name in ("2.png", "10.PNG"):
        Image.new("RGB", (32, 32), (int(name[:-4]), 0, 0)).save(images / name, "png")
    for stray in (images / "._2.png", images / "Thumbs.db", images.with_name("README.txt")):
        stray.write_text("not data")
    return images.parent


@pytest.mark.parametrize("text", TABLES.values(), ids=TABLES)
def test_tables_as_people_save_them_read_alike(folder, tmp_path, run, text):
    (folder / "walk.csv").write_bytes(text.encode())
    run("import", folder, "--out", tmp_path / "a.h5")
    (scene,) = SceneFile(tmp_path / "a.h5")
    assert scene.images[:, 0, 0, 0].tolist() == [2, 10]
    np.testing.assert_allclose(scene.poses, geometry.ground_to_matrix(GROUND, 0.5), atol=1e-4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 2 0\n3 4 90", "--angles degrees"),
        ("1 2 3 0\n3 4 5 1", "--columns"),
        ("1 2 0", "1 poses for 2 images"),
        ("1 2 0\n3 nan 1", "line 2: y is NaN"),
        ("x,y,yaw\n1,2,0\n3,,1", "line 3: y is ''"),
        ("1 2 0\n3 4", "line 2 has 2 columns"),
        ("0 0 0 1 1 1 1\n0 0 0 1 1 1 1", "length 2"),
        ("x;y;yaw\n1.234,5;2;0\n3;4;1", "not a plain number"),
        ("x y z qw qx qy qz\n0 0 0 0 1 0 0 0\n1 0 0 0 1 0 0 0", "header has 7 columns"),
        ("", "no row"),
    ],
)
def test_what_is_wrong_or_ambiguous_in_a_table_is_named(folder, tmp_path, refused, text, cause):
    (folder / "poses.txt").write_text(text)
    message = refused("import", folder, "--out", tmp_path / "a.h5")
    assert cause in message
    assert "poses.txt" in message
    assert list(tmp_path.iterdir()) == [folder]


def test_a_real_trajectory_is_matched_by_nearest_time(samples, folder, tmp_path, run):
    text = (samples / "tum" / "freiburg1_xyz-groundtruth.txt").read_text()
    (folder / "groundtruth.txt").write_text(text)
    rows = np.loadtxt(folder / "groundtruth.txt")[[500, 2000]]
    stamps = rows[0, 0] + 0.003, rows[1, 0] - 0.003, rows[1, 0] + 99
    listed = zip(stamps, ("10.PNG", "2.png", "2.png"), strict=True)
    (folder / "rgb.txt").write_text(
        "# images\n" + "".join(f"{t:.6f} images/{n}\n" for t, n in listed)
    )
    assert "left out" in run("import", folder, "--out", tmp_path / "a.h5")
    (scene,) = SceneFile(tmp_path / "a.h5")
    assert scene.images[:, 0, 0, 0].tolist() == [10, 2]
    np.testing.assert_array_equal(scene.poses[:, :3, 3], rows[:, 1:4])
    assert (scene.poses[:, 2, 2] < -0.3).all()  # The camera looks down at a desk.


def test_the_rooms_photographs_fit_their_poses(samples, tmp_path, run):
    lens = "--intrinsics", 518, 519, 325.5, 253.5
    run("import", samples / "tum" / "room", *lens, "--size", 96, "--out", tmp_path / "a.h5")
    assert SceneFile(tmp_path / "a.h5").image_size == (96, 128)
    assert "agree" in run("check", tmp_path / "a.h5", "--out", tmp_path / "a.png")


def test_arrays_of_one_scene_or_many(tmp_path, scene):
    out, ground = tmp_path / "a.h5", geometry.matrix_to_ground(scene.poses)
    scenemem.import_arrays(scene.images, ground * (1, 1, 180 / np.pi), out, angles="degrees")
    np.testing.assert_allclose(SceneFile(out).read(0).poses, scene.poses, atol=1e-9)
    parts = scene[:3], scene[3:]
    inverses = [geometry.invert(part.poses) for part in parts]
    scenemem.import_arrays(
        [part.images for part in parts], inverses, out, world_to_camera=True, overwrite=True
    )
    np.testing.assert_allclose(SceneFile(out).read(1).poses, scene.poses[3:], atol=1e-9)
    np.testing.assert_array_equal(SceneFile(out).read(1).images, scene.images[3:])
    with pytest.raises(ValueError, match="uint8"):
        scenemem.import_arrays(scene.images / 255, ground, tmp_path / "b.h5")


def test_a_long_scene_is_streamed(tmp_path, scene):
    images = np.broadcast_to(scene.images[0], (8000, 64, 64, 3))
    tracemalloc.start()
    scenemem.import_arrays(images, np.zeros((8000, 3)), tmp_path / "a.h5")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < images.nbytes / 3


def test_small_jpeg_files_read_as_pillow_reads_them_unless_cut(tmp_path, scene, run, refused):
    paths = [tmp_path / f"{index}.jpg" for index in range(4)]
    for path, image, mode in zip(paths, scene.images, ("RGB", "RGB", "L", "CMYK"), strict=False):
        Image.fromarray(image).convert(mode).save(path, progressive=path == paths[1])
    (tmp_path / "poses.txt").write_text("0 0 0\n" * 4)
    run("import", tmp_path, "--out", tmp_path / "a.h5")
    expected = [np.asarray(Image.open(path).convert("RGB"), float) for path in paths]
    np.testing.assert_allclose(SceneFile(tmp_path / "a.h5").read(0).images, expected, atol=1)
    paths[1].write_bytes(paths[0].read_bytes()[:-100])
    assert "1.jpg: an image is cut" in refused("import", tmp_path, "--out", tmp_path / "b.h5")


def test_a_full_disk_is_named_and_leaves_nothing(tmp_path, scene):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_200_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"a\.h5'") as failure:
            scenemem.import_arrays(scene.images, scene.poses, tmp_path / "a.h5")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert failure.value.errno == errno.EFBIG
    assert not list(tmp_path.iterdir())
