from dataclasses import replace

import numpy as np
import pytest

from scenemem.data.store import SceneFile, write_dataset
from scenemem.frames import Frames


def random_frames(seed, views=5, size=(7, 11)):
    rng = np.random.default_rng(seed)
    poses = np.tile(np.eye(4), (views, 1, 1))
    poses[:, :3, 3] = rng.normal(size=(views, 3))
    depth = rng.choice(np.float32([0, 0.3, 1e4, np.inf]), (views, *size))
    images = rng.integers(256, size=(views, *size, 3), dtype=np.uint8)
    return Frames(images, poses, rng.uniform(3, 6, (views, 4)), depth, depth != 1e4)


def test_intrinsics_depth_and_masks_come_back_as_they_were_written(tmp_path):
    first, second = random_frames(0), random_frames(1)
    write_dataset(tmp_path / "a.h5", [first, [second[:2], second[2:]]])
    file, some = SceneFile(tmp_path / "a.h5"), np.array([1, 4])
    for found, written in zip(
        (*file, file.read(1, some)), (first, second, second[some]), strict=True
    ):
        np.testing.assert_equal(vars(found), vars(written))
    np.testing.assert_equal(vars(SceneFile(file.path, bare=True).read(0)), vars(first.bare()))


def test_scenes_without_depth_or_masks_can_join_those_with_them(tmp_path):
    full = random_frames(0)
    plain = replace(full, depth=None, mask=None)
    write_dataset(tmp_path / "a.h5", [plain, full, plain])
    before, middle, after = SceneFile(tmp_path / "a.h5")
    np.testing.assert_equal(vars(middle), vars(full))
    for scene in (before, after):
        assert scene.mask.all()
        assert not scene.depth.any()
    with pytest.raises(ValueError, match="scene 1: give intrinsics for all"):
        write_dataset(tmp_path / "b.h5", [full, full.bare()])
    assert not (tmp_path / "b.h5").exists()
