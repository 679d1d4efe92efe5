import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy import ndimage

from scenemem.integrations import mazes
from scenemem.sim import body, layouts, momentum
from scenemem.sim.map_goal import Trial
from scenemem.sim.momentum import Push
from scenemem.sim.wrappers import make_task


def tiles_between(walls, start, goal):
    """By flooding the floor from the start."""
    (x, y), (goal_x, goal_y) = np.floor([start, goal]).astype(int)
    flood = np.zeros(walls.shape, bool)
    flood[y, x] = True
    for distance in range(walls.size):
        if flood[goal_y, goal_x]:
            return distance
        flood = ndimage.binary_dilation(flood, mask=walls == 0)
    return None


def glided(pushes, pose, size=21):
    poses, velocities = np.array([pose], float), np.zeros((1, 3))
    for push in pushes:
        controls = momentum.CONTROLS[[push]]
        momentum.glide(layouts.empty_room(size)[None], poses, velocities, controls)
    return poses[0], velocities[0]


@pytest.mark.parametrize("camera", [False, True])
def test_gymnasiums_checker_passes(camera):
    env = gymnasium.make("scenemem/MapGoal-v0", render_mode="rgb_array", camera=camera)
    check_env(env.unwrapped)
    assert ("image" in env.reset(seed=0)[0]) == camera


@pytest.mark.parametrize(("push", "way"), list(zip(Push, [1j, -1j, -1, 1], strict=False)))
def test_a_push_carries_on_and_dies_away(push, way):
    pose, _ = glided([push, Push.LOOK_LEFT, Push.LOOK_RIGHT], (10, 10, np.pi / 2))
    assert complex(*pose[:2]) == pytest.approx(10 + 10j + way * 0.16 * (1 + 0.6 + 0.36))
    assert pose[2] == pytest.approx(np.radians(90 + 12 + 7.2 - 12))


def test_a_wall_takes_the_speed_toward_it_and_leaves_the_rest():
    pose, velocity = glided([Push.FORWARD] * 30, (18, 3, np.pi / 4))
    assert pose[0] == pytest.approx(20 - body.RADIUS)
    assert velocity == pytest.approx([0, 0.4 / 2**0.5, 0], abs=1e-6)


@pytest.mark.parametrize(("size", "distance"), [(13, 1), (13, 15), (13, 20), (5, 4)])
def test_goals_lie_at_their_distance(size, distance):
    seen, _ = make_task("map-goal", 10, size=size, distance=distance).reset(seed=0)
    parts = zip(seen["map"], seen["start"], seen["goal"], strict=True)
    assert {tiles_between(*each) for each in parts} == {distance}


def test_landmarks_come_in_turn_along_a_shortest_way_and_only_the_goal_ends_it():
    play = mazes.start("oracle", 1, 3, 0, "map-goal", distance=14, landmarks=4)
    first, goals = play.now.observation, []
    while not play.now.ended[0]:
        assert play.now.info["success"][0] == 0
        goals.append(play.now.observation["goal"][0])
        play.step()
    distances = [tiles_between(first["map"][0], first["start"][0], goal) for goal in goals]
    assert list(dict.fromkeys(distances)) == [4, 8, 12, 14]
    assert play.returns[0] == -len(goals)
    assert play.now.terminated[0]


def test_spl_is_the_straight_line_over_the_path_in_an_open_room():
    episodes = mazes.play_episodes("oracle", 5, epsilon=0.3, task="map-goal", size=5, distance=4)
    for episode in episodes:
        walked = np.hypot(*np.diff(episode.path, axis=0).T).sum()
        assert episode.scores["spl"] == pytest.approx((8**0.5 - 0.5) / walked)


def test_a_trial_is_the_same_under_any_seed_and_any_map():
    blank = np.zeros((13, 13), bool)
    trials = [Trial(7, 9), Trial(7, 9, walls=blank), Trial(7, 9, number=1)]
    seen, _ = make_task("map-goal", 3, trials=trials).reset(seed=0)
    flipped, _ = make_task("map-goal", 3, trials=trials, flips=0.25).reset(seed=50)
    np.testing.assert_equal(seen["pose"], flipped["pose"])
    np.testing.assert_equal(seen["pose"][0], seen["pose"][1])
    assert (seen["pose"][0] != seen["pose"][2]).any()
    np.testing.assert_equal(seen["map"][0], make_task("map-goal", 1).reset(seed=7)[0]["map"][0])
    assert not seen["map"][1].any()
    assert (seen["map"] != flipped["map"])[:, 1:-1, 1:-1].mean() == pytest.approx(0.25, abs=0.07)


@pytest.mark.parametrize(
    "options",
    [{"distance": 21}, {"distance": 0}, {"landmarks": -1}, {"flips": 2}, {"size": 65}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        make_task("map-goal", 1, **options)
