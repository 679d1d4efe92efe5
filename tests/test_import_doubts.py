"""What a table leaves open: its axes, its units, and which image is whose."""

import gymnasium
import numpy as np
import pytest
from captures import (
    EPOCH,
    FORWARD_LEFT_UP,
    RIGHT_UP_BACK,
    assert_same,
    numbered,
    place_and_turn,
    save,
    save_depth,
    true_walk,
    write,
)

import scenemem
from scenemem import geometry
from scenemem.data.check import check_poses
from scenemem.data.importers.convert import open_scenes, read_scenes
from scenemem.data.sources import open_source
from scenemem.data.streams import Split, generator, simulate
from scenemem.sim.rooms import walk

UNITY = np.diag([1.0, 1, -1, 1]), np.diag([1.0, -1, 1, 1])
FORMS = {
    "with ros axes": lambda pose: place_and_turn(pose @ FORWARD_LEFT_UP),
    "world-to-camera, with opengl": lambda pose: np.linalg.inv(pose @ RIGHT_UP_BACK).ravel(),
    "quaternions as wxyz": lambda pose: place_and_turn(pose, w_first=True),
    "with unity axes": lambda pose: place_and_turn(UNITY[0] @ pose @ UNITY[1]),
}


def flat(values):
    return [np.full((16, 16, 3), value, np.uint8) for value in values]


@pytest.mark.parametrize("words", FORMS)
def test_the_pictures_decide_a_tables_axes(tmp_path, words):
    save(tmp_path, numbered("{}.png"))
    write(tmp_path / "poses.txt", map(FORMS[words], true_walk().poses))
    (scene,) = open_scenes([tmp_path])
    assert words in scene.notes[0]
    assert_same(*scene, true_walk())


def test_blank_pictures_cannot_decide_until_an_option_does(tmp_path, refused):
    save(tmp_path, numbered("{}.png"), flat(range(8)))
    write(tmp_path / "poses.txt", map(FORMS["with ros axes"], true_walk().poses))
    assert "cannot tell; pass --axes" in refused("import", tmp_path, "--out", tmp_path / "a.h5")
    (scene,) = read_scenes([tmp_path], axes="ros")
    np.testing.assert_allclose(scene.poses, true_walk().poses, atol=1e-9)


def test_scenes_with_different_axes_are_each_read_their_own_way(tmp_path):
    for name, words in (("a", "with ros axes"), ("b", "quaternions as wxyz")):
        save(tmp_path / name, numbered("{}.png"))
        write(tmp_path / name / "poses.txt", map(FORMS[words], true_walk().poses))
    first, second = read_scenes([tmp_path])
    assert_same(first, true_walk())
    assert_same(second, true_walk())


def test_the_pictures_show_a_compass_heading_in_degrees(tmp_path):
    true = true_walk("game")
    save(tmp_path, numbered("{}.png"), true.images)
    x, y, yaw = geometry.matrix_to_ground(true.poses).T
    write(
        tmp_path / "log.csv",
        zip(x, y, true.poses[:, 2, 3], 90 - np.degrees(yaw), strict=True),
        "x y z heading",
    )
    (scene,) = open_scenes([tmp_path])
    assert "in degrees, clockwise from +y" in scene.notes[0]
    assert_same(*scene, true)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("x (cm),y (mm),z (m),yaw (deg),pitch (rad)", "100,2000,3,90,0.5"),
        ("x,y,z,yaw_rad,pitch [°],temperature (degC)", "100,200,300,1.5707963,28.64789,20"),
        ("x,y,z,yaw,pitch,fov_deg", "100,200,300,1.5707963,0.5,60"),
    ],
)
def test_a_unit_belongs_to_its_own_column(tmp_path, header, row):
    save(tmp_path, ["0.png"], flat([0]))
    write(tmp_path / "poses.csv", [[row]], header)
    (scene,) = read_scenes([tmp_path])
    expected = [[0, 100], [np.cos(0.5), 200], [np.sin(0.5), 300]]
    np.testing.assert_allclose(scene.poses[0, :3, 2:], expected, atol=1e-6)


PAIRINGS = {
    "numbers with gaps": ("frame", [4, 1, 2], ["f_1", "f_2", "f_3", "f_4"], {0: 1, 1: 2, 3: 4}),
    "equal counts that overlap": ("frame", [2, 3, 4], ["1", "2", "3"], {1: 2, 2: 3}),
    "counted from 0 and from 1": ("frame", [2, 0, 1], ["1", "2", "3"], {0: 0, 1: 1, 2: 2}),
    "a camera's number too": ("step", [20, 10], ["cam0_10", "cam0_20"], {0: 10, 1: 20}),
    "nanoseconds": (
        "time",
        [EPOCH + 2, EPOCH],
        [f"{EPOCH + s}000000000" for s in (0, 1, 2)],
        {0: 0, 2: 2},
    ),
    "between two poses": ("time", [0, 0.1, 0.9], ["0.025", "0.5"], {0: 0.025}),
    "keyframes": ("time", [1, 2], ["0.967", "1.000", "1.033", "2.000"], {1: 1, 3: 2}),
}


@pytest.mark.parametrize("case", PAIRINGS)
def test_images_find_their_own_poses(tmp_path, case):
    column, keys, names, expected = PAIRINGS[case]
    save(tmp_path, [f"{name}.png" for name in names], flat(range(len(names))))
    write(tmp_path / "poses.txt", [[key, key % 1000, 0, 0] for key in keys], f"{column} x y yaw")
    (scene,) = read_scenes([tmp_path])
    found = dict(zip(scene.images[:, 0, 0, 0].tolist(), scene.poses[:, 0, 3], strict=True))
    assert found == pytest.approx(expected)


@pytest.mark.parametrize(
    ("table", "names", "cause"),
    [
        ("frame x y yaw\n1 0 0 0\n2 1 0 0", ("70", "80"), "run from 1 to 2"),
        ("time x y yaw\n1.5 0 0 0\n2.5 1 0 0", ("70.5", "80.5"), "names from 70.5 to 80.5"),
        ("frame x y yaw\n1 0 0 0\n1 1 0 0", ("1", "2"), "frame 1 has 2 poses"),
        ("x,y,z (cm),yaw\n1,0,0,0\n1,1,0,0", ("1", "2"), "unit for z alone"),
        ("x,y,yaw (deg),pitch\n1,0,0,1\n1,1,0,1", ("1", "2"), "no unit for pitch"),
    ],
)
def test_what_does_not_pair_is_not_paired_by_order(tmp_path, refused, table, names, cause):
    save(tmp_path, [f"{name}.png" for name in names], flat((0, 1)))
    (tmp_path / "poses.txt").write_text(table)
    assert cause in refused("import", tmp_path, "--out", tmp_path / "a.h5")


def test_episodes_are_scenes_and_a_tables_backup_is_ignored(tmp_path):
    save(tmp_path, ["a.png", "b.png", "c.png"], flat((0, 1, 2)))
    rows = [[1, "a.png", 0, 0, 0], [2, "b.png", 1, 0, 0], [1, "c.png", 2, 0, 0]]
    write(tmp_path / "poses.csv", rows, "episode,image,x,y,yaw", ",")
    (tmp_path / "poses - Copy (2).csv").write_text("stale")
    assert [scene.poses[:, 0, 3].tolist() for scene in read_scenes([tmp_path])] == [[0, 2], [1]]


def test_depth_beside_a_table_needs_its_unit_and_masks_do_not(tmp_path):
    true = true_walk()
    save(tmp_path / "rgb", names := numbered("{}.png"))
    save_depth(tmp_path / "depth", names, 256 * 16)
    save(tmp_path / "masks", names[:1], [255 * np.eye(72, 96, dtype=np.uint8)])
    write(tmp_path / "poses.txt", true.poses.reshape(-1, 16))
    (scene,) = open_scenes([tmp_path], axes="opencv")
    assert "--depth-scale" in scene.notes[0]
    assert_same(*scene, true)
    (scene,) = read_scenes([tmp_path], axes="opencv", depth_scale=4096)
    assert_same(scene, true, "depth")
    assert scene.mask.sum((1, 2)).tolist() == [72] + [72 * 96] * 7


def test_check_passes_a_recording_and_notices_poses_that_never_change(tmp_path):
    env = gymnasium.make("scenemem/Collect-v0")
    navigator = scenemem.Navigator("smn-maze", env.action_space, every=3, views=0)
    scenemem.record(env, tmp_path / "a.h5", 1000, policy=navigator)
    assert check_poses(open_source(tmp_path / "a.h5")).outcome == "agree"
    scenemem.import_arrays(true_walk().images, np.zeros((8, 3)), tmp_path / "b.h5")
    verdict = check_poses(open_source(tmp_path / "b.h5"))
    assert verdict.outcome == "disagree"
    assert "the images change while the pose never does" in verdict.explanation


def test_check_names_a_robots_axes(tmp_path):
    true = true_walk()
    scenemem.import_arrays(true.images, true.poses @ FORWARD_LEFT_UP, tmp_path / "a.h5")
    assert check_poses(open_source(tmp_path / "a.h5")).explanation.endswith("with: --axes ros")


def test_a_reading_that_the_pictures_rule_out_is_not_assumed(tmp_path, refused):
    true = walk(np.random.default_rng(22), 8, (72, 96), "game", faults=False)
    true = true[3:]  # It turns on the spot, which shows the sense of yaw but not its zero.
    save(tmp_path, [f"{number}.png" for number in range(5)], true.images)
    write(
        tmp_path / "poses.txt",
        geometry.matrix_to_ground(true.poses) * (1, 1, -1) + np.eye(5, 3) / 1e6,
    )
    assert "rule out the usual" in refused("import", tmp_path, "--out", tmp_path / "a.h5")


@pytest.mark.parametrize("number", [31, 33])
def test_a_repeating_wall_does_not_overrule_a_table(tmp_path, number):
    """In these mazes, the only pair of views that matches shows two different walls."""
    scene = simulate("maze-base", Split.TEST, generator(Split.TEST, 0, number), 10)
    save(tmp_path, [f"{view}.png" for view in range(10)], scene.images)
    write(tmp_path / "poses.txt", geometry.matrix_to_ground(scene.poses))
    assert_same(*read_scenes([tmp_path]), scene)
