"""The viewer, in a headless Chromium."""

import io
import re
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--enable-unsafe-swiftshader",
    "--no-first-run",
]


@pytest.fixture
def url():
    command = sys.executable, "-m", "scenemem", "view", "--port", "18417"
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(re.search(r"http\S+", line)[0] for line in server.stdout if "Open" in line)
        finally:
            server.terminate()


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
def test_driving_playing_and_imagining(url, tmp_path):
    assert urlsplit(url).hostname == "127.0.0.1"
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page, outside = browser.new_page(viewport={"width": 1100, "height": 1000}), []

        def keep_local(route):
            if urlsplit(route.request.url).hostname == "127.0.0.1":
                return route.continue_()
            outside.append(route.request.url)
            return route.abort()

        page.route("http*://**", keep_local)
        page.goto(url)
        frame = page.locator("input:disabled")
        expect(frame).to_have_value(re.compile(r"^0 "))
        page.get_by_text("Left (J)").click()
        expect(frame).to_have_value(re.compile(r"^1 "))
        page.keyboard.press("l")
        expect(frame).to_have_value(re.compile(r"^2 "))
        page.get_by_label("Agent plays").click()
        expect(frame).to_have_value(re.compile(r"^\d{3} "))
        page.get_by_label("Agent plays").click()
        expect(page.get_by_label("Agent plays")).not_to_be_checked()

        imagined = page.locator("img").last
        before = np.asarray(Image.open(io.BytesIO(imagined.screenshot())), float)
        source = imagined.get_attribute("src")
        yaw = page.locator("input[inputmode]").last
        yaw.fill(str(float(yaw.input_value()) + 180))
        expect(imagined).not_to_have_attribute("src", source)
        screen = np.asarray(Image.open(io.BytesIO(page.screenshot(path=tmp_path / "page.png"))))
        after = np.asarray(Image.open(io.BytesIO(imagined.screenshot())), float)
    assert np.abs(after - before).mean() > 1
    assert (screen[:, :600, :3].min(-1) < 200).mean() > 0.02  # The cells, in 3D.
    assert outside == []
