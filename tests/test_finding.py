"""`find`, against where things were put."""

import gzip
from pathlib import Path

import numpy as np
import pytest
import torch

import scenemem
from scenemem.sim import renderer, scenes
from scenemem.sim.shapes import Shape

RED, BLUE, GREEN = (235, 20, 20), (30, 50, 240), (20, 220, 40)
THINGS = [
    (Shape.BALL, (5.5, 3.6), RED),
    (Shape.CONE, (5.5, 5.4), BLUE),
    (Shape.BALL, (6, 4.5), BLUE),
]
WALK = np.array([(x, y, 0.3 * (4.5 - y)) for x in (3, 3.5, 4) for y in (3.5, 4, 4.5, 5, 5.5)])


def room(things, seed=0):
    objects = np.array([(shape, at, 0.3, 0, colour) for shape, at, colour in things], scenes.OBJECT)
    return scenes.random_room(np.random.default_rng(seed))._replace(objects=objects[None])


def picture(shape, colour):
    """Taken in another room, with other walls and another light."""
    elsewhere = room([(shape, (4, 4), colour)], seed=3)
    return renderer.render(elsewhere, np.array([[2.7, 4, 0]]))[0, 20:60, 12:52]


def walked(model, things=THINGS, **options):
    memory = model.new_memory(**options)
    memory.write(renderer.render(room(things), WALK), WALK)
    return memory


@pytest.fixture(scope="module", params=["smn-maze", "smn-any"])
def memory(request):
    return walked(scenemem.load(request.param))


@pytest.mark.parametrize(("shape", "place", "colour"), THINGS)
def test_a_picture_finds_its_own_thing_and_no_other(memory, shape, place, colour):
    found = memory.find(picture(shape, colour))
    np.testing.assert_allclose(found.sure, [(*place, 0.3)], atol=0.25)
    assert (np.diff(found.scores) <= 0).all()


def test_what_was_never_seen_is_not_found(memory):
    assert not len(memory.find(picture(Shape.BALL, GREEN)).sure)
    assert memory.model.new_memory().find(picture(Shape.BALL, RED)).places.shape == (0, 3)


def test_a_swatch_finds_every_thing_of_its_colour_and_near_picks_among_them(memory):
    swatch = np.full((5, 5, 3), BLUE, np.uint8)
    assert len(memory.find(swatch).sure) == 2
    for near in ((5.3, 5.6), (5.3, 5.6, 0.3)):
        found = memory.find(swatch, near=near, radius=0.7)
        np.testing.assert_allclose(found.places[:, :2], [THINGS[1][1]], atol=0.25)


def test_a_mask_says_which_thing_of_a_picture_is_meant(memory):
    image = renderer.render(room(THINGS, seed=3), WALK[12:13])[0]
    found = memory.find(image, mask=image[..., 0] > 8.0 * image[..., 1])
    np.testing.assert_allclose(found.sure[:, :2], [THINGS[0][1]], atol=0.25)


@pytest.mark.parametrize(("name", "fade"), [("smn-maze", 0), ("smn-maze", 0.2), ("smn-any", 0.2)])
def test_a_thing_is_dropped_once_its_place_is_seen_empty(name, fade, tmp_path):
    memory, ball = walked(scenemem.load(name), fade=fade), picture(Shape.BALL, RED)
    away, back = np.array([[4.5, 3.6, np.pi]]), np.array([[4.3, 3.9, -0.2], [4.6, 3.6, 0]])
    memory.write(renderer.render(room(THINGS[1:]), away), away)
    assert len(memory.find(ball).sure) == 1
    memory.write(renderer.render(room(THINGS[1:]), back), back)
    memory.save(tmp_path / "later")
    for each in (memory, scenemem.load_memory(tmp_path / "later")):
        assert not len(each.find(ball).sure)
        assert len(each.find(picture(Shape.CONE, BLUE)).sure) == 1


def test_each_scene_of_a_batch_answers_as_it_would_alone(model):
    layouts, ball = (THINGS, THINGS[1:]), picture(Shape.BALL, RED)
    batch = model.new_memory(2)
    batch.write(np.stack([renderer.render(room(each), WALK) for each in layouts]), [WALK, WALK])
    places, scores = batch.find(torch.from_numpy(np.stack([ball, ball])), count=2)
    alone = walked(model).find(ball)
    np.testing.assert_allclose(places[0, :1], alone.places, atol=1e-3)
    assert (scores > 0).tolist() == [[True, False], [False, False]]
    assert places[1].isnan().all()
    np.testing.assert_array_equal(batch[0].find(ball).places, places[0, :1])


def labels(images):
    """A segmentation into red, blue and all else, at half the resolution."""
    red, green, blue = images[:, ::2, ::2].astype(float).transpose(3, 0, 1, 2)
    return np.eye(3)[(red > 8 * green) + 2 * (blue > 6 * red)]


def test_features_are_found_saved_and_merged(memory, tmp_path):
    images, model = renderer.render(room(THINGS), WALK), memory.model
    labelled = model.new_memory()
    labelled.write(images, WALK)
    labelled.write(images, WALK, features=labels(images))  # Views that it has, but for features.
    found = labelled.find(np.array([0, 2.0, 0]))
    np.testing.assert_allclose(found.sure, [(*THINGS[0][1], 0.3)], atol=0.25)
    assert len(labelled.find(np.array([0, 0, 1.0])).sure) == 2

    labelled.save(tmp_path / "labelled")
    loaded, merged = scenemem.load_memory(tmp_path / "labelled"), walked(model)
    np.testing.assert_array_equal(loaded.find(np.array([0, 1.0, 0])).places, found.places)
    merged.merge(loaded)
    np.testing.assert_allclose(merged.find(np.array([0, 1.0, 0])).sure, found.sure, atol=0.1)

    entropy = labelled.entropy()
    with pytest.raises(ValueError, match="have 3 channels, not 4"):
        labelled.write(images[0], WALK[0], features=np.ones((2, 2, 4)))
    with pytest.raises(ValueError, match="have 3 channels, not 2"):
        labelled.find(np.ones(2))
    assert labelled.entropy() == entropy


@pytest.mark.parametrize(
    ("features", "cause"),
    [
        (np.ones((8, 8)), "rows, columns, channels"),
        (np.ones((8, 8, 1), int), "one-hot"),
        (np.full((8, 8, 1), np.nan), "NaN"),
        (np.ones((1, 1, 4097)), "4,096 channels"),
    ],
)
def test_bad_features_change_nothing(model, features, cause):
    memory = model.new_memory()
    with pytest.raises(ValueError, match=cause):
        memory.write(np.zeros((64, 64, 3), np.uint8), WALK[0], features=features)
    assert (memory.views, memory.entropy()) == (None, 0)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"example": np.ones((8, 8, 3))}, "uint8"),
        ({"example": np.ones((0, 8, 3), np.uint8)}, "sides"),
        ({"example": np.ones(3)}, "no features were written"),
        ({"example": np.zeros(3)}, "not all zero"),
        ({"count": 0}, "count"),
        ({"near": (1, 2)}, "radius"),
        ({"near": (np.nan, 2), "radius": 1}, "NaN"),
        ({"mask": np.zeros((8, 8), bool)}, "mask"),
    ],
)
def test_bad_questions_are_refused(memory, given, cause):
    with pytest.raises(ValueError, match=cause):
        memory.find(**{"example": np.zeros((8, 8, 3), np.uint8)} | given)


def test_a_memory_without_views_says_so(model):
    with pytest.raises(ValueError, match="views=0"):
        model.new_memory(views=0).find(picture(Shape.BALL, RED))


def test_stored_features_still_find_their_thing(tmp_path):
    """The file's first channel marks the front of a pillar, at x = 2.5 and y = 0."""
    stored = Path(__file__).parent / "stored" / "kept" / "3.memory.gz"
    (tmp_path / "old.memory").write_bytes(gzip.decompress(stored.read_bytes()))
    found = scenemem.load_memory(tmp_path / "old.memory").find(np.array([1.0, 0]))
    np.testing.assert_allclose(found.sure[:, :2], [(2.85, 0)], atol=0.5)


def test_a_thing_that_reaches_its_pictures_rim_is_still_told_from_the_background(memory):
    found = memory.find(picture(Shape.BALL, RED)[12:31, 10:30])
    np.testing.assert_allclose(found.sure[:, :2], [THINGS[0][1]], atol=0.25)
