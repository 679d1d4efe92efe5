"""The viewers, in a headless Chromium of 1280x720."""

import io
import re
import shutil
import threading
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from scenemem import geometry
from scenemem.data.store import write_dataset
from scenemem.sim.layouts import FREE
from scenemem.viz import tours
from scenemem.viz.viewer import FlyViewer, Viewer

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")

PORT = 18417
PATIENCE = 180  # Seconds. Without a GPU the browser compiles its shaders on busy cores.
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--enable-unsafe-swiftshader",
    "--no-first-run",
]


@contextmanager
def browser_page():
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page, outside = browser.new_page(viewport={"width": 1280, "height": 720}), []

        def keep_local(route):
            if urlsplit(route.request.url).hostname == "127.0.0.1":
                return route.continue_()
            outside.append(route.request.url)
            return route.abort()

        page.set_default_timeout(1000 * PATIENCE)
        page.route("http*://**", keep_local)
        yield page
        assert outside == []


@contextmanager
def opened(viewer):
    """The page, its status line and its message."""
    done = threading.Event()

    def serve():
        while not done.is_set():
            viewer.tick()

    worker = threading.Thread(target=serve)
    worker.start()
    try:
        assert urlsplit(viewer.url).hostname == "127.0.0.1"
        with browser_page() as page:
            page.goto(viewer.url)
            yield page, page.locator("p[role=status]"), page.locator("p[role=alert]")
        assert worker.is_alive()
    finally:
        done.set()
        worker.join()
        viewer.server.stop()


def box(page, label):
    return page.get_by_text(label, exact=True).locator("xpath=following::input[1]")


def picture(page, label):
    return page.get_by_text(label).locator("xpath=following::img[1]")


def pixels(thing):
    return np.asarray(Image.open(io.BytesIO(thing.screenshot())).convert("RGB"), float)


def until(page, condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        page.wait_for_timeout(100)


def test_driving_playing_and_imagining_in_a_maze():
    viewer = Viewer(*tours.open_tour("collector", None), port=PORT)
    with opened(viewer) as (page, status, message):
        expect(status).to_contain_text("Maze 0, frame 0,")
        expect(page).to_have_title("scenemem")
        for label in ("True view", "Remembered map", "Imagined"):
            expect(picture(page, label)).to_be_in_viewport(ratio=1)

        start = geometry.matrix_to_ground(viewer.watcher.pose)
        page.get_by_text("Left (J)").click()
        page.keyboard.press("j")
        expect(status).to_contain_text("frame 2,")
        for frame, label in enumerate(("Frames a second", "Maze", "x, y, yaw°"), start=3):
            text = box(page, label).input_value()
            box(page, label).click()
            page.keyboard.press("l")
            expect(status).to_contain_text(f"frame {frame},")
            expect(box(page, label)).to_have_value(text)
        turned = geometry.matrix_to_ground(viewer.watcher.pose) - start
        np.testing.assert_allclose([*turned[:2], geometry.wrap(turned[2])], [0, 0, -0.349], 0, 1e-3)

        green = np.abs(pixels(page)[:, 430:930] - (0, 158, 115)).sum(-1) < 60
        y, x = np.median(np.argwhere(green), axis=0) + np.array([0, 430])
        before = pixels(picture(page, "Imagined"))
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x, y + 60, steps=3)
        page.mouse.up()
        until(
            page, lambda: float(box(page, "x, y, yaw°").input_value().split(",")[1]) < start[1] - 1
        )
        until(page, lambda: np.abs(pixels(picture(page, "Imagined")) - before).mean() > 1)

        for label, text, cause in (
            ("Frames a second", "0", "so 0.1 is used"),
            ("Maze", "-0.5", "a whole number, 0 or more, not “-0.5”"),
            ("Maze", "<b>2</b>", "not “<b>2</b>”"),
            ("Maze", "9" * 30, "Maze 0 is still shown"),
            ("x, y, yaw°", "1e30, 0, 0", "pose"),
        ):
            box(page, label).fill(text)
            expect(message).to_contain_text(cause)
            expect(message).to_be_in_viewport(ratio=1)
        box(page, "Frames a second").fill("0.5")
        expect(message).to_have_count(0)
        assert viewer.speed == 0.5
        box(page, "Frames a second").fill("60")
        page.get_by_text("Agent plays").click()
        expect(status).to_contain_text(re.compile(r"frame \d\d"))
        page.get_by_text("Pause").click()
        page.get_by_text("New maze").click()
        expect(status).to_contain_text("Maze 1, frame 0,")


def test_a_scene_past_the_last_is_a_message_and_not_another_scene(scene, tmp_path):
    write_dataset(tmp_path / "a.h5", [scene[:2], scene[2:4]])
    viewer = Viewer(*tours.open_tour("smn-maze", tmp_path / "a.h5"), port=PORT)
    with opened(viewer) as (page, status, message):
        box(page, "Scene").fill("2")
        expect(message).to_contain_text("numbered 0 to 1. Scene 0 is still shown")
        page.get_by_text("Play", exact=True).click()
        expect(status).to_have_text("Scene 0, frame 1 (the end)")
        np.testing.assert_array_equal(viewer.watcher.moment.image, scene.images[1])
        page.get_by_text("Next scene").click()
        expect(status).to_have_text("Scene 1, frame 0")
        np.testing.assert_array_equal(viewer.watcher.moment.image, scene.images[2])


def test_flying_through_a_saved_memory(model, tmp_path):
    views, layout = tours.open_scene("maze-base", 2, 100)
    memory = model.new_memory()
    memory.write(views.images, views.poses)
    memory.save(tmp_path / "a.memory")
    viewer = FlyViewer(tours.open_memory(tmp_path / "a.memory", None, 0), port=PORT)

    def pose():
        x, y, _, yaw = map(float, re.findall(r"-?\d[\d.]*", status.inner_text())[:4])
        return np.array([x, y, np.radians(yaw)])

    def shows_render():
        """The canvas is 720 high, and the map covers its lower left corner."""
        width = round(page.locator("canvas").first.bounding_box()["width"])
        shown = pixels(page)[5::11, (width - 720) // 2 :][:64, 5:704:11]
        true = memory.render(pose())[np.arange(5, 704, 11) * 64 // 720]
        true = true[:, np.arange(5, 704, 11) * 64 // 720]
        return np.abs(shown - true)[16:, 20:].mean() < 10

    with opened(viewer) as (page, status, message):
        start = geometry.matrix_to_ground(viewer.place.start)
        expect(status).to_contain_text(f"x {start[0]:.2f}, y {start[1]:.2f}")
        for label in ("Depth", "Confidence"):
            expect(picture(page, label)).to_be_in_viewport(ratio=1)
        until(page, shows_render)

        page.keyboard.press("j")
        until(page, lambda: abs(geometry.wrap(pose()[2] - start[2] - np.radians(15))) < 0.02)
        page.keyboard.down("w")
        until(page, lambda: np.hypot(*(pose() - start)[:2]) > 0.2)
        page.keyboard.up("w")
        dx, dy, _ = pose() - start
        assert abs(geometry.wrap(np.arctan2(dy, dx) - pose()[2])) < 0.15
        page.mouse.move(600, 300)
        page.mouse.down()
        page.mouse.move(750, 300, steps=2)
        page.mouse.up()
        until(page, lambda: geometry.wrap(pose()[2] - start[2]) < -0.5)

        page.mouse.click(80, 570)  # On the map: its left, and halfway up.
        until(page, lambda: pose()[0] < 3.5 and 4 < pose()[1] < 7)
        assert layout[int(pose()[1]), int(pose()[0])] == FREE
        until(page, shows_render)
        page.get_by_text("goes there").click()
        expect(page.get_by_text("plans a route").first).to_have_text(re.compile("^A click"))
        page.mouse.click(240, 490)
        expect(status).to_contain_text(re.compile(r"Route: ([7-9]|1\d)\."))
        until(page, lambda: (pixels(page)[420:, :300] @ (1, 0, -1) > 100).sum() > 200)  # Orange.
        expect(message).to_have_count(0)


def test_view_says_what_does_not_go_together(model, tmp_path, refused):
    model.new_memory(2).save(path := tmp_path / "a.memory")
    assert "is empty" in refused("view", path)
    assert "numbered 0 to 1" in refused("view", path, "--scene", 2)
    assert "--data goes with a model" in refused("view", path, "--data", "rfc")
    assert "--model goes with" in refused("view", "smn-maze", "--model", "smn-maze")
