import json

import numpy as np
import pytest

from scenemem.integrations import map_protocol, remembered_maps
from scenemem.integrations.mazes import Navigating
from scenemem.memory.plan import FloorPlan
from scenemem.sim.layouts import FREE
from scenemem.viz.map_paths import map_paths


def test_the_command_scores_every_distance_and_every_spacing_of_landmarks(run):
    options = "--protocol", "true-maps", "--episodes", 5, "--epsilon", 0, "--json"
    table = json.loads(
        run("evaluate-agent", "oracle", *options, "--options", "max_episode_steps=15")
    )
    direct = [table[f"distance {distance}"]["success"] for distance in range(1, 16)]
    # In 15 steps of at most 0.4, three tiles are within reach, and fifteen are not.
    assert direct[:3] == [1, 1, 1]
    assert direct[-1] == table["landmarks 1"]["success"] == table["landmarks 5"]["spl"] == 0
    assert table["distances 1 to 15"]["success"] == pytest.approx(np.mean(direct))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["random", "--episodes", 7], "multiple of 5"),
        (["random", "--task", "collect"], "is for the task map-goal"),
        (["random", "--options", "landmarks=2"], "sets landmarks itself"),
        (["random", "--size", 7], "distance must be 1 to 8"),
        (["collector"], "trained on the task collect"),
    ],
)
def test_what_the_protocol_cannot_score_is_refused(refused, arguments, cause):
    assert cause in refused("evaluate-agent", *arguments, "--protocol", "true-maps")


def test_a_tile_is_floor_if_its_centre_was_seen_free_or_it_was_entered():
    occupancy = np.zeros((6, 10))  # x from -1 to 4, and y from 0 to 3.
    occupancy[0:2, 4:6], occupancy[2:4, 6:8], occupancy[4:6, 2:4] = 0.9, np.nan, 1
    plan = FloorPlan(occupancy, np.array([-1.0, 0]), 0.5)
    walls = remembered_maps.tile_map(plan, np.array([[0.1, 2.9], [-3, 1], [9, 9]]), 4)
    np.testing.assert_equal(walls, [[0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0], [1, 1, 1, 1]])


def test_a_tour_remembers_the_maze_and_the_navigator_finds_its_way_by_it(model):
    tours = remembered_maps.tour(model, [1], size=7, steps=120)
    (episode,) = map_protocol.play_setting(Navigating(model), "distance 5", [1], 1, tours, size=7)
    true = episode.layout != FREE
    assert true[1:-1, 1:-1].sum() > 3
    assert (tours.walls[0] != true).sum() <= 1
    assert episode.scores["success"] == 1
    figure = map_paths({"navigator": [episode]}, episode.path[-1:], {"navigator": ~true[None]})
    assert len(figure.axes[0].lines[0].get_xdata()) == true.size
