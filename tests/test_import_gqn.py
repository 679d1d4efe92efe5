import gzip
import io
import os
import shutil
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.ndimage import map_coordinates

from scenemem.data.importers.pickles import load_pairs
from scenemem.data.store import SceneFile

RECORDS = "gqn/shepard_metzler_5_parts/test/001-of-100.tfrecord"


def warp_error(first, second, rotation, fov):
    """Of two views that differ by a turn, over the middle rows: frames and displays lie outside."""
    focal = 32 / np.tan(np.radians(fov) / 2)
    row, column = np.mgrid[20:44, 4:60]
    x, y, z = np.einsum("ab,bij->aij", rotation, [column - 31.5, row - 31.5, 0 * row + focal])
    where = np.array([y / z * focal + 31.5, x / z * focal + 31.5])
    inside = (np.abs(where - 31.5) < 27).all(0) & (z > 0)
    warped = map_coordinates(second.mean(-1), where, order=1)
    return np.abs(warped - first.mean(-1)[row, column])[inside].mean()


@pytest.mark.parametrize(
    ("path", "fov"), [("gqn/mazes_22.pt", 90), ("memory-maze/episode-0.npz", 80)]
)
def test_warping_by_the_poses_lines_up_the_frames_of_a_turn(samples, tmp_path, run, path, fov):
    run("import", samples / path, "--out", tmp_path / "a.h5")
    (scene,) = SceneFile(tmp_path / "a.h5")
    rotations = scene.poses[1:, :3, :3].mT @ scene.poses[:-1, :3, :3]
    steps = np.linalg.norm(np.diff(scene.poses[:, :3, 3], axis=0), axis=1)
    turns = np.flatnonzero(np.abs(rotations[:, 0, 2]) > 0.1)
    # The camera also moves a little, which hides a turn in front of a near wall.
    openness = scene.images[turns].mean(2).std(1).mean(1)
    turns = turns[openness > np.median(openness)]
    turns = turns[steps[turns].argsort()[:20]]
    right, mirrored = (
        np.median([warp_error(*scene.images[i : i + 2], each[i], fov) for i in turns])
        for each in (rotations, rotations.mT)
    )
    assert right < 0.5 * mirrored


@pytest.mark.parametrize("path", [RECORDS, "gqn/shepard_metzler_0.pt.gz"])
def test_shepard_metzler_cameras_look_at_the_origin(samples, tmp_path, run, path):
    anonymous = shutil.copy(samples / path, tmp_path / ("a" + "".join((samples / path).suffixes)))
    run("import", anonymous, "--out", tmp_path / "a.h5")
    for scene in SceneFile(tmp_path / "a.h5"):
        assert scene.images.shape == (15, 64, 64, 3)
        np.testing.assert_allclose(
            scene.poses[:, :3, 3], -10 / 3 * scene.poses[:, :3, 2], atol=1e-4
        )


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[:-9], "cut short"),
        (lambda data: data[:5], "cut short"),
        (lambda data: data[:900] + b"\xff\x00" + data[902:], "bad checksum"),
        (lambda data: b"\xff" * 8 + data[8:], "bad checksum"),
        (lambda data: b"", "no scenes"),
    ],
)
def test_a_damaged_record_is_refused_by_name(samples, tmp_path, refused, damage, cause):
    bad = tmp_path / "bad.tfrecord"
    bad.write_bytes(damage((samples / RECORDS).read_bytes()))
    message = refused("import", bad, "--out", tmp_path / "a.h5")
    assert cause in message
    assert "bad.tfrecord" in message
    assert list(tmp_path.iterdir()) == [bad]


def converted(path, frames=10, cameras=10):
    picture = io.BytesIO()
    Image.new("RGB", (64, 64), (200, 0, 0)).save(picture, "jpeg")
    scene = (
        np.array([picture.getvalue()] * frames, object),
        np.tile([1, 2, 0, np.pi / 2, 0.5], (cameras, 1)),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with (gzip.open if path.suffix == ".gz" else open)(path, "wb") as file:
        torch.save([scene, scene], file)
    return path


def test_a_set_is_asked_for_unless_its_folder_names_it(tmp_path, run, refused):
    out, path = tmp_path / "a.h5", converted(tmp_path / "a.pt.gz")
    assert "pass --set" in refused("import", path, "--out", out)
    for options, way in (
        ((converted(tmp_path / "rooms_ring_camera" / "train" / "1.pt").parent,), 1),
        ((path, "--set", "shepard_metzler_7_parts"), -1),
    ):
        run("import", *options, "--out", out, "--overwrite")
        first, _ = SceneFile(out)
        np.testing.assert_allclose(
            first.poses[0, :3, 2], [0, way * np.cos(0.5), np.sin(0.5)], atol=1e-9
        )
        np.testing.assert_allclose(first.images[0, 9, 9], [200, 0, 0], atol=3)
    converted(tmp_path / "rooms_ring_camera" / "test" / "1.pt")
    assert "both train and test" in refused("import", tmp_path / "rooms_ring_camera", "--out", out)
    assert "10 frames but 45" in refused(
        "import", converted(path, cameras=9), "--out", tmp_path / "b.h5"
    )


both_formats = pytest.mark.parametrize(
    "save",
    [torch.save, partial(torch.save, _use_new_zipfile_serialization=False)],
    ids=["zip", "before-1.6"],
)


@both_formats
def test_arrays_and_tensors_come_back_as_torch_saved_them(save, tmp_path):
    numbers = torch.arange(120).reshape(4, 5, 6)
    pairs = [
        (numbers.byte().permute(2, 0, 1), numbers.float()[1:, ::2, 3]),
        (numbers[2], numbers.double()),
        (np.asfortranarray(numbers.numpy(), ">f4"), np.array([b"\xff\x00a", b"b"], object)),
    ]
    save(pairs, tmp_path / "a.pt")
    for saved, loaded in zip(pairs, load_pairs(tmp_path / "a.pt"), strict=True):
        for wanted, found in zip(saved, loaded, strict=True):
            assert list(map(repr, found)) == list(map(repr, np.asarray(wanted)))


@both_formats
def test_a_cut_conversion_is_refused_and_a_damaged_one_raises_nothing_else(save, tmp_path):
    save([(torch.ones(2, 3), np.ones(5))], path := tmp_path / "a.pt")
    whole, rng = path.read_bytes(), np.random.default_rng(0)
    for place in range(0, len(whole), 3):
        path.write_bytes(whole[:place])
        with pytest.raises(ValueError, match="GQN conversion"):
            load_pairs(path)
        path.write_bytes(whole[:place] + rng.bytes(1) + whole[place + 1 :])
        with suppress(ValueError):
            load_pairs(path)


@both_formats
@pytest.mark.parametrize("kept", [0, 5])
def test_a_tensor_larger_than_its_storage_is_refused(save, kept, tmp_path):
    frames = torch.ones(6, dtype=torch.uint8)
    frames.untyped_storage().resize_(kept)
    save([(frames, 0)], tmp_path / "a.pt")
    with pytest.raises(ValueError, match="outside its storage"):
        load_pairs(tmp_path / "a.pt")


@both_formats
def test_a_pickles_code_is_not_run(save, tmp_path, refused):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    save([(MakesFolder(), 0)], tmp_path / "a.pt")
    assert "mkdir" in refused("import", tmp_path / "a.pt", "--out", tmp_path / "a.h5")
    assert not (tmp_path / "ran").exists()
