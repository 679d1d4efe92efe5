"""Drive or watch, and see what the memory holds and imagines."""

import time
from functools import partial
from typing import Any

import numpy as np

from scenemem import geometry
from scenemem.models.model import MemoryModel
from scenemem.sim.body import Action
from scenemem.viz.panel import Watcher
from scenemem.viz.tours import MazeTour, Tour
from scenemem.viz.viewer.page import (
    Field,
    Message,
    Page,
    enlarged,
    letterboxed,
    numbers,
    paragraph,
)
from scenemem.viz.viewer.stage import GroundPose, Stage

_MAP_SECONDS = 0.25  # The map and the cells cost several frames, so they are redrawn less often.
_SLOWEST, _FASTEST = 0.1, 60
_DRIVING = {"Left (J)": Action.LEFT, "Forward (I)": Action.FORWARD, "Right (L)": Action.RIGHT}
_WIDTH = 420
_LEGEND = (
    "In the middle are the memory's cells, in the colours that they hold, and in blue the cameras "
    "so far. Drag to turn the scene, and scroll to zoom."
)


class Viewer(Page):
    def __init__(
        self,
        model: MemoryModel,
        tour: Tour,
        number: int = 0,
        host: str = "127.0.0.1",
        port: int = 8080,
    ) -> None:
        self.watcher, self._number = Watcher(model, tour, number), number
        self._driven = isinstance(tour, MazeTour)
        self._noun = "Maze" if self._driven else "Scene"
        self.playing, self.speed, self._pose = False, 30.0, np.zeros(3)
        self._map_wait = 0.0
        super().__init__(host, port)
        self._add_pictures()
        self._add_controls()
        self._stage = Stage(
            self.server, lambda pose: self._message.asker(partial(self._drag, pose), "drag")()
        )
        self._begin()

    def play(self, playing: bool = True) -> None:
        self.playing = playing
        self._play.label = "Pause" if playing else "Agent plays" if self._driven else "Play"
        self.ask(self._play_on, "play")

    def _add_pictures(self) -> None:
        gui, blank, panel = self.gui, np.zeros((1, 2, 3), np.uint8), self.gui.add_panel()
        truth = "True map and path" if self._driven else "Path"
        with panel.add_tab("Views"):
            self._views = gui.add_image(
                blank, label="True view | From memory, before this frame is written", format="jpeg"
            )
            self._maps = gui.add_image(blank, label=f"{truth} | Remembered map", format="png")
            gui.add_html(paragraph(_LEGEND))
        panel.dock_left()
        panel.set_width(_WIDTH)

    def _add_controls(self) -> None:
        gui = self.gui
        self._status = gui.add_html("")
        self._message = message = Message(self, gui)
        self._play = gui.add_button("")
        self._play.on_click(message.asker(lambda: self.play(not self.playing)))
        self.play(False)
        hotkeys: dict[Any, Any] = {}
        if self._driven:
            for label, action in _DRIVING.items():
                key: Any = label[-2]
                hotkeys[key] = message.asker(partial(self._step, action))
                gui.add_command(label, hotkey=key).on_trigger(hotkeys[key])
            drive = gui.add_button_group("Drive", list(_DRIVING))
            drive.on_click(lambda _: hotkeys[drive.value[-2]]())
        else:
            gui.add_button("Next view").on_click(message.asker(self._step))
        field = partial(Field, gui, message, hotkeys=hotkeys)
        field("Frames a second", self._set_speed).show(f"{self.speed:g}")
        self._number_field = field(self._noun, self._set_number)
        gui.add_button("New maze" if self._driven else "Next scene").on_click(
            message.asker(lambda: self._start(self._number + 1))
        )
        gui.add_button("Start again").on_click(message.asker(lambda: self._start(self._number)))
        self._imagined = gui.add_image(
            np.zeros((1, 2, 3), np.uint8), label="Imagined, from the green camera", format="jpeg"
        )
        self._pose_field = field("x, y, yaw°", self._set_pose)
        gui.add_html(paragraph("Drag the green camera to move it, and its orange knob to turn it."))

    def _set_speed(self, text: str) -> None:
        (speed,) = numbers(text, 1, "a number of frames a second")
        self.speed = min(max(speed, _SLOWEST), _FASTEST)
        self.ask(self._play_on, "play")
        if self.speed != speed:
            limits = f"Frames a second go from {_SLOWEST} to {_FASTEST}"
            raise ValueError(f"{limits}, so {self.speed:g} is used.")

    def _set_number(self, text: str) -> None:
        if not (text.strip().isdecimal() and len(text) < 100):
            noun = self._noun.lower()
            raise ValueError(f"A {noun}'s number is a whole number, 0 or more, not “{text}”.")
        if int(text) != self._number:
            self._start(int(text))

    def _set_pose(self, text: str) -> None:
        x, y, yaw = numbers(text, 3, "x, y and yaw in degrees, such as 2, 3.5, 90")
        self._imagine(np.array([x, y, np.radians(yaw)]))

    def _start(self, number: int) -> None:
        try:
            self.watcher = Watcher(self.watcher.model, self.watcher.tour, number)
        except ValueError as error:
            raise ValueError(f"{error}. {self._noun} {self._number} is still shown.") from error
        self._number = number
        self._begin()

    def _begin(self) -> None:
        self._number_field.show(str(self._number))
        self._stage.begin(self.watcher)
        self._drag(geometry.matrix_to_ground(self.watcher.poses[0]))
        self._show_frame()

    def _play_on(self) -> None:
        if self.playing:
            start = time.monotonic()
            if not self._message.attempt(self._step, clears=False):
                self.play(False)
            self.ask(self._play_on, "play", max(0, start + 1 / self.speed - time.monotonic()))

    def _step(self, action: int | None = None) -> None:
        ended = not self.watcher.advance(action)
        self._show_frame(ended)
        if ended:
            self.play(False)

    def _show_frame(self, ended: bool = False) -> None:
        watcher = self.watcher
        pair = np.concatenate([watcher.moment.image, watcher.render], 1)
        self._views.image = enlarged(letterboxed(pair, 1.6), _WIDTH - 40)
        parts = f"{self._noun} {self._number}", f"frame {len(watcher) - 1}", watcher.moment.remark
        status = ", ".join(filter(None, parts)) + " (the end)" * ended
        self._status.content = paragraph(status, "font-weight: 600", "status")
        self._stage.show_camera(watcher.pose)
        if not self.is_waiting("map"):
            redraw = partial(self._message.attempt, self._show_map, clears=False)
            self.ask(redraw, "map", self._map_wait)

    def _show_map(self) -> None:
        start, watcher = time.monotonic(), self.watcher
        cells = watcher.cells()
        self._maps.image = np.concatenate([watcher.map(), watcher.remembered(cells)], 1)
        self._stage.show_cells(watcher, *cells)
        self._imagine(self._pose)
        self._map_wait = max(_MAP_SECONDS, 2 * (time.monotonic() - start))

    def _drag(self, pose: GroundPose) -> None:
        self._imagine(pose)
        x, y = np.round(pose[:2], 1 - int(np.floor(np.log10(self.watcher.spacing))))
        self._pose_field.show(f"{x:.12g}, {y:.12g}, {np.degrees(pose[2]):.0f}")

    def _imagine(self, pose: GroundPose) -> None:
        """A pose that the memory refuses is not taken up."""
        watcher = self.watcher
        matrix = geometry.ground_to_matrix(pose, watcher.poses[0, 2, 3])
        image = watcher.memory.render(watcher.upright.T @ matrix)
        self._imagined.image = enlarged(letterboxed(image, 4 / 3), 280)
        self._pose = pose
        self._stage.show_imagined(pose)
