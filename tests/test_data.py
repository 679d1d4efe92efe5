import pickle
from itertools import combinations

import h5py
import numpy as np
import pytest

from scenemem.data.sets import SETS
from scenemem.data.sources import open_source
from scenemem.data.store import SceneFile, write_dataset
from scenemem.data.streams import Split, stream
from scenemem.frames import Frames
from scenemem.pretrain.lesson import Sampling
from scenemem.pretrain.lessons.batches import Batches
from scenemem.pretrain.moves import Moves


@pytest.fixture
def stored(tmp_path, scene):
    write_dataset(tmp_path / "data.h5", [scene, scene[:3], scene[5:6]])
    return tmp_path / "data.h5"


@pytest.mark.parametrize("name", SETS)
def test_splits_share_no_scene_and_repeat_exactly(name):
    def firsts(split):
        return {scene.images[0].tobytes() for scene in stream(name, split, 6, views=2)}

    drawn = [firsts(split) for split in Split]
    assert firsts(Split.TEST) == drawn[-1]
    assert all(len(a | b) == 12 for a, b in combinations(drawn, 2))


def test_local_cameras_keep_to_six_units_and_large_trains_on_small_mazes():
    def places(name, split):
        return [scene.poses[:, :2, 3] for scene in stream(name, split, 10)]

    assert 5 < max(np.ptp(each, axis=0).max() for each in places("maze-local", Split.TEST)) <= 6
    assert (
        np.max(places("maze-large", Split.TRAIN))
        < 10
        < 15
        < np.max(places("maze-large", Split.TEST))
    )


def test_the_file_has_the_documented_layout(stored, scene):
    with h5py.File(stored) as file:
        assert dict(file.attrs) == {"format": "scenemem-dataset", "version": 1}
        assert file["scene_ends"][:].tolist() == [24, 27, 28]
        np.testing.assert_array_equal(file["images"][24:27], scene.images[:3])
        np.testing.assert_array_equal(file["poses"][27], scene.poses[5])


def test_a_file_reads_single_views_even_after_pickling(stored, scene):
    file = SceneFile(stored)
    file.read(0)
    views = pickle.loads(pickle.dumps(file)).read(1, np.array([0, 2]))
    np.testing.assert_array_equal(views.images, scene.images[[0, 2]])


def test_a_failed_write_leaves_the_old_file_and_nothing_else(stored, scene):
    before = stored.read_bytes()
    with pytest.raises(ValueError, match="earlier scenes have"):
        write_dataset(stored, [scene, Frames(scene.images[:, :32], scene.poses)], overwrite=True)
    with pytest.raises(ValueError, match="already exists"):
        write_dataset(stored, [scene])
    assert stored.read_bytes() == before
    assert list(stored.parent.iterdir()) == [stored]


def test_cut_damaged_and_newer_files_are_refused_by_name(stored, scene):
    whole = stored.read_bytes()
    stored.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(ValueError, match=r"data\.h5: cut"):
        SceneFile(stored)
    flipped = bytearray(whole)
    flipped[whole.index(scene.images[7].tobytes()) + 100] ^= 1
    stored.write_bytes(flipped)
    with pytest.raises(ValueError, match=r"data\.h5: scene 0 is damaged"):
        list(SceneFile(stored))
    newer = stored.with_name("newer.h5")
    newer.write_bytes(whole)
    with h5py.File(newer, "r+") as file:
        file.attrs["version"] = 2
    with pytest.raises(ValueError, match="version 2"):
        SceneFile(newer)


@pytest.mark.parametrize("data", ["maze-local", "file"])
def test_no_query_is_in_its_own_memory(data, stored):
    source = open_source(stored if data == "file" else data)
    batches = Batches(
        source,
        Sampling(2, (4, 16), 8),
        np.eye(4),
        0,
        Moves(True, 100),
        piles_up=True,
        finds_near=True,
    )
    for step in range(12):
        context, target, *_ = batches(np.random.default_rng(step)).eased(step / 10, until=1)
        assert set(context.scenes) == set(target.scenes) == {0, 1, 2, 3}
        for memory in range(4):
            written = {pose.tobytes() for pose in context.poses[context.scenes == memory]}
            asked = {pose.tobytes() for pose in target.poses[target.scenes == memory]}
            assert not written & asked


def test_validation_scenes_of_a_file_are_never_drawn(tmp_path, scene):
    numbered = (Frames(np.full((2, 4, 4, 3), n, np.uint8), scene.poses[:2]) for n in range(100))
    write_dataset(tmp_path / "data.h5", numbered)
    source, rng = open_source(tmp_path / "data.h5"), np.random.default_rng(0)
    assert [trial.context.images.max() for trial in source.validation()] == [98, 99]
    assert {source.draw(rng, 2).images.max() for _ in range(1000)} == set(range(98))


def test_generated_test_scenes_are_the_scored_ones(tmp_path, run):
    run("generate", "rfc", "--scenes", 2, "--split", "test", "--out", tmp_path / "rfc.h5")
    for a, b in zip(
        open_source(tmp_path / "rfc.h5").test(), open_source("rfc").test(), strict=False
    ):
        assert (len(a.context), len(a.target)) == (3, 10)
        np.testing.assert_array_equal(a.target.images, b.target.images)
