"""Each export is read back by another library, and held to the simulator's truth."""

import cv2
import imageio.v3 as imageio
import numpy as np
import pytest
import trimesh
import yaml

import scenemem
from scenemem import geometry
from scenemem.exports import export, fly_through
from scenemem.sim import cameras, layouts, renderer, scenes

TILES = np.moveaxis(np.indices((11, 11))[::-1], 0, -1) + 0.5
SHIFT = np.array([300.3, -20.7, 0])


@pytest.fixture(scope="module")
def maze():
    return scenes.random_maze(np.random.default_rng(3), 11)


def remembered(model, maze, ground, shift=SHIFT, views=0):
    memory = model.new_memory(views=views)
    memory.write(renderer.render(maze, ground), ground + shift)
    return memory


@pytest.fixture(scope="module")
def stored(model, maze, tmp_path_factory):
    path = tmp_path_factory.mktemp("exports") / "maze.memory"
    remembered(model, maze, cameras.scattered(np.random.default_rng(0), maze, 120)).save(path)
    return path


def test_a_point_cloud_stands_on_the_walls_in_their_colours(stored, maze, tmp_path, run):
    run("export", stored, "--out", tmp_path / "cloud.PLY")
    cloud = trimesh.load(tmp_path / "cloud.PLY", "ply")
    points, colours = scenemem.load_memory(stored).surface()
    np.testing.assert_allclose(cloud.vertices, points, atol=1e-4)
    np.testing.assert_array_equal(cloud.colors[:, :3], colours)
    high = cloud.vertices[cloud.vertices[:, 2] > 0.4] - SHIFT
    walls = TILES[maze.layouts[0] != layouts.FREE]
    assert (np.abs(high[:, None, :2] - walls).max(2).min(1) < 0.8).mean() > 0.9


def test_a_point_cloud_far_from_the_origin_keeps_its_detail(model, maze, tmp_path):
    ground = cameras.scattered(np.random.default_rng(0), maze, 4)
    memory = remembered(model, maze, ground, np.array([5e7, 0, 0]))
    export(memory, tmp_path / "far.ply")
    cloud = trimesh.load(tmp_path / "far.ply", process=False)
    np.testing.assert_array_equal(cloud.vertices, memory.surface()[0])


def test_a_ros_map_read_as_map_server_does_shows_the_maze(stored, maze, tmp_path, run):
    run("export", stored, "--out", tmp_path / "my map: #1.yaml")
    settings = yaml.safe_load((tmp_path / "my map: #1.yaml").read_text("utf-8"))
    greys = cv2.imread(str(tmp_path / settings["image"]), cv2.IMREAD_UNCHANGED)
    darkness = (255 - greys[::-1]) / 255
    cells = np.where(darkness < settings["free_thresh"], 0, -1)
    cells[darkness > settings["occupied_thresh"]] = 100
    origin, side = np.array(settings["origin"][:2]), settings["resolution"]
    assert (settings["origin"][2], settings["negate"]) == (0, 0)

    x, y = np.moveaxis((TILES + SHIFT[:2] - origin) // side, -1, 0).astype(int)
    truth = np.where(maze.layouts[0] == layouts.FREE, 0, 100)
    known = cells[y, x] >= 0
    assert known[truth == 0].mean() > 0.9
    assert (cells[y, x] == truth)[known].mean() > 0.95
    assert cells[0, 0] == -1
    row, column = np.nonzero(cells >= 0)
    centres = origin + (np.stack([column, row], 1) + 0.5) * side
    occupied = scenemem.load_memory(stored).occupancy(centres) > 0.5
    assert (occupied == (cells[row, column] == 100)).mean() > 0.999


def test_a_floor_plan_shows_as_much_wall_as_the_memory_holds(stored, tmp_path, run):
    run("export", stored, "--out", tmp_path / "plan.png")
    picture = cv2.imread(str(tmp_path / "plan.png")).astype(int)
    rows, columns = np.nonzero((picture == (0xF2, 0xDD, 0xBF)).all(2)[: len(picture) * 9 // 10])
    inside = picture[rows.min() : rows.max(), columns.min() : columns.max()]
    greys = inside[np.ptp(inside, axis=2) < 3][:, 0]
    occupancy = scenemem.load_memory(stored).floor_plan().occupancy
    share = (occupancy[~np.isnan(occupancy)] > 0.5).mean()
    assert (greys < 128).mean() == pytest.approx(share, abs=0.03)


def test_a_fly_through_keeps_to_open_ground_and_shows_the_maze(stored, maze, tmp_path, run):
    run("export", stored, "--out", tmp_path / "tour.gif", "--frames", 12)
    ground = fly_through.flight(scenemem.load_memory(stored), 12) - SHIFT
    x, y = ground[:, :2].astype(int).T
    assert (maze.layouts[0][y, x] == layouts.FREE).all()
    assert np.linalg.norm(ground[0, :2] - ground[-1, :2]) > 5
    shown = np.stack(
        [cv2.resize(frame, (64, 64)) for frame in imageio.imread(tmp_path / "tour.gif")]
    )
    truth = renderer.render(maze, ground).astype(float)
    assert np.abs(shown - truth).mean() < 0.5 * np.abs(truth.mean(0) - truth).mean()


def test_a_flight_keeps_an_even_pace_and_cuts_across_jumps():
    x = np.array([0, 0.1, 0.1, 1, 50, 51])
    poses = geometry.ground_to_matrix(np.stack([x, 0 * x, 0 * x], 1), 1.0)
    flown = fly_through._along(poses, fly_through._steps(poses, 1.0), 40)[:, 0, 3]
    assert (flown[0], flown[-1]) == (0, 51)
    assert not ((flown > 1) & (flown < 50)).any()
    assert np.ptp(np.diff(flown[flown < 1])) < 1e-6


def test_bad_requests_are_refused_and_replace_nothing(stored, model, tmp_path, run, refused):
    (tmp_path / "map.pgm").write_text("mine")
    assert "map.pgm already exists" in refused("export", stored, "--out", tmp_path / "map.yaml")
    assert "must end in" in refused("export", stored, "--out", tmp_path / "a.h5")
    assert "takes no frames" in refused(
        "export", stored, "--out", tmp_path / "a.ply", "--frames", 3
    )
    assert "2 to 2,000" in refused("export", stored, "--out", tmp_path / "a.gif", "--frames", 10**9)
    assert "not a memory" in refused("export", tmp_path / "map.pgm", "--out", tmp_path / "a.ply")
    model.new_memory(2).save(two := tmp_path / "two.memory")
    assert "--scene" in refused("export", two, "--out", tmp_path / "a.ply")
    assert "empty" in refused("export", two, "--out", tmp_path / "a.ply", "--scene", 1)
    assert {path.name for path in tmp_path.iterdir()} == {"map.pgm", "two.memory"}
    assert (tmp_path / "map.pgm").read_text() == "mine"
    run("export", stored, "--out", tmp_path / "map.yaml", "--overwrite")
    assert (tmp_path / "map.pgm").read_bytes().startswith(b"P5")
