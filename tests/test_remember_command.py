import re
import subprocess
import sys

import imageio.v3 as imageio
import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial import KDTree

import scenemem
from scenemem import geometry
from scenemem.data.recordings import open_recording
from scenemem.data.store import write_dataset
from scenemem.frames import Frames
from scenemem.integrations.captures import write_capture
from scenemem.sim import rooms

MAZE = "--model", "smn-maze"


class Counting:
    """Stands in for a memory. Frame n is all of level n, and every render is black."""

    model = None

    def __init__(self):
        self.written, self.asked = [], []

    def write(self, images, *rest):
        self.written += images[:, 0, 0, 0].tolist()

    def render(self, poses):
        self.asked.append((round(poses[0, 0, 3]), self.written[-1]))
        return np.zeros((1, 2, 2, 3), np.uint8)


@pytest.mark.parametrize(("total", "part"), [(1, 1), (2, 1), (7, 3), (120, 32), (255, 255)])
def test_all_frames_are_written_in_order_and_predicted_only_before_that(total, part):
    numbers = np.arange(total)
    images = np.broadcast_to(numbers.astype(np.uint8)[:, None, None, None], (total, 2, 2, 3))
    frames = Frames(images, geometry.ground_to_matrix(numbers[:, None] * [1.0, 0, 0], 0.5))
    memory = Counting()
    found = write_capture(memory, (frames[i : i + part] for i in numbers[::part]), total)
    assert memory.written == numbers.tolist()
    assert len(memory.asked) == min(total - 1, 16)
    assert all(asked - last == found.ahead for asked, last in memory.asked)
    assert found.errors.tolist() == [[asked, found.ahead] for asked, _ in memory.asked]


def test_a_folder_and_a_dataset_give_the_memory_that_writing_does(scene, model, tmp_path, run):
    rows = ["image,x,y,yaw_rad"]
    for number, (x, y, yaw) in enumerate(geometry.matrix_to_ground(scene.poses)):
        Image.fromarray(scene.images[number]).save(tmp_path / f"{number}.png")
        rows.append(f"{number}.png,{x},{y},{yaw}")
    (tmp_path / "poses.csv").write_text("\n".join(rows))
    write_dataset(tmp_path / "two.h5", [scene[:3], scene])
    expected = model.new_memory()
    expected.write(scene.images, scene.poses)
    for name, *given in (("poses.csv",), ("two.h5", "--scene", 1)):
        out = tmp_path / f"{name}.memory"
        said = run("remember", tmp_path / name, *given, *MAZE, "--out", out)
        assert scenemem.load_memory(out).entropy() == pytest.approx(expected.entropy(), rel=1e-4)
        ours, nearest = map(float, re.search(r"RMSE (\S+) .* has (\S+)", said).groups())
        assert 5 < ours < 0.8 * nearest
        assert "first of" not in said
    said = run("remember", tmp_path / "two.h5", *MAZE, "--out", tmp_path / "first.memory")
    assert "first of 2 scenes" in said
    assert "Remembered 3 frames" in said


def test_a_walk_in_a_new_world_becomes_a_place_that_exports_whole(tmp_path, run):
    walk = rooms.walk(np.random.default_rng(2), 40, (60, 80), "robot", faults=False)
    y_up = geometry.upright((0, 1, 0)).T
    write_dataset(tmp_path / "walk.h5", [walk.moved(y_up)])
    said = run("remember", tmp_path / "walk.h5", "--out", stored := tmp_path / "a.memory")
    assert f"fx {walk.intrinsics[0, 0]:.1f}" in said
    assert "up is (0, 1, 0)" in said
    typical = float(re.search(r"typically (\S+) away", said)[1])
    assert typical == pytest.approx(np.median(walk.depth), rel=0.4)
    ours, nearest = map(float, re.search(r"RMSE (\S+) .* has (\S+)", said).groups())
    assert ours < 0.8 * nearest

    run("export", stored, "--out", tmp_path / "cloud.ply")
    fx, fy, cx, cy = walk.intrinsics[0]
    view, v, u = np.nonzero(np.isfinite(walk.depth))
    local = np.stack([(u + 0.5 - cx) / fx, (v + 0.5 - cy) / fy, np.ones(len(u))], 1)
    poses = (y_up @ walk.poses)[view, :3]
    true = (
        np.einsum("nij,nj->ni", poses[..., :3], local * walk.depth[view, v, u, None])
        + poses[..., 3]
    )
    distances = KDTree(true).query(trimesh.load(tmp_path / "cloud.ply").vertices)[0]
    assert np.quantile(distances, 0.9) < 0.03 * typical

    run("export", stored, "--out", tmp_path / "tour.webp", "--frames", 5)
    ends = imageio.imread(tmp_path / "tour.webp", index=...)[[0, -1], 2::4, 2::4, :3]
    errors = np.abs(ends[:, None].astype(int) - walk.images).mean((2, 3, 4))
    assert errors.argmin(1).tolist() == [pytest.approx(0, abs=2), pytest.approx(39, abs=3)]


def test_saved_arrays_are_read_as_they_are(tmp_path):
    walk = rooms.walk(np.random.default_rng(0), 3, (30, 40))
    parts = {"images": walk.images, "poses": walk.poses, "depth": walk.depth.astype("f2")}
    np.savez(tmp_path / "walk.npz", intrinsics=walk.intrinsics[0], other=0, **parts)
    for path in (tmp_path, tmp_path / "walk.npz"):
        (read,) = open_recording([path]).parts
        for name, part in (parts | {"intrinsics": walk.intrinsics}).items():
            np.testing.assert_allclose(getattr(read, name), part, atol=1e-6)


def test_bad_requests_are_refused_and_replace_nothing(scene, tmp_path, refused):
    write_dataset(data := tmp_path / "a.h5", [scene])
    before, out = data.read_bytes(), tmp_path / "a.memory"
    assert "files to read" in refused("remember", data, "--out", data, "--overwrite")
    assert "is a folder" in refused("remember", data, "--out", tmp_path, "--overwrite")
    assert "already exists" in refused("remember", "rooms", "--out", data)
    assert "no scene 1" in refused("remember", data, "--out", out, "--scene", 1, *MAZE)
    assert "no import options" in refused("remember", data, "--out", out, "--size", 32, *MAZE)
    assert "missing" in refused("remember", tmp_path / "missing", "--out", out, *MAZE)
    assert (list(tmp_path.iterdir()), data.read_bytes()) == ([data], before)


def test_it_loads_no_training_library(scene, tmp_path):
    write_dataset(tmp_path / "a.h5", [scene[:2]])
    script = """
import sys
from scenemem.cli.main import main
main(["remember", "a.h5", "--out", "a.memory"])
assert not {"lightning", "torchmetrics", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
