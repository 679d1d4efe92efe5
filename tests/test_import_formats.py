"""One walk, saved in each format, must come back the same."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from captures import (
    EPOCH,
    FORWARD_LEFT_UP,
    FORWARD_RIGHT_DOWN,
    RIGHT_UP_BACK,
    assert_same,
    camera_matrix,
    numbered,
    place_and_turn,
    save,
    save_depth,
    save_video,
    true_walk,
    write,
)

import scenemem
from scenemem.data.importers.convert import open_scenes, read_scenes
from scenemem.data.store import SceneFile
from scenemem.frames import concatenate


def colmap(folder, true):
    save(folder / "images", names := numbered("day 1/IMG_{}.png", 8))
    write(
        folder / "sparse/0/cameras.txt", [[7, "PINHOLE", 96, 72, *true.intrinsics[0]]], "# A camera"
    )
    rows = []
    for number in reversed(range(len(true))):
        x, y, z, *turn = place_and_turn(np.linalg.inv(true.poses[number]), w_first=True)
        rows += [
            [number + 1, *turn, x, y, z, 7, names[number]],
            [1e-07, 2.5, -1] * 4 * (number % 2),
        ]
    write(folder / "sparse/0/images.txt", rows)
    (folder / "sparse/0/points3D.txt").touch()
    return ("intrinsics",)


def nerfstudio(folder, true):
    save(folder / "images_2", names := numbered("{}.png"))
    save_depth(folder / "depth", names)
    frames = [
        {
            "file_path": f"images/{n}",
            "depth_file_path": f"depth/{n}",
            "transform_matrix": m.tolist(),
        }
        for n, m in zip(names, true.poses @ RIGHT_UP_BACK, strict=True)
    ]
    lens = dict(
        zip(("fl_x", "fl_y", "cx", "cy"), 2 * true.intrinsics[0], strict=True), w=192, h=144
    )
    stale = [frame | {"transform_matrix": np.eye(4).tolist()} for frame in frames]
    for name, listed in (("", frames), (" copy", stale), ("_v1", stale), ("_old", stale[:2])):
        (folder / f"transforms{name}.json").write_text(json.dumps(lens | {"frames": listed}))
    return "intrinsics", "depth"


def euroc(folder, true):
    stamps = [EPOCH * 10**9 + index * 400_000_000 for index in range(len(true))]
    save(folder / "mav0/cam0/data", names := [f"{stamp}.png" for stamp in stamps])
    write(
        folder / "mav0/cam0/data.csv",
        zip(stamps, names, strict=True),
        "#timestamp [ns],filename",
        ",",
    )
    mount = np.linalg.inv(FORWARD_LEFT_UP)
    mount[:3, 3] = 0.1, -0.2, 0.3
    sensor = {"T_BS": {"data": mount.ravel().tolist()}, "resolution": [96, 72]}
    sensor["intrinsics"] = camera_matrix()[[0, 1, 0, 1], [0, 1, 2, 2]].tolist()
    (folder / "mav0/cam0/sensor.yaml").write_text("%YAML:1.0\n" + json.dumps(sensor))
    rows = []
    for stamp, body in zip(stamps, true.poses @ np.linalg.inv(mount), strict=True):
        for milliseconds in (-10, 30):  # It passes through each pose at 1 m/s.
            x, *rest = place_and_turn(body, w_first=True)
            rows.append([stamp + milliseconds * 10**6, x + milliseconds / 1000, *rest, 0, 0])
    write(
        folder / "mav0/state_groundtruth_estimate0/data.csv", rows, "#timestamp, p_RS_R_x [m]", ","
    )
    return ("intrinsics",)


def scannet(folder, true):
    save(folder / "color", numbered("{}.png", 0, 5))
    shutil.copy(folder / "color/0.png", folder / "color/7.png")
    write(folder / "pose/7.txt", np.full((4, 4), -np.inf))
    for name, pose in zip(numbered("pose/{}.txt", 0, 5), true.poses, strict=True):
        write(folder / name, pose)
    # Its depth camera sees three columns more, on the left.
    wider = np.pad((true.depth * 1000).round().astype(np.uint16), ((0, 0), (0, 0), (3, 0)))
    save(folder / "depth", numbered("{}.png", 0, 5), wider)
    for name, shift in (("color", 0), ("depth", 3)):
        matrix = np.eye(4)
        matrix[:3, :3] = camera_matrix() + shift * np.eye(3, k=2)
        write(folder / f"intrinsic/intrinsic_{name}.txt", matrix)
    return "intrinsics", "depth"


def seven_scenes(folder, true):
    save(folder, numbered("seq-01/frame-{:06}.color.png"))
    save_depth(folder, numbered("seq-01/frame-{:06}.depth.png"))
    for name, pose in zip(numbered("seq-01/frame-{:06}.pose.txt"), true.poses, strict=True):
        write(folder / name, pose, separator="\t")
    write(folder / "camera-intrinsics.txt", camera_matrix())
    return "intrinsics", "depth"


def replica(folder, true):
    save(folder, numbered("room0/results/frame{:06}.png", 0, 2))
    save_depth(folder, numbered("room0/results/depth{:06}.png", 0, 2), 4000)
    write(
        folder / "room0/traj.txt",
        [row for pose in true.poses for row in (pose.ravel(), np.eye(4).ravel())],
    )
    (fx, _, cx), (_, fy, cy), _ = camera_matrix()
    camera = {"w": 96, "h": 72, "fx": fx, "fy": fy, "cx": cx, "cy": cy, "scale": 4000}
    (folder / "cam_params.json").write_text(json.dumps({"camera": camera}))
    return "intrinsics", "depth"


def stray_scanner(folder, true):
    save_depth(folder, numbered("depth/{:06}.png"))
    save_video(folder / "rgb.mkv", true.images)
    rows = [[8123 + n / 60, f"{n:06}", *place_and_turn(pose)] for n, pose in enumerate(true.poses)]
    write(folder / "odometry.csv", rows, "timestamp, frame, x, y, z, qx, qy, qz, qw", ", ")
    write(folder / "camera_matrix.csv", camera_matrix(), separator=", ")
    return "intrinsics", "depth"


def tartanair(folder, true):
    save(folder, numbered("image_left/{:06}_left.png"))
    (folder / "depth_left").mkdir()
    for name, depth in zip(numbered("depth_left/{:06}_left_depth.npy"), true.depth, strict=True):
        np.save(folder / name, depth)
    write(folder / "pose_left.txt", map(place_and_turn, true.poses @ FORWARD_RIGHT_DOWN))
    return ("depth",)


def cambridge(folder, true):
    save(folder, names := numbered("seq1/frame{:05}.png"))
    rows = [
        [name, *pose[:3, 3], *place_and_turn(np.linalg.inv(pose), w_first=True)[3:]]
        for name, pose in zip(names, true.poses, strict=True)
    ]
    title = "Visual Landmark Dataset V1\nImageFile, Camera Position [X Y Z W P Q R]\n"
    write(folder / "dataset_train.txt", rows[:5][::-1], title)
    write(folder / "dataset_test.txt", rows[5:], title)
    return ()


def airsim(folder, true):
    save(folder / "images", names := numbered("img_Drone_0_0_{}.png", EPOCH * 10**9))
    rows = [
        [
            "Drone",
            EPOCH * 1000 + n,
            *place_and_turn(pose, True),
            f"img_Drone_0_1_{n}.pfm;{names[n]}",
        ]
        for n, pose in enumerate(true.poses @ FORWARD_RIGHT_DOWN)
    ]
    header = "VehicleName TimeStamp POS_X POS_Y POS_Z Q_W Q_X Q_Y Q_Z ImageFile".replace(" ", "\t")
    write(folder / "airsim_rec.txt", rows, header, "\t")
    return ()


def realestate(folder, true):
    save(folder, numbered("00ab/{}.png", 90_000_000, 33_367))
    rows = [
        [90_000_000 + n * 33_367, *true.intrinsics[n] / (96, 72, 96, 72), 0, 0, *matrix[:3].ravel()]
        for n, matrix in enumerate(np.linalg.inv(true.poses))
    ]
    for clip in ("00ab", "gone"):
        write(folder / f"{clip}.txt", rows, "https://example.com/watch?v=xyz")
    return ("intrinsics",)


def tum(folder, true):
    times = EPOCH + 0.3 * np.arange(len(true))
    for kind, lag in (("rgb", 0), ("depth", 0.012)):
        names = [f"{kind}/{time:.6f}.png" for time in times + lag]
        save(folder, names) if kind == "rgb" else save_depth(folder, names, 5000)
        write(
            folder / f"{kind}.txt", zip(times + lag, names, strict=True), "# 1 timestamp filename"
        )
    rows = [[time, *place_and_turn(pose)] for time, pose in zip(times, true.poses, strict=True)]
    write(folder / "groundtruth.txt", rows, "# timestamp tx ty tz qx qy qz qw")
    return ("depth",)


def pose_files(folder, true):
    save(folder, numbered("rgb/view_{}.png"))
    for name, pose in zip(numbered("poses/pose_{}.txt"), true.poses @ RIGHT_UP_BACK, strict=True):
        write(folder / name, pose[:3])
    return ()


def video_and_times(folder, true):
    save_video(folder / "walk.avi", np.repeat(true.images, 3, axis=0))
    rows = [[300 * n, *place_and_turn(pose)] for n, pose in enumerate(true.poses)]
    write(folder / "log.csv", rows, "time (ms),x,y,z,qx,qy,qz,qw", ",")
    return ()


WRITERS = (
    *(colmap, nerfstudio, euroc, scannet, seven_scenes, replica, stray_scanner, tartanair),
    *(cambridge, airsim, realestate, tum, pose_files, video_and_times),
)


@pytest.mark.parametrize("writer", WRITERS)
def test_a_walk_comes_back_from_each_format_with_no_option(tmp_path, writer):
    (folder := tmp_path / "in").mkdir()
    parts = writer(folder, true_walk())
    scenemem.import_files([folder], tmp_path / "a.h5")
    (scene,) = SceneFile(tmp_path / "a.h5")
    true = true_walk()
    if writer is colmap:  # In the order of the names, as text.
        true = true[np.array([2, 3, 4, 5, 6, 7, 0, 1])]
    assert_same(scene, true, *parts)


def test_llffs_axes_are_down_right_and_back(tmp_path):
    true = true_walk()
    save(tmp_path / "images_4", numbered("IMG_{}.PNG"))
    right, down, forward, place = true.poses[:, :3].transpose(2, 0, 1)
    matrices = np.stack([down, right, -forward, place, np.tile([288, 384, 400], (8, 1))], -1)
    np.save(tmp_path / "poses_bounds.npy", np.pad(matrices.reshape(8, 15), ((0, 0), (0, 2))))
    (scene,) = read_scenes([tmp_path])
    np.testing.assert_allclose(scene.poses, true.poses)
    assert scene.intrinsics[0].tolist() == [100, 100, 48, 36]


@pytest.mark.parametrize(
    "camera",
    [
        "SIMPLE_RADIAL 96 72 90 47 37 -0.2",
        "OPENCV_FISHEYE 96 72 70 72 47 37 0.1 0.02 0 0",
        "FULL_OPENCV 96 72 90 92 47 37 -0.2 0.1 0.01 0.02 0.01 0.1 0.05 0",
    ],
)
def test_binary_models_and_their_lenses_read_as_colmap_means_them(tmp_path, camera, refused):
    pytest.importorskip("pycolmap")
    colmap(tmp_path, true_walk())
    y, x = np.indices((72, 96)) + 0.5
    ramps = np.stack([2 * x, 2 * y, 0 * x], -1).astype(np.uint8)
    save(tmp_path / "images", numbered("day 1/IMG_{}.png", 8), [ramps] * 8)
    (tmp_path / "images/day 1").rename(tmp_path / "images/day")
    model = tmp_path / "sparse/0"
    (model / "images.txt").write_text((model / "images.txt").read_text().replace("day 1", "day"))
    (model / "cameras.txt").write_text(f"7 {camera}\n")
    (text,) = read_scenes([tmp_path])
    # In another process, as it brings its own OpenMP.
    script = (
        "import pycolmap, sys; m = pycolmap.Reconstruction(sys.argv[1]);"
        "m.write_binary(sys.argv[1]);"
        "print(m.cameras[7].img_from_cam([[0.4, -0.3, 1.0]])[0].tolist())"
    )
    pixel = json.loads(subprocess.check_output([sys.executable, "-c", script, model]))
    (model / "images.txt").unlink()
    (scene,) = read_scenes([model])
    assert_same(scene, text, "intrinsics")
    fx, fy, cx, cy = scene.intrinsics[0]
    seen = scene.images[0, int(cy - 0.3 * fy), int(cx + 0.4 * fx), :2] / 2
    np.testing.assert_allclose(seen, pixel, atol=0.8)
    (model / "images.bin").write_bytes((model / "images.bin").read_bytes()[:-30])
    assert "cut or damaged" in refused("import", tmp_path, "--out", tmp_path / "a.h5")


def test_no_scene_is_dropped_and_no_backup_is_taken(tmp_path):
    for name, writer in (("a", colmap), ("a_old", colmap), ("old_town", tum), ("z/deep", replica)):
        (tmp_path / "in" / name).mkdir(parents=True)
        writer(tmp_path / "in" / name, true_walk())
    np.savez(tmp_path / "in/walk.npz", images=true_walk().images, poses=true_walk().poses)
    result = scenemem.import_files([tmp_path / "in"], tmp_path / "a.h5")
    assert (result.scenes, result.views) == (4, 32)
    assert "as backups: a_old" in result.notes[1]
    assert "keeps none" in result.notes[0]


def test_large_images_shrink_with_their_intrinsics_depth_and_masks(tmp_path):
    true = true_walk()
    scannet(tmp_path, true)
    (scene,) = open_scenes([tmp_path], max_side=32)
    small = concatenate(list(scene))
    assert (len(scene), scene.size, small.size) == (8, (24, 32), (24, 32))
    np.testing.assert_allclose(small.intrinsics, true.intrinsics / 3)
    np.testing.assert_allclose(small.depth, true.depth[:, 1::3, 1::3], atol=1e-3)
    np.testing.assert_allclose(
        small.images, true.images.reshape(8, 24, 3, 32, 3, 3).mean((2, 4)), atol=1
    )


@pytest.mark.parametrize(
    ("writer", "option", "cause"),
    [
        (colmap, "--intrinsics 80 80 48 36", "has its own"),
        (colmap, "--angles degrees", "not for COLMAP"),
        (tum, "--set jaco", "not for TUM"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(tmp_path, refused, writer, option, cause):
    writer(tmp_path, true_walk())
    assert cause in refused("import", tmp_path, *option.split(), "--out", tmp_path / "a.h5")


def test_arrays_keep_their_intrinsics_depth_and_mask(tmp_path):
    true, mask = true_walk(), np.arange(72)[:, None] < np.full(96, 60)
    extras = {"intrinsics": true.intrinsics[0], "mask": mask}
    scenemem.import_arrays(
        [true.images] * 2, [true.poses] * 2, tmp_path / "a.h5", depth=[true.depth] * 2, **extras
    )
    _, scene = SceneFile(tmp_path / "a.h5")
    assert_same(scene, true, "intrinsics", "depth")
    assert (scene.mask == mask).all()
    scenemem.import_arrays(
        true.images, true.poses, tmp_path / "b.h5", size=48, intrinsics=(30, 60, 48, 36)
    )
    redrawn = SceneFile(tmp_path / "b.h5").read(0)
    assert redrawn.intrinsics[0].tolist() == [40, 40, 32, 24]
    # Half of the width is left, and each of its pixels is 1.5 of the original's high.
    expected = true.images[:, :, 24:72].reshape(8, 12, 6, 8, 6, 3).mean((2, 4))
    assert abs(redrawn.images.reshape(8, 12, 4, 8, 8, 3).mean((2, 4)) - expected).mean() < 1
