"""A live page, on viser: drive or watch, and see what the memory holds and imagines."""

import queue
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import viser
from PIL import Image
from scipy.spatial.transform import Rotation

from scenemem import geometry
from scenemem.models.model import MemoryModel
from scenemem.sim.body import Action
from scenemem.viz.cells import dots
from scenemem.viz.panel import Watcher
from scenemem.viz.tours import MazeTour, Tour

_MAP_SECONDS = 0.25  # The map and the cells cost several frames, so they are redrawn less often.
_TRAIL = 40
_BLUE, _GREEN = (0, 114, 178), (0, 158, 115)
_DRIVING = {"Left (J)": Action.LEFT, "Forward (I)": Action.FORWARD, "Right (L)": Action.RIGHT}


class Viewer:
    """viser calls back from its own threads, so those only queue work for `tick`."""

    def __init__(
        self,
        model: MemoryModel,
        tour: Tour,
        number: int = 0,
        host: str = "127.0.0.1",
        port: int = 8080,
    ) -> None:
        self.watcher = Watcher(model, tour, number)
        self._jobs: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._mapped_at = self._stepped_at = 0.0
        self._map_is_old = False
        self.server = viser.ViserServer(host, port, label="scenemem", verbose=False)
        self.url = f"http://{host}:{self.server.get_port()}"
        self.server.gui.configure_theme(
            control_width="large", show_share_button=False, show_logo=False
        )
        self._add_controls(number)
        self._begin()

    def run(self) -> None:
        try:
            while True:
                self.tick()
        finally:
            self.server.stop()

    def tick(self) -> None:
        """Do one thing that was asked for, or play the next frame once it is due."""
        due = self._stepped_at + 1 / self.speed.value - time.monotonic()
        try:
            job = self._jobs.get(timeout=max(due, 0) if self.playing.value else 0.1)
        except queue.Empty:
            job = self._step if self.playing.value else lambda: None
        try:
            job()
            if self._map_is_old and time.monotonic() - self._mapped_at > _MAP_SECONDS:
                self._show_map()
        except ValueError as error:
            self._status.value, self.playing.value = str(error), False

    def _add_controls(self, number: int) -> None:
        gui, driven = self.server.gui, isinstance(self.watcher.tour, MazeTour)
        blank = np.zeros((1, 2, 3), np.uint8)
        self._views = gui.add_image(
            blank, label="True view | from memory, before this frame", format="jpeg"
        )
        self._maps = gui.add_image(blank, label="Path | remembered map", format="png")
        self._status: Any = gui.add_text("Frame", "", disabled=True)
        self.playing: Any = gui.add_checkbox("Agent plays" if driven else "Play", False)
        self.speed = gui.add_slider("Frames a second", 1, 60, 1, 30)
        if driven:
            drive = gui.add_button_group("Drive", list(_DRIVING))
            drive.on_click(self._later(lambda: self._step(_DRIVING[drive.value])))
            for label, action in _DRIVING.items():
                key: Any = label[-2]
                gui.add_command(label, hotkey=key).on_trigger(self._later(self._step, action))
        else:
            gui.add_button("Next view").on_click(self._later(self._step))
        self._number = gui.add_number("Maze" if driven else "Scene", number, min=0, step=1)
        self._number.on_update(self._later(self._restart))
        gui.add_button("Start again").on_click(self._later(self._restart))
        with gui.add_folder("Imagine: drag the green camera"):
            self._imagined = gui.add_image(blank, format="jpeg")
            self._typed: Any = gui.add_vector3("x, y, yaw°", (0.0, 0.0, 0.0), step=0.01)
        lattice, scene = self.watcher.model.config.lattice, self.server.scene
        self._handle = scene.add_transform_controls(
            "/imagine", lattice.reach / 4, active_axes=(True, True, False), depth_test=False
        )
        self._handle.on_update(self._later(self._dragged, only_by_users=True))
        self._typed.on_update(self._later(self._place, only_by_users=True))
        level = geometry.ground_to_matrix(np.zeros(3), 0)
        self._frustum("/imagine/camera", level, _GREEN)

    def _later(
        self, job: Callable[..., object], *arguments: object, only_by_users: bool = False
    ) -> Callable[[Any], None]:
        def ask(event: Any) -> None:
            if event.client is not None or not only_by_users:
                self._jobs.put(lambda: job(*arguments))

        return ask

    def _restart(self) -> None:
        self.watcher = Watcher(self.watcher.model, self.watcher.tour, int(self._number.value))
        self._begin()

    def _begin(self) -> None:
        """The scene is drawn about its first camera, since browsers have only float32."""
        first, reach = self.watcher.poses[0], self.watcher.model.config.lattice.reach
        self._origin, layout = first[:3, 3].copy(), self.watcher.moment.layout
        centre, span = np.zeros(3), 2 * reach
        if layout is not None:
            centre, span = np.array([len(layout) / 2] * 2 + [0]) - self._origin, len(layout)
        aim = centre + np.array([0.2 * span, 0, 0])  # The controls cover the right of the page.
        cameras: list[Any] = [client.camera for client in self.server.get_clients().values()]
        for camera in [self.server.initial_camera, *cameras]:
            camera.position, camera.look_at = aim + span * np.array([0, -0.75, 1.1]), aim
        x, y, yaw = geometry.matrix_to_ground(first)
        self._typed.value = tuple(np.round([x, y, np.degrees(yaw)], 2).tolist())
        self._place()
        self._show_frame()
        self._show_map()

    def _step(self, action: int | None = None) -> None:
        self._stepped_at = time.monotonic()
        if self.watcher.advance(action):
            self._show_frame()
        else:
            self.playing.value = False
            self._status.value += " (the end)" * ("end" not in self._status.value)

    def _show_frame(self) -> None:
        watcher, self._map_is_old = self.watcher, True
        self._views.image = _enlarged(np.concatenate([watcher.moment.image, watcher.render], 1))
        self._status.value = f"{len(watcher.poses) - 1}  {watcher.moment.remark}"
        pose = watcher.poses[-1].copy()
        pose[:3, 3] -= self._origin
        self._frustum("/camera", pose, _BLUE)

    def _show_map(self) -> None:
        watcher, lattice, scene = self.watcher, self.watcher.model.config.lattice, self.server.scene
        places, colours = cells = dots(watcher.memory)
        self._maps.image = np.concatenate([watcher.map(), watcher.remembered(cells)], 1)
        scene.add_point_cloud(
            "/cells",
            places - self._origin,
            colours,
            point_size=lattice.spacing,
            precision="float32",
        )
        trail = np.array(watcher.poses[:: 1 + len(watcher.poses) // _TRAIL])
        corners = (
            np.array([[1, 0.7, 1], [-1, 0.7, 1], [-1, -0.7, 1], [1, -0.7, 1]]) * lattice.spacing / 2
        )
        apex = trail[:, None, :3, 3] - self._origin
        rim = apex + corners @ trail[:, :3, :3].mT
        lines = np.stack(
            [np.concatenate([0 * rim + apex, np.roll(rim, 1, 1)]), np.concatenate([rim, rim])], 2
        )
        scene.add_line_segments("/cameras", lines.reshape(-1, 2, 3), np.array(_BLUE, np.uint8))
        self._imagine()
        self._map_is_old, self._mapped_at = False, time.monotonic()

    def _place(self) -> None:
        x, y, yaw = self._typed.value
        self._handle.position = x - self._origin[0], y - self._origin[1], 0
        self._handle.wxyz = Rotation.from_euler("z", yaw, degrees=True).as_quat(scalar_first=True)
        self._imagine()

    def _dragged(self) -> None:
        x, y, _ = self._handle.position + self._origin
        turn = Rotation.from_quat(self._handle.wxyz, scalar_first=True)
        yaw = turn.as_euler("zyx", degrees=True)[0]
        self._typed.value = tuple(np.round([x, y, yaw], 2).tolist())
        if self._jobs.empty():
            self._imagine()

    def _imagine(self) -> None:
        x, y, yaw = self._typed.value
        pose = geometry.ground_to_matrix(np.array([x, y, np.radians(yaw)]), self._origin[2])
        image = self.watcher.memory.render(self.watcher.model.upright.T @ pose)
        margin = image.shape[1] // 2
        self._imagined.image = _enlarged(
            np.pad(image, ((0, 0), (margin,) * 2, (0, 0)), constant_values=255)
        )

    def _frustum(self, name: str, pose: geometry.Poses, colour: tuple[int, int, int]) -> None:
        height, width = self.watcher.model.config.image_size
        self.server.scene.add_camera_frustum(
            name,
            fov=1.2,
            aspect=width / height,
            scale=2 * self.watcher.model.config.lattice.spacing,
            color=colour,
            wxyz=Rotation.from_matrix(pose[:3, :3]).as_quat(scalar_first=True),
            position=pose[:3, 3],
        )


def _enlarged(image: np.ndarray) -> np.ndarray:
    """Browsers would blur a small image as they stretch it."""
    factor = max(1, 384 // image.shape[1])
    size = image.shape[1] * factor, image.shape[0] * factor
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.NEAREST))
