"""What both viewers share: the server, one thread of work, messages and fields."""

import html
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import viser
from PIL import Image

type Job = Callable[[], object]

_TYPING_SECONDS = 0.6  # So that 12 is not taken for 1 first.
_MESSAGE_SECONDS = 12
_IDLE_SECONDS = 0.1


class Page:
    """viser calls back from its own threads, so those only `ask` for work, which `tick` does."""

    def __init__(self, host: str, port: int) -> None:
        self._jobs: dict[Hashable, tuple[float, Job]] = {}
        self._asked = threading.Condition()
        self.server = viser.ViserServer(host, port, label="scenemem", verbose=False)
        self.url = f"http://{host}:{self.server.get_port()}"
        self.gui = self.server.gui
        self.gui.configure_theme(show_share_button=False, show_logo=False)
        self.gui.main_panel.dock_right()
        self.gui.main_panel.set_width(345)
        self.gui.add_markdown("<title>scenemem</title>")

    def run(self) -> None:
        try:
            while True:
                self.tick()
        finally:
            self.server.stop()

    def ask(self, job: Job, key: Hashable = None, delay: float = 0.0) -> None:
        """A job takes the place of a waiting one with the same key."""
        with self._asked:
            self._jobs[object() if key is None else key] = time.monotonic() + delay, job
            self._asked.notify()

    def is_waiting(self, key: Hashable) -> bool:
        return key in self._jobs

    def tick(self) -> None:
        """Do the job that is most due, or wait a little for one."""
        with self._asked:
            key = min(self._jobs, key=lambda key: self._jobs[key][0], default=None)
            wait = _IDLE_SECONDS if key is None else self._jobs[key][0] - time.monotonic()
            if wait > 0:
                self._asked.wait(min(wait, _IDLE_SECONDS))
                return
            _, job = self._jobs.pop(key)
        job()


class Message:
    """Shows why a request failed, whole and as text, until one succeeds or some time has passed."""

    def __init__(self, page: Page, gui: viser.GuiApi) -> None:
        self._page, self._box = page, gui.add_html("")

    def show(self, text: str = "") -> None:
        style = "background: #FDE8D9; color: #6B2A00; padding: .4em; border-radius: .3em"
        self._box.content = paragraph(text, style, "alert") if text else ""
        if text:
            self._page.ask(self.show, self, _MESSAGE_SECONDS)

    def attempt(self, job: Job, clears: bool = True) -> bool:
        try:
            job()
        except (ValueError, OSError) as error:
            self.show(str(error))
            return False
        if clears:
            self.show()
        return True

    def asker(self, job: Job, key: Hashable = None, delay: float = 0.0) -> Callable[..., None]:
        """A callback that asks for an attempt at `job`."""
        return lambda *event: self._page.ask(partial(self.attempt, job), key, delay)


class Field:
    """A box whose text goes to `apply` once typing pauses.

    viser's hotkeys are deaf while a box has the focus, so it acts on the letters in `hotkeys`
    itself, and takes them out again. Its number boxes would swallow them, and change bad numbers.
    """

    def __init__(
        self,
        gui: viser.GuiApi,
        message: Message,
        label: str,
        apply: Callable[[str], object],
        hotkeys: Mapping[str, Callable[[], None]],
    ) -> None:
        self._box: Any = gui.add_text(label, "")
        self._hotkeys = hotkeys
        self._text, self._letters = "", Counter[str]()
        self._apply = message.asker(lambda: apply(self._text), self, _TYPING_SECONDS)
        self._box.on_update(self._typed)

    def show(self, text: str) -> None:
        self._box.value = self._text = text

    async def _typed(self, event: Any) -> None:
        """Being async, it gets keystrokes in their order."""
        if event.client is None:
            return
        before = self._letters
        self._letters = Counter(key for key in self._box.value.upper() if key in self._hotkeys)
        if self._letters:
            # Letters that were taken out a moment ago may still be in the browser's box.
            for key in (self._letters - before or self._letters).elements():
                self._hotkeys[key]()
            self._box.value = self._text
        else:
            self._text = self._box.value
            self._apply()


def numbers(text: str, count: int, expected: str) -> list[float]:
    """`count` finite numbers, parted by commas or spaces."""
    try:
        found = [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        found = []
    if len(found) != count or not all(map(math.isfinite, found)):
        raise ValueError(f"Expected {expected}, not “{text}”.")
    return found


def paragraph(text: str, style: str = "", role: str = "note") -> str:
    style = f"margin: 0 .7em .5em; font-size: .85em; overflow-wrap: anywhere; {style}"
    return f'<p role="{role}" style="{style}">{html.escape(text)}</p>'


def enlarged(image: np.ndarray, width: int) -> np.ndarray:
    """At least this wide. Browsers would blur a small image as they stretch it."""
    factor = -(-width // image.shape[1])
    size = image.shape[1] * factor, image.shape[0] * factor
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.NEAREST))


def letterboxed(image: np.ndarray, aspect: float) -> np.ndarray:
    """With white at its sides until it is this much wider than high, to leave room below it."""
    margin = max(0, round((aspect * image.shape[0] - image.shape[1]) / 2))
    return np.pad(image, ((0, 0), (margin, margin), (0, 0)), constant_values=255)
